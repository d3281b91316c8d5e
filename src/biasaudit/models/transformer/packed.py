"""A fast path for BERT and its twins: texts of any length share each matrix product, with no padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from biasaudit.models.transformer.forward import word_embeddings
from biasaudit.models.transformer.linears import Linears

# Their layers have the same parts under the same names, and their heads read the first token alone.
ARCHITECTURES = {f"{name}ForSequenceClassification" for name in ("Bert", "Roberta", "XLMRoberta")}
# oneDNN builds a kernel for each number of rows, so few numbers should occur.
_ROW_STEP = 16


class Inputs(NamedTuple):
    """Texts of one length."""

    ids: Tensor  # [texts, tokens]
    seen: Tensor | None = None  # the tokens that attention may see
    embeddings: Tensor | None = None  # in place of the words' own


def can_pack(model: Any) -> bool:
    """Whether the model is of an architecture that the packed forward pass reproduces."""
    stock = type(model).__name__ in ARCHITECTURES and type(model).__module__.startswith("transformers.")
    if not stock or model.config.is_decoder or model.config.hidden_act != "gelu":
        return False
    # An adapter or a quantised layer does more than its weight shows.
    parts = [part for part in model.base_model.encoder.modules() if not [*part.children()]]
    known = {"Linear", "LayerNorm", "Dropout", "GELUActivation"}
    return all(type(part).__name__ in known and not part._forward_hooks for part in parts)


class PackedEncoder:
    """The model's own weights, embeddings, norms and head, with products in `dtype`. The rest stays in float32."""

    def __init__(self, model: Any, dtype: torch.dtype, linears: Linears) -> None:
        self.model, self.dtype, self.linears = model, dtype, linears
        # What passes from one product to the next. Bytes need a scale, so each product rounds its own inputs.
        self.carried = torch.float32 if dtype == torch.int8 else dtype
        # As in the stock model, so that DeepSHAP's rules see every operation.
        self.unfused = model.config._attn_implementation == "eager"

    def logits(self, blocks: Sequence[Inputs]) -> Tensor:
        """[texts, labels]."""
        states, pooler = self.first_states(blocks)[:, None], self.model.base_model.pooler
        logits: Tensor = self.model.classifier(pooler(states) if pooler else states)
        return logits

    def first_states(self, blocks: Sequence[Inputs]) -> Tensor:
        """The last layer's state of each text's first token: [texts, width]."""
        states = torch.cat([self._embed(block).flatten(0, 1) for block in blocks])
        states = functional.pad(states, (0, 0, 0, -len(states) % _ROW_STEP))
        layers = self.model.base_model.encoder.layer
        for layer in layers:
            # The head reads only the first token, so the last layer computes no other.
            states = self._run_layer(layer, states, blocks, first_only=layer is layers[-1])
        return states

    def _embed(self, block: Inputs) -> Tensor:
        with word_embeddings(self.model.base_model, block.ids, block.embeddings):
            embedded: Tensor = self.model.base_model.embeddings(input_ids=block.ids)
        return embedded

    def _run_layer(self, layer: Any, states: Tensor, blocks: Sequence[Inputs], first_only: bool) -> Tensor:
        attention, carried = layer.attention, states.to(self.carried)
        sizes = [block.ids.numel() for block in blocks]
        keys = _split(self._linear(attention.self.key, carried), sizes)
        values = _split(self._linear(attention.self.value, carried), sizes)
        if first_only:
            own_states = zip(_split(states, sizes), blocks, strict=False)
            states = torch.cat([own[:: block.ids.shape[1]] for own, block in own_states])
            carried, sizes = states.to(self.carried), [len(block.ids) for block in blocks]
        *queries, filler = _split(self._linear(attention.self.query, carried), sizes)
        contexts = torch.cat([*map(self._attend, blocks, queries, keys, values), filler])
        states = attention.output.LayerNorm(states + self._linear(attention.output.dense, contexts))
        expanded = self._linear(layer.intermediate.dense, states.to(self.carried), gelu=True)
        outputs: Tensor = layer.output.LayerNorm(states + self._linear(layer.output.dense, expanded))
        return outputs

    def _linear(self, part: Any, inputs: Tensor, gelu: bool = False) -> Tensor:
        outputs = self.linears.apply(inputs, part.weight, part.bias, self.dtype, gelu and not self.unfused)
        return functional.gelu(outputs) if gelu and self.unfused else outputs

    def _attend(self, block: Inputs, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        # On a CPU, attention over short texts is faster in float32.
        dtype, heads = torch.float32 if keys.is_cpu else keys.dtype, self.model.config.num_attention_heads
        query, key, value = (
            part.to(dtype).view(len(block.ids), -1, heads, keys.shape[1] // heads).transpose(1, 2)
            for part in (queries, keys, values)
        )
        context: Tensor
        if self.unfused and block.seen is None:
            context = (query @ key.mT / key.shape[-1] ** 0.5).softmax(-1) @ value
        else:
            mask = None if block.seen is None else block.seen[:, None, None]
            context = functional.scaled_dot_product_attention(query, key, value, mask)
        return context.transpose(1, 2).reshape(queries.shape).to(self.carried)


def _split(rows: Tensor, sizes: list[int]) -> Sequence[Tensor]:
    """The rows of each block, and then those that only fill up the product."""
    return torch.split(rows, [*sizes, len(rows) - sum(sizes)])
