"""What the explainers that work on word embeddings share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from biasaudit.explainers.base import Task
from biasaudit.models.head import Target
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.tokens import Pieces


@dataclass(frozen=True)
class EmbeddingBatch:
    """Texts of one length and target."""

    model: TransformerClassifier
    target: Target
    rows: list[int]
    ids: Tensor

    def log_odds(self, embeddings: Tensor, ids: Tensor | None = None) -> Tensor:
        """Captum passes `ids` back, repeated to match the points that it runs."""
        return self.target.log_odds(self.model.run_embeddings(self.ids if ids is None else ids, embeddings).float())

    def embed(self) -> Tensor:
        return self.model.embed(self.ids)

    def embed_references(self, pieces: Sequence[Pieces], fillers: Sequence[Sequence[int]]) -> Tensor:
        """Both have an entry for every task, not just this batch's."""
        return self.model.embed(self.model.tensor([_reference_ids(pieces[row], fillers[row]) for row in self.rows]))


def embedding_batches(
    model: TransformerClassifier, tasks: Sequence[Task], pieces: Sequence[Pieces]
) -> Iterator[EmbeddingBatch]:
    """Groups the tasks into batches of word embeddings that share a target and a length."""
    by_target = defaultdict(list)
    for row, task in enumerate(tasks):
        by_target[task.target].append(row)
    for target, members in by_target.items():
        for places, ids in model.batches([pieces[row].ids for row in members], share=0.5):
            yield EmbeddingBatch(model, target, [members[place] for place in places], ids)


def _reference_ids(pieces: Pieces, filler: Sequence[int]) -> list[int]:
    """The text's length and special tokens, with `filler`, repeated as needed, for its word pieces."""
    ids = np.array(pieces.ids)
    ids[~pieces.special] = np.resize(filler, (~pieces.special).sum())
    return [int(id_) for id_ in ids]
