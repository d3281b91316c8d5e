"""A fast path for BERT and its twins: texts of any length share each matrix product, with no padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from biasaudit.models.transformer.hardware import Layouts, fused_linear

# Their layers have the same parts under the same names, and their heads read the first token alone.
ARCHITECTURES = {f"{name}ForSequenceClassification" for name in ("Bert", "Roberta", "XLMRoberta")}
# oneDNN builds a kernel for each number of rows, so few numbers should occur.
_ROW_STEP = 16
Linear = Callable[[Tensor], Tensor]


def can_pack(model: Any) -> bool:
    """Whether the model is of an architecture that the packed forward pass reproduces."""
    stock = type(model).__name__ in ARCHITECTURES and type(model).__module__.startswith("transformers.")
    if not stock or model.config.is_decoder or model.config.hidden_act != "gelu":
        return False
    # An adapter or a quantised layer does more than its weight shows.
    parts = [part for part in model.base_model.encoder.modules() if not [*part.children()]]
    known = {"Linear", "LayerNorm", "Dropout", "GELUActivation"}
    return all(type(part).__name__ in known and not part._forward_hooks for part in parts)


@dataclass(frozen=True)
class _Layer:
    query: Linear
    key: Linear
    value: Linear
    attended: Linear
    expand: Linear
    contract: Linear
    attended_norm: Any
    final_norm: Any


class PackedEncoder:
    """The model's own weights, embeddings, norms and head, with products in `dtype`. The rest stays in float32."""

    def __init__(self, model: Any, dtype: torch.dtype, layouts: Layouts) -> None:
        def linear(part: Any, gelu: bool = False) -> Linear:
            return fused_linear(part.weight, part.bias, dtype, gelu, layouts)

        self.model, self.dtype, self.heads = model, dtype, model.config.num_attention_heads
        self.layers = [
            _Layer(
                linear(layer.attention.self.query),
                linear(layer.attention.self.key),
                linear(layer.attention.self.value),
                linear(layer.attention.output.dense),
                linear(layer.intermediate.dense, gelu=True),
                linear(layer.output.dense),
                layer.attention.output.LayerNorm,
                layer.output.LayerNorm,
            )
            for layer in model.base_model.encoder.layer
        ]

    def __call__(self, blocks: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
        """Logits [texts, labels] for blocks of ids [texts, tokens], each with the tokens that attention may see."""
        base = self.model.base_model
        states = torch.cat([base.embeddings(input_ids=ids).flatten(0, 1) for ids, _ in blocks])
        states = functional.pad(states, (0, 0, 0, -len(states) % _ROW_STEP))
        starts = [0, *accumulate(ids.numel() for ids, _ in blocks)]
        for layer in self.layers:
            reduced = states.to(self.dtype)
            keys, values = layer.key(reduced), layer.value(reduced)
            # The head reads only the first token, so the last layer computes no other.
            if last := layer is self.layers[-1]:
                states = torch.cat(
                    [states[s : s + ids.numel() : ids.shape[1]] for s, (ids, _) in zip(starts, blocks, strict=False)]
                )
            queries, contexts, place = layer.query(states.to(self.dtype) if last else reduced), [], 0
            for start, (ids, seen) in zip(starts, blocks, strict=False):
                own, count = slice(start, start + ids.numel()), len(ids) if last else ids.numel()
                contexts.append(self._attend(queries[place : place + count], keys[own], values[own], len(ids), seen))
                place += count
            states = layer.attended_norm(states + layer.attended(torch.cat([*contexts, queries[place:]])))
            states = layer.final_norm(states + layer.contract(layer.expand(states.to(self.dtype))))
        logits: Tensor = self.model.classifier(base.pooler(states[:, None]) if base.pooler else states[:, None])
        return logits

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, texts: int, seen: Tensor | None) -> Tensor:
        # On a CPU, attention over short texts is faster in float32.
        dtype, size = torch.float32 if keys.is_cpu else keys.dtype, keys.shape[1] // self.heads
        query, key, value = (
            part.to(dtype).view(texts, -1, self.heads, size).transpose(1, 2) for part in (queries, keys, values)
        )
        context = functional.scaled_dot_product_attention(
            query, key, value, None if seen is None else seen[:, None, None]
        )
        return context.transpose(1, 2).reshape(queries.shape).to(self.dtype)
