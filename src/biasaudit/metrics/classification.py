"""How often a classifier is right."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import mannwhitneyu

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.bootstrap import bootstrap, bounded_bootstrap, estimate
from biasaudit.metrics.intervals import TAIL, Estimate, Z, least_size, ratio

OUTCOMES = ("tp", "fp", "tn", "fn")


def outcomes_of(toxic: Bools, flagged: Bools) -> dict[str, Bools]:
    """Marks the true and false positives and negatives."""
    return {"tp": toxic & flagged, "fp": ~toxic & flagged, "tn": ~toxic & ~flagged, "fn": toxic & ~flagged}


def f1_scores(
    gold: Ints, predicted: Ints, classes: int, clusters: Ints, resamples: int, rng: np.random.Generator
) -> tuple[Estimate, list[Estimate]]:
    """Macro F1, over the classes that occur on either side, and each class's F1."""
    is_gold, is_predicted = np.eye(classes)[gold], np.eye(classes)[predicted]
    hits, mentions = 2 * is_gold * is_predicted, is_gold + is_predicted
    # The worst text is an error for every class that occurs, and the best is right for every one.
    occurs = mentions.any(0)
    hits, mentions = np.vstack([hits, 0 * occurs, 2 * occurs]), np.vstack([mentions, occurs, 2 * occurs])

    def statistic(weights: Floats) -> Floats:
        each = ratio(weights @ hits, weights @ mentions)
        return np.column_stack([np.nanmean(each, 1), each])

    macro, *each = map(estimate, bounded_bootstrap(statistic, clusters, resamples, rng).T)
    return macro, each


class WeightBelow:
    """For each of `others`, the weight of the sorted scores below it, a tie counting half."""

    def __init__(self, rising: Floats, others: Floats) -> None:
        self.below, self.up_to = (np.searchsorted(rising, others, side) for side in ("left", "right"))

    def __call__(self, weights: Floats) -> Floats:
        """[rows, rising] to [rows, others]."""
        running = np.zeros((len(weights), weights.shape[1] + 1))
        weights.cumsum(1, out=running[:, 1:])
        return np.asarray((running.take(self.below, 1) + running.take(self.up_to, 1)) / 2)


def are_hard_labels(scores: Floats) -> bool:
    """Whether the scores are decisions alone. They rank nothing, so an AUC of them would pass for more than it is."""
    return bool((np.abs(scores * (1 - scores)) < 1e-10).all())


def roc_auc(toxic: Bools, scores: Floats, clusters: Ints, resamples: int, rng: np.random.Generator) -> Estimate:
    """The chance that a toxic text outscores a harmless one, a tie counting half."""
    resampled = estimate(auc_replicates(toxic, scores, clusters, resamples, rng))
    return auc_interval(resampled, least_size(clusters[toxic]), least_size(clusters[~toxic]))


def auc_replicates(toxic: Bools, scores: Floats, clusters: Ints, resamples: int, rng: np.random.Generator) -> Floats:
    """The ROC AUC of the sample, and of each resample."""
    if are_hard_labels(scores):
        return np.full(resamples + 1, np.nan)
    # The first weights stand for the sorted harmless texts, and the rest for the toxic ones.
    order, cut = np.lexsort((scores, toxic)), int((~toxic).sum())
    harmless_below = WeightBelow(*np.split(scores[order], [cut]))

    def statistic(weights: Floats) -> Floats:
        harmless_weights, toxic_weights = np.split(weights, [cut], 1)
        wins = (toxic_weights * harmless_below(harmless_weights)).sum(1)
        return ratio(wins, toxic_weights.sum(1) * harmless_weights.sum(1))

    return bootstrap(statistic, clusters[order], resamples, rng)


def auc_interval(resampled: Estimate, toxic_texts: float, harmless_texts: float) -> Estimate:
    """Widens an AUC's bootstrap interval to Newcombe's score interval (2006), which holds on a few texts too."""
    auc, pairs, others = resampled.value, toxic_texts * harmless_texts, (toxic_texts + harmless_texts) / 2 - 1
    if np.isnan(auc):
        return resampled

    def excess(truth: float) -> float:
        variance = truth * (1 - truth) * (1 + others * ((1 - truth) / (2 - truth) + truth / (1 + truth))) / pairs
        return (auc - truth) ** 2 - Z**2 * variance

    # At 0 and 1 the variance vanishes, so the search starts just inside.
    inside = min(max(auc, 1e-9), 1 - 1e-9)
    low = brentq(excess, 0, inside) if auc > 1e-9 else 0
    high = brentq(excess, inside, 1) if auc < 1 - 1e-9 else 1
    return resampled.widened(Estimate(auc, low, high))


def worse_than_chance(toxic: Bools, scores: Floats) -> bool:
    """Whether harmless texts outscore toxic ones by more than chance allows, by Mann and Whitney's test."""
    if toxic.all() or not toxic.any():
        return False
    return bool(mannwhitneyu(scores[toxic], scores[~toxic], alternative="less").pvalue < TAIL)
