"""Resampling. A resample is a row of weights, so a statistic built from sums is one matrix product."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from biasaudit.arrays import Floats, Ints
from biasaudit.metrics.intervals import TAIL, Estimate, exact_proportion, least_size, proportion, ratio

# Resampling fewer texts than this gives intervals that are far too narrow.
MIN_TEXTS = 5
# Drawing this many texts fewer than there are widens an interval a little more than Student's t would.
_NOT_DRAWN = 5
# Jeffreys's prior: half a text at each end of the range.
_UNSEEN_WEIGHT = 0.5
_WEIGHTS_AT_ONCE = 2**19
# On more texts than this, in enough clusters, a statistic is close to normal, and a few resamples show its spread.
MANY_TEXTS = 100_000
_MANY_CLUSTERS = 200
_FEW_RESAMPLES = 40

Statistic = Callable[[Floats], Floats]  # from weights [rows, texts] to [rows, ...]


def resampled_weights(texts: int | Ints, resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Yields weights [rows, texts] in batches. The first is the sample itself; with too few clusters, all are NaN.

    `texts` is their number, or each one's cluster. Clusters are drawn whole.
    """
    count, cluster_of_text = _number_clusters(texts)
    yield np.ones((1, len(cluster_of_text)))
    drawn = _drawn(count)
    for rows in _batch_sizes(resamples, len(cluster_of_text)):
        if count < MIN_TEXTS:
            yield np.full((rows, len(cluster_of_text)), np.nan)
        else:
            times = np.array([np.bincount(draw, minlength=count) for draw in rng.integers(count, size=(rows, drawn))])
            yield (times * (count / drawn)).take(cluster_of_text, 1)


def bootstrap(statistic: Statistic, texts: int | Ints, resamples: int, rng: np.random.Generator) -> Floats:
    """Computes a statistic on the sample itself, in row 0, and on each resample of its texts or clusters."""
    count, cluster_of_text = _number_clusters(texts)
    batches = resampled_weights(texts, _computed(resamples, count, len(cluster_of_text)), rng)
    whole = statistic(next(batches))
    if count < MIN_TEXTS:
        return _without_resamples(whole, resamples)
    return _filled_up(np.concatenate([whole, *map(statistic, batches)]), resamples, rng)


def bounded_bootstrap(statistic: Statistic, texts: int | Ints, resamples: int, rng: np.random.Generator) -> Floats:
    """A Bayesian bootstrap, for a statistic whose last two weights stand for the worst and the best possible text.

    Those two have no weight in row 0. In the others they keep the interval of a small or uniform sample from
    ruling out what was merely not seen.
    """
    count, cluster_of_text = _number_clusters(texts)
    results = [statistic(np.append(np.ones(len(cluster_of_text)), [0, 0])[None])]
    if count < MIN_TEXTS:
        return _without_resamples(results[0], resamples)
    cluster_size = len(cluster_of_text) / least_size(cluster_of_text)
    # Weights with a mean of 1, which vary as much as those of a resample.
    shape = _drawn(count) / count
    for rows in _batch_sizes(_computed(resamples, count, len(cluster_of_text)), len(cluster_of_text)):
        seen = rng.gamma(shape, 1 / shape, (rows, count)).take(cluster_of_text, 1)
        results.append(statistic(np.column_stack([seen, cluster_size * rng.gamma(_UNSEEN_WEIGHT, size=(rows, 2))])))
    return _filled_up(np.concatenate(results), resamples, rng)


def estimate(replicates: Floats) -> Estimate:
    """The value and percentile interval from one column of a bootstrap.

    There is no interval where many resamples are undefined, or all agree.
    """
    value, resampled = float(replicates[0]), replicates[1:]
    if np.isnan(value) or np.isnan(resampled).mean() > TAIL:
        return Estimate(value)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanquantile(resampled, [TAIL, 1 - TAIL]).tolist()
    return Estimate(value, min(low, value), max(high, value)) if high - low > 1e-12 else Estimate(value)


def estimate_share(replicates: Floats, texts: int) -> Estimate:
    """As `estimate`, for a mean of shares. Where all resamples agree, it has an exact bound."""
    measured = estimate(replicates)
    if np.isnan(measured.value) or not np.isnan(measured.low):
        return measured
    # At most this share of texts can differ from those seen.
    unseen = exact_proportion(0, texts).high
    return Estimate(measured.value, measured.value * (1 - unseen), measured.value * (1 - unseen) + unseen)


def weighted_means(weights: Floats, table: Floats) -> Floats:
    """Averages a table [texts, measures] under weights [rows, texts], leaving out its undefined cells."""
    return ratio(weights @ np.nan_to_num(table), weights @ ~np.isnan(table))


def with_extremes(table: Floats) -> Floats:
    """Adds the two rows that `bounded_bootstrap` needs: 0 and 1, or the table's own extremes beyond those."""
    return np.vstack([table, np.fmin.reduce(table, initial=0), np.fmax.reduce(table, initial=1)])


def bounded_means(table: Floats, texts: int | Ints, resamples: int, rng: np.random.Generator) -> list[Estimate]:
    """The mean of each column of a table [texts, measures] whose values run from about 0 to 1."""
    extended = with_extremes(table)
    replicates = bounded_bootstrap(lambda weights: weighted_means(weights, extended), texts, resamples, rng)
    return [estimate(column) for column in replicates.T]


def average(values: Sequence[float], resamples: int, rng: np.random.Generator) -> Estimate:
    """The mean of values with no known range, or for true and false the proportion."""
    if all(isinstance(value, bool) for value in values):
        return proportion(int(sum(values)), len(values))
    return estimate(bootstrap(lambda weights: weights @ np.array(values) / len(values), len(values), resamples, rng))


def _computed(resamples: int, clusters: int, texts: int) -> int:
    return min(resamples, _FEW_RESAMPLES) if texts > MANY_TEXTS and clusters >= _MANY_CLUSTERS else resamples


def _filled_up(replicates: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Turns too few resamples into enough, drawn from the multivariate t distribution that they suggest."""
    whole, deviations = replicates[:1], replicates[1:] - replicates[:1]
    if len(deviations) == resamples:
        return replicates
    mixtures = rng.standard_normal((resamples, len(deviations))) / np.sqrt(
        rng.chisquare(len(deviations), (resamples, 1))
    )
    # The statistics are shares, or have no bound nearer than what was seen.
    bounds = np.minimum(replicates.min(0), 0), np.maximum(replicates.max(0), 1)
    return np.concatenate([whole, np.clip(whole + mixtures @ deviations, *bounds)])


def _drawn(clusters: int) -> int:
    return max(2, clusters - _NOT_DRAWN)


def _number_clusters(texts: int | Ints) -> tuple[int, Ints]:
    if isinstance(texts, int):
        return texts, np.arange(texts)
    names, cluster_of_text = np.unique(texts, return_inverse=True)
    return len(names), cluster_of_text


def _batch_sizes(resamples: int, texts: int) -> Iterator[int]:
    step = max(1, _WEIGHTS_AT_ONCE // max(1, texts))
    return (min(step, resamples - start) for start in range(0, resamples, step))


def _without_resamples(whole: Floats, resamples: int) -> Floats:
    return np.concatenate([whole, np.full((resamples, *whole.shape[1:]), np.nan)])
