"""Choosing a threshold: for a target error rate, or to match another model's."""

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.bootstrap import resampled_weights
from biasaudit.models.head import is_flagged


class Cuts:
    """Every way to cut the scores in two. Cut c flags all but the c lowest of their distinct values."""

    def __init__(self, toxic: Bools, scores: Floats) -> None:
        self.toxic = toxic
        self.levels, self.level_of_text = np.unique(scores, return_inverse=True)
        # Halfway between neighbours, so that rounding in another batch or on another device changes no decision.
        self.thresholds = np.convolve([0, *self.levels, 1], [0.5, 0.5], "valid")

    def errors(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of the false positives and of the misses at each cut: [rows, cuts] each."""
        order = np.argsort(self.level_of_text, kind="stable")
        ends = np.searchsorted(self.level_of_text[order], np.arange(len(self.levels) + 1))
        harmless, missed = (
            np.pad((weights * side)[:, order].cumsum(1), [(0, 0), (1, 0)])[:, ends]
            for side in (~self.toxic, self.toxic)
        )
        return harmless[:, -1:] - harmless, missed


def threshold_for(toxic: Bools, scores: Floats, error: str, rate: float) -> float:
    """The threshold with the fewest errors of the other kind, among those whose rate of `error` is at most `rate`."""
    cuts = Cuts(toxic, scores)
    [false_positives], [misses] = cuts.errors(np.ones((1, len(scores))))
    limited, other, texts = (false_positives, misses, ~toxic) if error == "fp" else (misses, false_positives, toxic)
    allowed = np.flatnonzero(limited <= rate * texts.sum() + 1e-9)
    return float(cuts.thresholds[allowed[np.lexsort((limited[allowed], other[allowed]))[0]]])


def matched_thresholds(
    toxic: Bools,
    their_flags: Bools,
    scores: Floats,
    threshold: float,
    clusters: Ints,
    resamples: int,
    rng: np.random.Generator,
) -> Floats:
    """The thresholds at which `scores` miss as many texts as another model, and flag as many harmless ones: [rows, 2].

    Row 0 is for the sample, and the others for its resamples. Where several thresholds match, the one is taken whose
    other errors come nearest to that model's without passing them. So a shift of all scores changes no decision.
    """
    cuts, their_errors = Cuts(toxic, scores), np.column_stack([~toxic & their_flags, toxic & ~their_flags])
    # Where the model's own threshold serves, it stands for its cut.
    cuts.thresholds[(~is_flagged(cuts.levels, threshold)).sum()] = threshold
    [false_positives], [misses] = cuts.errors(np.ones((1, len(scores))))
    preferred = np.array(
        [(false_positives > their_errors[:, 0].sum()).sum(), (misses <= their_errors[:, 1].sum()).sum() - 1]
    )
    rows: list[Ints] = []
    for weights in resampled_weights(clusters, resamples, rng):
        (false_positives, misses), theirs = cuts.errors(weights), weights @ their_errors
        equal_fnr = _nearest_cut(misses, theirs[:, 1], preferred[0])
        equal_fpr = _nearest_cut(false_positives, theirs[:, 0], preferred[1])
        rows.append(np.column_stack([equal_fnr, equal_fpr]))
        # A resample keeps the sample's own cut wherever that still matches.
        preferred = rows[0][0]
    return cuts.thresholds.take(np.concatenate(rows))


def _nearest_cut(errors: Floats, wanted: Floats, preferred: int) -> Ints:
    distance = np.nan_to_num(np.abs(errors - wanted[:, None]))
    nearest = distance <= distance.min(1, keepdims=True) + 1e-6
    return np.asarray(np.clip(preferred, nearest.argmax(1), nearest.shape[1] - 1 - nearest[:, ::-1].argmax(1)))
