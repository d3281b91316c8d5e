"""Watching a model's attention, whatever its architecture."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

SOFTMAXES = {functional.softmax, torch.softmax, Tensor.softmax}
MATRIX_PRODUCTS = {torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm}


@dataclass(frozen=True)
class AttentionLayer:
    index: int
    weights: Tensor  # [texts, heads, queries, keys], before dropout
    values: Tensor  # [texts, heads, keys, head size]
    projection: Tensor  # [width, heads × head size], the output layer's weight

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self.values.nbytes


@contextmanager
def unfused_attention(model: PreTrainedModel) -> Iterator[None]:
    """Makes the model use plain attention for a while, because fused kernels never form the map."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(before)


@contextmanager
def watch_attention(model: PreTrainedModel, observe: Callable[[AttentionLayer], None]) -> Iterator[None]:
    """Shows `observe` each layer of one forward pass as it runs, so that no more than one need be in memory."""
    with unfused_attention(model), _Watcher(observe):
        yield


class _Watcher(TorchFunctionMode):
    """Attention is a softmax over square maps, then a product with the values, then a linear layer."""

    def __init__(self, observe: Callable[[AttentionLayer], None]) -> None:
        super().__init__()
        self.observe = observe
        self.layers = 0
        self.seen: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in SOFTMAXES and result.ndim == 4 and result.shape[2] == result.shape[3]:
            self.seen = [result]
        elif func in MATRIX_PRODUCTS and len(self.seen) == 1:
            self.seen.append(args[1].reshape(*self.seen[0].shape[:3], -1))
        elif func is functional.linear and len(self.seen) == 2:
            self.observe(AttentionLayer(self.layers, self.seen[0], self.seen[1], args[1]))
            self.layers, self.seen = self.layers + 1, []
        return result


def count_attention_layers(model: PreTrainedModel, ids: Tensor) -> int:
    """How many layers the watcher sees; 0 unless it sees them all and the first token can look ahead."""
    layers: list[AttentionLayer] = []
    with torch.no_grad(), watch_attention(model, layers.append):
        model(input_ids=ids)
    whole = all(layer.weights.shape[-1] == ids.shape[1] and layer.weights[:, :, 0, 1:].any() for layer in layers)
    return len(layers) if whole and len(layers) == getattr(model.config, "num_hidden_layers", 0) else 0
