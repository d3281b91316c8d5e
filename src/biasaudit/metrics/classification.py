"""How often a classifier is right."""

import numpy as np
from scipy.stats import mannwhitneyu

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.intervals import LEVEL, Estimate, bootstrap, estimate, ratio

OUTCOMES = ("tp", "fp", "tn", "fn")


def outcomes_of(toxic: Bools, flagged: Bools) -> dict[str, Bools]:
    """Marks the true and false positives and negatives."""
    return {"tp": toxic & flagged, "fp": ~toxic & flagged, "tn": ~toxic & ~flagged, "fn": toxic & ~flagged}


def f1_scores(
    gold: Ints, predicted: Ints, classes: int, resamples: int, rng: np.random.Generator
) -> tuple[Estimate, list[Estimate]]:
    """Macro F1, over the classes that occur on either side, and each class's F1."""
    is_gold, is_predicted = np.eye(classes)[gold], np.eye(classes)[predicted]
    hits, mentions = 2 * is_gold * is_predicted, is_gold + is_predicted

    def statistic(weights: Floats) -> Floats:
        each = ratio(weights @ hits, weights @ mentions)
        return np.column_stack([np.nanmean(each, 1), each])

    macro, *each = map(estimate, bootstrap(statistic, len(gold), resamples, rng).T)
    return macro, each


def weight_below(weights: Floats, rising: Floats, others: Floats) -> Floats:
    """For each of `others`, the weight of the sorted scores below it, a tie counting half: [rows, others]."""
    running = np.zeros((len(weights), len(rising) + 1))
    weights.cumsum(1, out=running[:, 1:])
    below, up_to = (running.take(np.searchsorted(rising, others, side), 1) for side in ("left", "right"))
    return (below + up_to) / 2


def roc_auc(toxic: Bools, scores: Floats, resamples: int, rng: np.random.Generator) -> Estimate:
    """The chance that a toxic text outscores a harmless one, a tie counting half."""
    harmless = np.sort(scores[~toxic])
    hateful = np.sort(scores[toxic])

    # The first weights stand for the sorted harmless texts, and the rest for the toxic ones.
    def statistic(weights: Floats) -> Floats:
        harmless_weights, toxic_weights = np.split(weights, [len(harmless)], 1)
        wins = (toxic_weights * weight_below(harmless_weights, harmless, hateful)).sum(1)
        return ratio(wins, toxic_weights.sum(1) * harmless_weights.sum(1))

    return estimate(bootstrap(statistic, len(scores), resamples, rng))


def worse_than_chance(toxic: Bools, scores: Floats) -> bool:
    """Whether harmless texts outscore toxic ones by more than chance allows, by Mann and Whitney's test."""
    if toxic.all() or not toxic.any():
        return False
    return bool(mannwhitneyu(scores[toxic], scores[~toxic], alternative="less").pvalue < (1 - LEVEL) / 2)
