"""What the explainers that work on word embeddings share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from biasaudit.arrays import Floats
from biasaudit.explainers.base import Task
from biasaudit.models.head import Target
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.frozen import to_array
from biasaudit.models.transformer.packed import Inputs
from biasaudit.models.transformer.tokens import Pieces


@dataclass(frozen=True)
class EmbeddingBatch:
    """Texts with one target. Their embeddings stand end to end, as [1, tokens, width]."""

    model: TransformerClassifier
    target: Target
    rows: list[int]
    blocks: list[Tensor]  # the ids [texts, tokens] of each length
    dtype: torch.dtype = torch.float32

    def log_odds(self, embeddings: Tensor) -> Tensor:
        """[points, texts], for the embeddings [points, tokens, width] at one or more points of a path."""
        parts = torch.split(embeddings, [ids.numel() for ids in self.blocks], 1)
        inputs = [
            Inputs(ids.repeat(len(embeddings), 1), None, part.reshape(-1, ids.shape[1], part.shape[-1]))
            for ids, part in zip(self.blocks, parts, strict=True)
        ]
        logits = self.model.run_inputs(inputs, self.dtype, gradients=torch.is_grad_enabled())
        by_block = torch.split(self.target.log_odds(logits.float()), [len(own.ids) for own in inputs])
        return torch.cat([values.view(len(embeddings), -1) for values in by_block], 1)

    def summed_log_odds(self, embeddings: Tensor) -> Tensor:
        """[points]. Texts do not affect each other, so its gradient is that of each text's own log-odds."""
        return self.log_odds(embeddings).sum(1)

    def embed(self) -> Tensor:
        return torch.cat([self.model.embed(ids).flatten(0, 1) for ids in self.blocks])[None]

    def embed_references(self, pieces: Sequence[Pieces], fillers: Sequence[Sequence[int]]) -> Tensor:
        """Both have an entry for every task, not just this batch's."""
        ids = [id_ for row in self.rows for id_ in _reference_ids(pieces[row], fillers[row])]
        return self.model.embed(self.model.tensor([ids]))

    def token_scores(self, attributions: Tensor) -> list[Floats]:
        """Sums [1, tokens, width] over the width, and cuts it into the texts."""
        lengths = [ids.shape[1] for ids in self.blocks for _ in range(len(ids))]
        return np.split(to_array(attributions[0].double().sum(-1)), np.cumsum(lengths)[:-1])


def embedding_batches(
    model: TransformerClassifier, tasks: Sequence[Task], pieces: Sequence[Pieces], dtype: torch.dtype = torch.float32
) -> Iterator[EmbeddingBatch]:
    """Groups the tasks into batches that share a target."""
    by_target = defaultdict(list)
    for row, task in enumerate(tasks):
        by_target[task.target].append(row)
    for target, members in by_target.items():
        for places, blocks in model.mixed_batches([pieces[row].ids for row in members], share=0.5):
            rows = [members[place] for place in places]
            yield EmbeddingBatch(model, target, rows, list(map(model.tensor, blocks)), dtype)


def _reference_ids(pieces: Pieces, filler: Sequence[int]) -> list[int]:
    """The text's length and special tokens, with `filler`, repeated as needed, for its word pieces."""
    ids = np.array(pieces.ids)
    ids[~pieces.special] = np.resize(filler, (~pieces.special).sum())
    return [int(id_) for id_ in ids]
