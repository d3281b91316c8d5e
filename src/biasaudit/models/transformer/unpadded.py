"""The training pass of BERT and its twins, in which only attention sees padding, and little of it.

A batch may then hold texts of any length. `packed.py` is for scoring: it has no dropout, and no gradients for weights.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class _Band:
    """Neighbouring rows that attend together, padded to the longest of them."""

    def __init__(self, present: Tensor, heads: int) -> None:
        self.present, self.heads = present[:, : int(present.sum(1).max())], heads
        self.places = self.present.flatten().nonzero()[:, 0]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, dropout: Any, unfused: bool) -> Tensor:
        """All are [tokens, width]. There is a query for each token, or one for each row."""
        keys, values, seen = self._grid(keys), self._grid(values), self.present[:, None, None]
        one_a_row = len(queries) == len(self.present)
        queries = queries.view_as(keys[:, :, :1]) if one_a_row else self._grid(queries)
        if unfused:
            scores = (queries @ keys.mT / keys.shape[-1] ** 0.5).masked_fill(~seen, -torch.inf)
            contexts: Tensor = dropout(scores.softmax(-1)) @ values
        else:
            chance = dropout.p * dropout.training
            contexts = functional.scaled_dot_product_attention(queries, keys, values, seen, chance)
        contexts = contexts.transpose(1, 2).flatten(2).flatten(0, 1)
        return contexts if one_a_row else contexts.index_select(0, self.places)

    def _grid(self, states: Tensor) -> Tensor:
        """From [tokens, width] to [rows, heads, positions, head size]."""
        padded = states.new_zeros(self.present.numel(), states.shape[1]).index_copy(0, self.places, states)
        return padded.view(*self.present.shape, self.heads, -1).transpose(1, 2)


def unpadded_logits(model: Any, ids: Tensor, present: Tensor) -> Tensor:
    """The stock model's logits [rows, labels] for rows padded on the right. `can_pack` tells which models fit."""
    # Whoever asks for unfused attention wants to see the whole batch's maps, in its order.
    unfused = model.config._attn_implementation == "eager"
    # Lengths in a band differ at most twofold. On a GPU, more calls would cost more than the padding does.
    banded = ids.is_cpu and not unfused
    band_of, order = (present.sum(1).log2().ceil() * banded).sort(stable=True)
    ids, present = ids[order], present[order]
    rows = band_of.unique(return_counts=True)[1].tolist()
    bands = [_Band(own, model.config.num_attention_heads) for own in present.split(rows)]
    tokens, first_tokens = [len(band.places) for band in bands], present.sum(1).cumsum(0) - present.sum(1)

    states = model.base_model.embeddings(input_ids=ids)[present]
    layers = model.base_model.encoder.layer
    for layer in layers:
        own = layer.attention.self
        keys, values = own.key(states).split(tokens), own.value(states).split(tokens)
        # The head reads only the first token, so the last layer computes no other.
        first_only = layer is layers[-1] and not unfused
        states = states[first_tokens] if first_only else states
        queries = own.query(states).split(rows if first_only else tokens)
        parts = zip(bands, queries, keys, values, strict=True)
        contexts = torch.cat(
            [band.attend(query, key, value, own.dropout, unfused) for band, query, key, value in parts]
        )
        states = layer.attention.output(contexts, states)
        states = layer.output(layer.intermediate(states), states)
    states, pooler = (states[first_tokens] if unfused else states)[:, None], model.base_model.pooler
    logits: Tensor = model.classifier(model.dropout(pooler(states)) if pooler else states)
    return logits[order.argsort()]
