"""Vertical attention patterns (thesis 7.5)."""

from dataclasses import dataclass

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.bootstrap import bootstrap
from biasaudit.metrics.intervals import ratio

MAP_TYPES = ("vertical", "diagonal", "vertical_and_diagonal", "block", "heterogeneous")
SHARES = ("special_share", "first_token_share", "entropy", "effective_differs", *MAP_TYPES)
LENGTH_STRATA = 10


@dataclass(frozen=True)
class VerticalSums:
    """Sums over one group of texts, by length stratum. Row 0 is the group itself, and the others resample it."""

    vertical: Floats  # [rows, strata, betas]
    columns: Floats  # [rows, strata, 1]
    texts: int

    @property
    def rate(self) -> Floats:
        """Vertical columns per word column: [rows, betas]."""
        return ratio(self.vertical.sum(1), self.columns.sum(1))

    @property
    def count(self) -> Floats:
        """Vertical columns a text, the thesis's statistic: [rows, betas]."""
        return ratio(self.vertical.sum(1), self.texts)

    def adjusted_ratio(self, other: "VerticalSums") -> Floats:
        """Mantel and Haenszel's ratio of rates, which compares texts only with others of about their length."""
        pooled = np.maximum(self.columns + other.columns, 1)
        return ratio((self.vertical * other.columns / pooled).sum(1), (other.vertical * self.columns / pooled).sum(1))


def length_strata(lengths: Ints) -> Ints:
    """Returns, for each text, the tenth of all lengths that it falls in."""
    edges = np.unique(np.quantile(lengths, np.arange(1, LENGTH_STRATA) / LENGTH_STRATA))
    return np.searchsorted(edges, lengths)


def vertical_sums(
    vertical: Floats, columns: Ints, group: Bools, clusters: Ints, resamples: int, rng: np.random.Generator
) -> VerticalSums:
    """Sums the vertical columns [texts, betas] and word columns [texts] of the texts in `group`, and resamples them."""
    strata = length_strata(columns)[group]
    order = np.argsort(strata, kind="stable")
    values = np.column_stack([vertical, columns])[group][order]
    bounds = np.searchsorted(strata[order], np.arange(LENGTH_STRATA + 1))
    parts = [slice(bounds[stratum], bounds[stratum + 1]) for stratum in range(LENGTH_STRATA)]

    def sum_by_stratum(weights: Floats) -> Floats:
        # Clusters differ in size, so each resample is scaled to the group's number of texts.
        weights = weights / weights.mean(1, keepdims=True) if len(values) else weights
        return np.stack([weights[:, part] @ values[part] for part in parts], 1)

    sums = bootstrap(sum_by_stratum, clusters[group][order], resamples, rng)
    return VerticalSums(sums[..., :-1], sums[..., -1:], len(values))
