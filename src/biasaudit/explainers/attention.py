"""Attention maps as word scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from biasaudit.errors import InputError, require_choice, require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.explainers.defaults import ALPHA, BETA
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_attention
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.models.transformer.frozen import to_array


def column_heights(maps: Tensor, alpha: float) -> Tensor:
    """The share of each column's entries above α / n: [..., n, n] to [..., n]. Above β, the column is vertical."""
    size = maps.shape[-1]
    return (maps > alpha / size).sum(-2) / size


@dataclass(frozen=True)
class Attention:
    """Unsigned. A word scores the sum over its pieces, averaged over the chosen layers and heads.

    `score` is the first token's row, the column's mean, or the number of heads in which the column is vertical.
    """

    score: str = "first_token"
    layers: Sequence[int] | str = (-1,)
    alpha: float = ALPHA
    beta: float = BETA
    quantity: ClassVar[str] = "attention"
    signed: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_choice("attention score", self.score, ["first_token", "column_mean", "vertical"])
        require_range("alpha", self.alpha, 0)
        require_range("beta", self.beta, 0, 1)

    def check(self, classifier: Classifier) -> None:
        self.chosen_layers(require_attention(classifier, type(self).__name__).attention_layers)

    def chosen_layers(self, count: int) -> set[int]:
        if self.layers == "all":
            return set(range(count))
        if not isinstance(self.layers, list | tuple) or not self.layers:
            raise InputError(f"layers must be a list such as [0,-1], or all, not {self.layers!r}.")
        for layer in self.layers:
            require_range("A layer", layer, -count, count - 1, whole=True)
        return {layer % count for layer in self.layers}

    def padded(self, ids: Tensor) -> Tensor:
        return ids

    def maps(self, layer: AttentionLayer) -> Tensor:
        """[texts, heads, queries, keys]."""
        return layer.weights

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        model = require_attention(classifier, type(self).__name__)
        chosen = self.chosen_layers(model.attention_layers)
        pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
        results: dict[int, Attribution] = {}
        for rows, ids in model.batches([text.ids for text in pieces]):
            columns: list[Tensor] = []
            model.watch_layers(self.padded(ids), chosen, partial(self._observe, ids.shape[1], columns))
            heads = torch.cat(columns, 1)
            scores = to_array(heads.sum(1) if self.score == "vertical" else heads.mean(1))
            results |= {row: Attribution(pieces[row].to_words(s)) for row, s in zip(rows, scores, strict=True)}
        return [results[row] for row in range(len(tasks))]

    def _observe(self, size: int, columns: list[Tensor], layer: AttentionLayer) -> None:
        maps = self.maps(layer)[..., :size, :size]
        if self.score == "vertical":
            columns.append(column_heights(maps, self.alpha) > self.beta)
        else:
            columns.append(maps[:, :, 0].clone() if self.score == "first_token" else maps.mean(2))
