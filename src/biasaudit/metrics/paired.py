"""Differences between two methods on the same seeds, or two models on the same texts."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import t

from biasaudit.metrics.intervals import LEVEL, Estimate, proportion

# Two seeds can agree exactly by chance, which would pass for certainty.
MIN_SEEDS = 3


def mean_over_seeds(values: Sequence[float]) -> Estimate:
    """With Student's interval, from MIN_SEEDS up."""
    if len(values) < MIN_SEEDS:
        return Estimate(float(np.mean(values)) if values else np.nan)
    mean = float(np.mean(values))
    reach = float(t.ppf((1 + LEVEL) / 2, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - reach, mean + reach)


def paired_change(fixed: int, broken: int, texts: int, comparisons: int = 1) -> Estimate:
    """The change in an error rate. Only texts on which the two models differ count, as in McNemar's test."""
    if not fixed + broken:
        return Estimate(0.0 if texts else np.nan)
    return Estimate(
        *((2 * share - 1) * (fixed + broken) / texts for share in proportion(broken, fixed + broken, comparisons))
    )


def verdict(change: Estimate, direction: int) -> str:
    """`direction` is 1 where more is better, and −1 where less is."""
    ends = direction * change.low, direction * change.high
    return "better" if min(ends) > 0 else "worse" if max(ends) < 0 else "inconclusive"
