"""Vertical attention patterns (thesis 7.5), and Kovaleva's types of map."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.intervals import bootstrap, ratio

MAP_TYPES = ("vertical", "diagonal", "vertical_and_diagonal", "block", "heterogeneous")
LENGTH_STRATA = 10
VERTICAL_MASS = 1 / 3
DIAGONAL_MASS = 1 / 5
BLOCK_MASS = 4 / 5


def map_types(maps: Tensor, vertical: Tensor) -> Tensor:
    """Indices into MAP_TYPES for maps [..., n, n], given which of their columns [..., n] are vertical.

    Vertical: those columns hold VERTICAL_MASS of the attention. Diagonal: each token and its two neighbours hold
    DIAGONAL_MASS more than in a flat map. Block: neither, and some cut in the middle half of the text keeps
    BLOCK_MASS of the attention on its own side.
    """
    size = maps.shape[-1]
    is_vertical = (maps.mean(-2) * vertical).sum(-1) >= VERTICAL_MASS
    band = torch.stack([maps.diagonal(offset, -2, -1).sum(-1) for offset in (-1, 0, 1)]).sum(0) / size
    is_diagonal = band - (3 * size - 2) / size**2 >= DIAGONAL_MASS
    # Moving the cut past a token adds its ties to later tokens to the crossing mass, and removes those to earlier ones.
    ties = maps.triu(1) + maps.mT.triu(1)
    crossing = (ties.sum(-1) - ties.sum(-2)).cumsum(-1)[..., size // 4 : size - 1 - size // 4] / size
    is_block = (crossing <= 1 - BLOCK_MASS).any(-1)
    simple = is_vertical.long() + 2 * is_diagonal.long() - 1
    return torch.where(simple >= 0, simple, torch.where(is_block, 3, 4))


def row_entropy(maps: Tensor) -> Tensor:
    """The mean entropy of the rows over ln n: 1 is flat, 0 is all on one token. [..., n, n] to [...]."""
    logs = maps.clamp_min(torch.finfo(maps.dtype).tiny).log()
    return -(maps * logs).sum(-1).mean(-1) / float(np.log(max(2, maps.shape[-1])))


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
    edges = np.unique(np.quantile(lengths, np.arange(1, LENGTH_STRATA) / LENGTH_STRATA))
    return np.searchsorted(edges, lengths)


def vertical_sums(
    vertical: Floats, columns: Ints, group: Bools, resamples: int, rng: np.random.Generator
) -> VerticalSums:
    """From every text's vertical columns [texts, betas] and word columns [texts], for the texts in `group`."""
    strata = length_strata(columns)[group]
    order = np.argsort(strata, kind="stable")
    values = np.column_stack([vertical, columns])[group][order]
    bounds = np.searchsorted(strata[order], np.arange(LENGTH_STRATA + 1))
    parts = [slice(bounds[stratum], bounds[stratum + 1]) for stratum in range(LENGTH_STRATA)]
    sums = bootstrap(lambda w: np.stack([w[:, part] @ values[part] for part in parts], 1), len(values), resamples, rng)
    return VerticalSums(sums[..., :-1], sums[..., -1:], len(values))
