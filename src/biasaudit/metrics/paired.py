"""Differences between two methods on the same seeds, or two models on the same texts."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm

from biasaudit.metrics.intervals import LEVEL, Estimate, student_mean

# Two seeds can agree exactly by chance, which would pass for certainty.
MIN_SEEDS = 3


def mean_over_seeds(values: Sequence[float]) -> Estimate:
    """Averages runs, with Student's interval from MIN_SEEDS up."""
    mean = student_mean(values)
    return mean if len(values) >= MIN_SEEDS else Estimate(mean.value)


def paired_change(fixed: int, broken: int, texts: int, comparisons: int = 1) -> Estimate:
    """The change in an error rate, with Bonett and Price's interval: Wald's, after adding one text of each change."""
    centre, changed = (broken - fixed) / (texts + 2), (broken + fixed + 2) / (texts + 2)
    reach = float(norm.ppf(1 - (1 - LEVEL) / 2 / comparisons) * np.sqrt((changed - centre**2) / (texts + 2)))
    return Estimate((broken - fixed) / texts, max(-1, centre - reach), min(1, centre + reach))


def verdict(change: Estimate, direction: int) -> str:
    """Says whether a change is better, worse or inconclusive.

    `direction` is 1 where more is better, and −1 where less is.
    """
    ends = direction * change.low, direction * change.high
    return "better" if min(ends) > 0 else "worse" if max(ends) < 0 else "inconclusive"
