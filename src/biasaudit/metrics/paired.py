"""Differences between two methods on the same seeds, or two models on the same texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtri, stdtr, stdtrit

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.intervals import TAIL, Estimate, effective_size, student_mean

# Two seeds can agree exactly by chance, which would pass for certainty.
MIN_SEEDS = 3
_NO_WIDTH = 1e-9


class Change(NamedTuple):
    estimate: Estimate
    chance: float = 1  # one-sided, in the direction of the change


def mean_over_seeds(values: Sequence[float]) -> Estimate:
    """Averages runs, with Student's interval from MIN_SEEDS up."""
    mean = student_mean(values)
    return mean if len(values) >= MIN_SEEDS else Estimate(mean.value)


def paired_change(fixed: float, broken: float, texts: float, comparisons: int = 1) -> Estimate:
    """The change in an error rate, with Bonett and Price's interval: Wald's, after adding one text of each change."""
    centre, changed = (broken - fixed) / (texts + 2), (broken + fixed + 2) / (texts + 2)
    reach = float(-ndtri(TAIL / comparisons) * np.sqrt((changed - centre**2) / (texts + 2)))
    return Estimate((broken - fixed) / texts, max(-1, centre - reach), min(1, centre + reach))


def change_in_errors(was_wrong: Bools, is_wrong: Bools, clusters: Ints, comparisons: int = 1) -> Change:
    """The change in an error rate on the same texts, with McNemar's exact test. Clusters count for less."""
    changes = 1.0 * is_wrong - was_wrong
    worth = effective_size(changes, clusters) / len(changes)
    fixed, broken = worth * (changes < 0).sum(), worth * (changes > 0).sum()
    estimate = paired_change(fixed, broken, worth * len(changes), comparisons)._replace(value=float(changes.mean()))
    more, fewer = round(max(fixed, broken)), round(min(fixed, broken))
    return Change(estimate, float(bdtrc(more - 1, more + fewer, 0.5)) if more else 1)


def resampled_change(changes: Floats, comparisons: int = 1) -> Change:
    """The mean of several seeds' changes [seeds, resamples], whose first column is for the sample itself.

    Its variance is that over seeds plus that over resampled texts, with Satterthwaite's degrees of freedom.
    """
    mean, seeds = changes.mean(0), len(changes)
    resampled = mean[1:][~np.isnan(mean[1:])]
    by_seed = changes[:, 0].var(ddof=1) / seeds if seeds > 1 else 0.0
    variance = by_seed + (resampled.var(ddof=1) if len(resampled) > 1 else 0)
    if not variance > _NO_WIDTH**2:
        return Change(Estimate(float(mean[0])))
    freedom = min(1e6, (seeds - 1) * (variance / by_seed) ** 2) if by_seed > _NO_WIDTH**2 else 1e6
    value, reach = float(mean[0]), float(stdtrit(freedom, 1 - TAIL / comparisons) * variance**0.5)
    return Change(Estimate(value, value - reach, value + reach), float(stdtr(freedom, -abs(value) / variance**0.5)))


def holm(chances: Sequence[float], level: float) -> Bools:
    """Which p-values are significant, with a chance of `level` that any is so falsely (Holm 1979)."""
    order = np.argsort(chances, kind="stable")
    significant = np.zeros(len(order), dtype=bool)
    significant[order] = np.logical_and.accumulate(np.array(chances)[order] * np.arange(len(order), 0, -1) < level)
    return significant


def verdict(change: Estimate, direction: int) -> str:
    """Says whether a change is better, worse or inconclusive. `direction` is 1 where more is better, else −1."""
    ends = direction * change.low, direction * change.high
    return "better" if min(ends) > 0 else "worse" if max(ends) < 0 else "inconclusive"
