"""From word scores to a marked rationale: the words with at least a share of the text's top score."""

from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.metrics.plausibility import f1, overlap, spans_of

# The first stands where there are no human rationales to choose by, and wins ties.
CUTOFFS = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.25, 0.9, 0.2, 1.0, 0.15, 0.1, 0.05, 0.02, 0.0)


def above(scores: Floats, cutoff: float) -> Bools:
    """Marks the words with at least the share `cutoff` of the text's top score."""
    return np.asarray((scores > 0) & (scores >= cutoff * scores.max(initial=0)))


def merits(scores: Sequence[Floats], gold: Sequence[Bools]) -> Floats:
    """Scores each cut-off on each text by IOU F1 plus token F1: [texts, CUTOFFS]."""
    found = [overlap(spans_of(above(own, c)), mask) for own, mask in zip(scores, gold, strict=True) for c in CUTOFFS]
    precision, recall, token_f1 = np.nan_to_num(np.array(found).reshape(-1, 3)).T
    return np.reshape(f1(precision, recall) + token_f1, (-1, len(CUTOFFS)))


def best_cutoff(table: Floats) -> float:
    """Returns the cut-off with the highest total in a table of `merits`."""
    return CUTOFFS[int(table.sum(0).argmax())]


def cutoffs_by_halves(table: Floats) -> list[float]:
    """Gives each text the cut-off that is best on the other half, so that none helps to choose its own.

    Leaving out one text at a time would do too, but near a tie it gives every text the cut-off that suits it least.
    """
    halves = best_cutoff(table[1::2]), best_cutoff(table[::2])
    return [halves[text % 2] for text in range(len(table))]
