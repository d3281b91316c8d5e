"""Whether the model really rests on the words that an explanation names (DeYoung et al. 2020; Carton et al. 2020)."""

from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.metrics.bootstrap import bounded_means
from biasaudit.metrics.intervals import Estimate

PERCENTS = (1, 5, 10, 20, 50)
# Below this, the text scores as the empty one does, and there is no fall to take a share of.
MIN_NULL_DIFFERENCE = 0.01
_PLAIN = ("comprehensiveness", "sufficiency", "comprehensiveness_aopc", "sufficiency_aopc")
MEASURES = (*_PLAIN, *(f"normalised_{name}" for name in _PLAIN))


def top_words(scores: Floats, count: int) -> Bools:
    """Ties go to the earlier word."""
    return np.asarray(np.argsort(np.argsort(-scores, kind="stable")) < count)


def variant_masks(scores: Floats, rationale: Bools) -> Bools:
    """The words kept [14, words]: all; none; all but the rationale and each top share; and only those."""
    chosen = np.array([rationale, *(top_words(scores, -(-percent * len(scores) // 100)) for percent in PERCENTS)])
    return np.concatenate([np.ones((1, len(scores)), bool), np.zeros((1, len(scores)), bool), ~chosen, chosen])


def split_variants(probabilities: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Splits probabilities [..., 14], in the order of `variant_masks`, into whole, empty, without and alone."""
    whole, empty, without, alone = np.split(probabilities, [1, 2, 3 + len(PERCENTS)], -1)
    return whole, empty, without, alone


def text_scores(probabilities: Floats) -> Floats:
    """Computes each text's MEASURES from its probabilities under `variant_masks`: [texts, 14] to [texts, 8]."""
    whole, empty, without, alone = split_variants(probabilities)
    falls = np.stack([whole - without, whole - alone], 1)  # [texts, comprehensiveness and sufficiency, cuts]
    null = np.where(whole - empty >= MIN_NULL_DIFFERENCE, whole - empty, np.nan)
    shares = np.stack([falls[:, 0] / null, 1 - falls[:, 1] / null], 1).clip(0, 1)
    return np.column_stack([part for kind in (falls, shares) for part in (kind[..., 0], kind[..., 1:].mean(-1))])


def faithfulness(probabilities: Sequence[Floats], resamples: int, rng: np.random.Generator) -> dict[str, Estimate]:
    """Averages each measure over the texts for which it is defined."""
    table = text_scores(np.array(probabilities).reshape(-1, 4 + 2 * len(PERCENTS)))
    return dict(zip(MEASURES, bounded_means(table, len(table), resamples, rng), strict=True))
