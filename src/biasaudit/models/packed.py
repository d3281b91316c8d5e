"""A fast path for BERT and its twins: texts of any length share each matrix product, with no padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from biasaudit.models.hardware import fused_linear

# Their layers have the same parts under the same names, and their heads read the first token alone.
ARCHITECTURES = {f"{name}ForSequenceClassification" for name in ("Bert", "Roberta", "XLMRoberta")}
# oneDNN builds a kernel for each number of rows, so few numbers should occur.
_ROW_STEP = 16
Linear = Callable[[Tensor], Tensor]


def can_pack(model: Any) -> bool:
    stock = type(model).__name__ in ARCHITECTURES and type(model).__module__.startswith("transformers.")
    if not stock or model.config.is_decoder or model.config.hidden_act != "gelu":
        return False
    # An adapter or a quantised layer does more than its weight shows.
    parts = [part for part in model.base_model.encoder.modules() if not [*part.children()]]
    known = {"Linear", "LayerNorm", "Dropout", "GELUActivation"}
    return all(type(part).__name__ in known and not part._forward_hooks for part in parts)


@dataclass(frozen=True)
class _Layer:
    queries_keys_values: Linear
    attended: Linear
    expand: Linear
    contract: Linear
    attended_norm: Any
    final_norm: Any


class PackedEncoder:
    """The model's own weights, embeddings, norms and head, with products in `dtype`. The rest stays in float32."""

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        def linear(*parts: Any, gelu: bool = False) -> Linear:
            return fused_linear(torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts]), dtype, gelu)

        self.model, self.dtype, self.heads = model, dtype, model.config.num_attention_heads
        self.layers = [
            _Layer(
                linear(layer.attention.self.query, layer.attention.self.key, layer.attention.self.value),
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
        for layer in self.layers:
            last = layer is self.layers[-1]
            states = functional.pad(states, (0, 0, 0, -len(states) % _ROW_STEP)) if len(states) % _ROW_STEP else states
            projected, contexts, firsts, start = layer.queries_keys_values(states.to(self.dtype)), [], [], 0
            for ids, seen in blocks:
                end = start + ids.numel()
                query, key, value = projected[start:end].view(*ids.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
                mask = None if seen is None else seen[:, None, None]
                # The head reads only the first token, so the last layer computes no other.
                context = functional.scaled_dot_product_attention(query[:, :, :1] if last else query, key, value, mask)
                contexts.append(context.transpose(1, 2).flatten(2).flatten(0, 1))
                firsts.append(states[start : end : ids.shape[1]])
                start = end
            states, spare = (torch.cat(firsts), []) if last else (states, [contexts[0].new_zeros(states[start:].shape)])
            states = layer.attended_norm(states + layer.attended(torch.cat([*contexts, *spare])))
            states = layer.final_norm(states + layer.contract(layer.expand(states.to(self.dtype))))
        logits: Tensor = self.model.classifier(base.pooler(states[:, None]) if base.pooler else states[:, None])
        return logits
