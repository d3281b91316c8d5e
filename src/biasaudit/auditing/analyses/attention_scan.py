"""One pass over a split that gives both its predictions and its attention statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from biasaudit.arrays import Floats, Ints
from biasaudit.data.text import Text
from biasaudit.explainers.attention import column_heights
from biasaudit.explainers.effective_attention import effective_attention
from biasaudit.metrics.attention_maps import map_types, row_entropy
from biasaudit.metrics.patterns import MAP_TYPES
from biasaudit.models.classifier import POOL_SIZE, Classifier
from biasaudit.models.transformer.abilities import require_attention
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.frozen import to_array
from biasaudit.sharing import share_among_ranks

SWEEP = tuple(step / 10 for step in range(1, 10))


class _Observation(NamedTuple):
    heights: Tensor  # [texts, heads, n], of the effective maps
    raw_vertical: Tensor  # [texts, heads, n]
    shares: Tensor  # [texts, heads, SHARES], of the raw maps


@dataclass(frozen=True)
class AttentionScan:
    """A row a text. Counts are over every layer and head."""

    betas: list[float]
    logits: Floats
    vertical: Floats  # [texts, betas], word columns only
    raw_vertical: Floats  # the same at the chosen β, in the raw maps
    columns: Ints  # word columns
    shares: Floats  # [texts, SHARES]
    by_word: list[Floats]  # [2, words]: each word's vertical columns at the chosen β, and all its columns


def scan_attention(classifier: Classifier, texts: Sequence[Text], alpha: float, beta: float) -> AttentionScan:
    """Runs the model on every text, and counts the vertical columns of each layer as it goes."""
    model = require_attention(classifier, "Counting vertical patterns")
    betas = sorted({*SWEEP, beta})
    work = partial(_scan, model, alpha, beta, betas)
    rows = [
        row
        for start in range(0, len(texts), POOL_SIZE)
        for row in share_among_ranks(work, texts[start : start + POOL_SIZE])
    ]
    *columns, by_word = zip(*rows, strict=True)
    logits, vertical, raw_vertical, word_columns, shares = map(np.array, columns)
    return AttentionScan(betas, logits, vertical, raw_vertical, word_columns, shares, list(by_word))


def _scan(
    model: TransformerClassifier, alpha: float, beta: float, betas: list[float], texts: Sequence[Text]
) -> list[tuple[Any, ...]]:
    """For each text, its row of each field of AttentionScan."""
    pieces, results = model.piece_tokenizer.pieces(texts), {}
    for rows, ids in model.batches([text.ids for text in pieces]):
        special = torch.from_numpy(np.array([pieces[row].special for row in rows])).to(ids.device)
        layers: list[_Observation] = []
        logits = model.run_watched(ids, partial(_observe, layers, special, alpha, beta))
        heights, raw_vertical, shares = (torch.cat(part, 1) for part in zip(*layers, strict=True))
        vertical = to_array((heights[..., None] > heights.new_tensor(betas)).sum(1) * ~special[..., None])
        raw, means = to_array((raw_vertical * ~special[:, None]).sum((1, 2))), to_array(shares.mean(1))
        for place, row in enumerate(rows):
            text, counts = pieces[row], vertical[place, :, betas.index(beta)]
            words, size = text.word_range()[0][~text.special], len(text.text.spans)
            columns = heights.shape[1] * np.bincount(words, minlength=size)
            by_word = np.stack([np.bincount(words, counts[~text.special], size), columns])
            results[row] = (logits[place], vertical[place].sum(0), raw[place], columns.sum(), means[place], by_word)
    return [results[row] for row in range(len(texts))]


def _observe(layers: list[_Observation], special: Tensor, alpha: float, beta: float, layer: AttentionLayer) -> None:
    raw, effective = layer.weights, effective_attention(layer.weights, layer.values)
    received = raw.mean(2)
    raw_vertical = column_heights(raw, alpha) > beta
    types = map_types(raw, raw_vertical)
    shares = [
        (received * special[:, None]).sum(-1),
        received[..., 0],
        row_entropy(raw),
        (raw != effective).flatten(2).any(-1),
        *(types == index for index in range(len(MAP_TYPES))),
    ]
    stacked = torch.stack([share.float() for share in shares], -1)
    layers.append(_Observation(column_heights(effective, alpha), raw_vertical, stacked))
