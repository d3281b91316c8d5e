"""95% intervals of rates and means. Texts that share a cluster, as copies or one template's do, count for less."""

from collections.abc import Sequence
from math import hypot
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from biasaudit.arrays import Bools, Floats, Ints

LEVEL = 0.95
TAIL = (1 - LEVEL) / 2
Z = NormalDist().inv_cdf(1 - TAIL)


class Estimate(NamedTuple):
    value: float
    low: float = float("nan")
    high: float = float("nan")

    def widened(self, other: "Estimate") -> "Estimate":
        """The same value, with an interval that holds the other's too."""
        return Estimate(self.value, float(np.fmin(self.low, other.low)), float(np.fmax(self.high, other.high)))


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divides, with NaN where the denominator is 0."""
    return np.asarray(np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator)))


def proportion(hits: float, total: float, comparisons: int = 1) -> Estimate:
    """A share with Wilson's interval, which unlike a bootstrap stays wide at 0 of 20.

    It is widened by Bonferroni's rule, so that the level holds for all `comparisons` at once.
    """
    if not total:
        return Estimate(np.nan)
    z = NormalDist().inv_cdf(1 - TAIL / comparisons)
    centre = (hits + z**2 / 2) / (total + z**2)
    reach = z * (hits * (total - hits) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return Estimate(hits / total, centre - reach if hits else 0.0, centre + reach if hits < total else 1.0)


def exact_proportion(hits: int, total: int) -> Estimate:
    """A share with Clopper and Pearson's interval, which holds its level even for one text."""
    if not total:
        return Estimate(np.nan)
    low = betaincinv(hits, total - hits + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, total - hits, 1 - TAIL) if hits < total else 1
    return Estimate(hits / total, float(low), float(high))


def share(hits: Bools, clusters: Ints, comparisons: int = 1) -> Estimate:
    """The share of texts for which `hits` is true, with Wilson's interval on their effective number."""
    if not len(hits):
        return Estimate(np.nan)
    value, size = float(hits.mean()), effective_size(hits.astype(float), clusters)
    return proportion(value * size, size, comparisons)._replace(value=value)


def least_size(clusters: Ints) -> float:
    """How many independent texts these are worth if each cluster's texts behave alike (Kish 1965)."""
    sizes = np.unique(clusters, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if len(clusters) else 0


def effective_size(values: Floats, clusters: Ints) -> float:
    """How many independent texts would give their mean as precisely: their number over the design effect."""
    names, cluster_of_text = np.unique(clusters, return_inverse=True)
    count, least = len(names), least_size(clusters)
    deviations = np.bincount(cluster_of_text, values - values.mean())
    if count in {1, len(values)} or np.allclose(deviations, 0):
        return least
    # Half a cluster that is wrong throughout is added. A few scattered errors cannot show that there is no such one.
    squares = deviations @ deviations + 0.5 * (len(values) / least) ** 2
    variance_of_mean = count / (count - 1) * squares / len(values) ** 2
    # That variance is itself estimated from the clusters, which may be few.
    size = values.var() / variance_of_mean * (Z / stdtrit(count - 1, 1 - TAIL)) ** 2
    return float(np.clip(size, least, len(values)))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """One share less another, with Newcombe's interval from their own."""
    gap = first.value - second.value
    down = hypot(first.value - first.low, second.high - second.value)
    up = hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, gap - down, gap + up)


def student_mean(values: Sequence[float] | Floats) -> Estimate:
    """The mean, with Student's interval unless the values all agree."""
    if not len(values):
        return Estimate(np.nan)
    mean = float(np.mean(values))
    if np.ptp(values) < 1e-12:
        return Estimate(mean)
    reach = float(stdtrit(len(values) - 1, 1 - TAIL) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - reach, mean + reach)
