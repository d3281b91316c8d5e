"""95% intervals."""

import warnings
from collections.abc import Callable, Sequence
from math import hypot
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

from biasaudit.arrays import Floats

LEVEL = 0.95
# Resampling fewer texts than this gives intervals that are far too narrow.
MIN_TEXTS = 5
_WEIGHTS_AT_ONCE = 2**19


class Estimate(NamedTuple):
    value: float
    low: float = float("nan")
    high: float = float("nan")


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divides, with NaN where the denominator is 0."""
    return np.asarray(np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator)))


def weighted_means(weights: Floats, table: Floats) -> Floats:
    """Averages a table [texts, measures] under weights [rows, texts], leaving out its undefined cells."""
    return ratio(weights @ np.nan_to_num(table), weights @ ~np.isnan(table))


def proportion(hits: int, total: int, comparisons: int = 1) -> Estimate:
    """With Wilson's interval, which unlike a bootstrap stays wide at 0 of 20.

    It is widened by Bonferroni's rule, so that the level holds for all `comparisons` at once.
    """
    if not total:
        return Estimate(np.nan)
    z = NormalDist().inv_cdf(1 - (1 - LEVEL) / 2 / comparisons)
    centre = (hits + z**2 / 2) / (total + z**2)
    reach = z * (hits * (total - hits) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return Estimate(hits / total, centre - reach if hits else 0.0, centre + reach if hits < total else 1.0)


def difference(first: tuple[int, int], second: tuple[int, int], comparisons: int = 1) -> Estimate:
    """One proportion (hits, total) less another, with Newcombe's interval from their Wilson intervals."""
    a, b = proportion(*first, comparisons), proportion(*second, comparisons)
    gap = a.value - b.value
    return Estimate(gap, gap - hypot(a.value - a.low, b.high - b.value), gap + hypot(a.high - a.value, b.value - b.low))


def surely_higher(first: tuple[int, int], second: tuple[int, int], comparisons: int) -> bool:
    """Whether `difference` lies above 0. On a few texts it is too bold, so Fisher's exact test must agree."""
    if not difference(first, second, comparisons).low > 0:
        return False
    chance = hypergeom.sf(first[0] - 1, first[1] + second[1], first[0] + second[0], first[1])
    return bool(chance < (1 - LEVEL) / 2 / comparisons)


def bootstrap(statistic: Callable[[Floats], Floats], texts: int, resamples: int, rng: np.random.Generator) -> Floats:
    """`statistic` maps weights [rows, texts] to [rows, ...]. Row 0 of the result is for the sample itself.

    A resample is a row of weights, so a statistic built from sums is one matrix product.
    """
    results = [statistic(np.ones((1, texts)))]
    if texts < MIN_TEXTS:
        return np.concatenate([results[0], np.full((resamples, *results[0].shape[1:]), np.nan)])
    step = max(1, _WEIGHTS_AT_ONCE // texts)
    for start in range(0, resamples, step):
        draws = rng.integers(texts, size=(min(step, resamples - start), texts))
        results.append(statistic(np.array([np.bincount(draw, minlength=texts) for draw in draws], dtype=float)))
    return np.concatenate(results)


def estimate(replicates: Floats) -> Estimate:
    """The value and percentile interval from one column of `bootstrap`.

    There is no interval where many resamples are undefined, or all agree, as they do when nothing was counted.
    """
    value, resampled = float(replicates[0]), replicates[1:]
    if np.isnan(value) or np.isnan(resampled).mean() > (1 - LEVEL) / 2:
        return Estimate(value)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanquantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return Estimate(value, low, high) if high - low > 1e-12 else Estimate(value)


def average(values: Sequence[float], resamples: int, rng: np.random.Generator) -> Estimate:
    """The mean, or for true and false the proportion."""
    if all(isinstance(value, bool) for value in values):
        return proportion(int(sum(values)), len(values))
    return estimate(bootstrap(lambda weights: weights @ np.array(values) / len(values), len(values), resamples, rng))
