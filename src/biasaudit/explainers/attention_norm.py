"""Norm-based attention (Kobayashi et al. 2020): how much each token adds to another's state."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from biasaudit.errors import require_choice
from biasaudit.explainers.attention import Attention
from biasaudit.models.transformer.attention import AttentionLayer


@dataclass(frozen=True)
class AttentionNorm(Attention):
    """‖Σₕ aᵢⱼ f(xⱼ)‖, where f is head h's value layer and then its part of the output layer."""

    quantity: ClassVar[str] = "norm"

    def __post_init__(self) -> None:
        require_choice("attention_norm score", self.score, ["first_token", "column_mean"])

    def maps(self, layer: AttentionLayer) -> Tensor:
        heads, head_size = layer.values.shape[1], layer.values.shape[3]
        moved = torch.einsum("bhjd,whd->bjhw", layer.values, layer.projection.view(-1, heads, head_size))
        # By the heads' Gram matrix, so that no [queries, keys, width] tensor is formed.
        weights = layer.weights.permute(0, 3, 2, 1)
        squares = (weights @ (moved @ moved.mT) * weights).sum(-1)
        return squares.clamp_min(0).sqrt().mT[:, None]
