"""How far the people who labelled the texts agree."""

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.metrics.bootstrap import bootstrap, estimate
from biasaudit.metrics.intervals import Estimate, ratio


def annotator_agreement(votes: Floats, resamples: int, rng: np.random.Generator) -> tuple[Estimate, Estimate]:
    """The chance that two annotators of a text agree, and Krippendorff's alpha for nominal labels.

    `votes` [texts, labels] counts the annotators who gave each label. Every text has at least two.
    """
    annotators = votes.sum(1)
    agreeing = (votes * (votes - 1)).sum(1) / (annotators - 1)

    def statistic(weights: Floats) -> Floats:
        by_label = weights @ votes
        total = by_label.sum(1)
        observed = weights @ agreeing / total
        by_chance = (by_label * (by_label - 1)).sum(1) / (total * (total - 1))
        return np.column_stack([observed, ratio(observed - by_chance, 1 - by_chance)])

    agreement, alpha = map(estimate, bootstrap(statistic, len(votes), resamples, rng).T)
    return agreement, alpha
