"""The shape of an attention map: Kovaleva's types, and entropy."""

import numpy as np
import torch
from torch import Tensor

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
