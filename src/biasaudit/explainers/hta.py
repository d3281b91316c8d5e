"""Hidden token attribution (Brunner et al. 2020; the thesis's equation 7.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from biasaudit.arrays import Floats, Ints
from biasaudit.errors import require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision, allow
from biasaudit.models.transformer.abilities import require_attention, require_gradients
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.frozen import to_array
from biasaudit.models.transformer.packed import Inputs


@dataclass(frozen=True)
class HiddenTokenAttribution:
    """‖J‖, J being the Jacobian of the first token's last state with respect to a piece's embedding.

    Unsigned; a text's words sum to 1. The mean of ‖Jᵀv‖² over `probes` random ±1 vectors v is unbiased for ‖J‖².
    `exact` runs every basis vector instead: 768 passes for BERT.
    """

    probes: int = 16
    exact: bool = False
    quantity: ClassVar[str] = "share of sensitivity"
    signed: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_range("hta probes", self.probes, 1, 4096, whole=True)

    def check(self, classifier: Classifier) -> None:
        require_gradients(require_attention(classifier, "hta"), "hta")

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        model = require_attention(classifier, "hta")
        pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
        # Not int8, which moves these scores by more than half of the estimate's own error.
        reduced = not self.exact and all(task.reduced_precision for task in tasks)
        dtype = model.product_type(allow(Precision.BFLOAT16, reduced))
        squares: dict[int, Floats] = {}
        for rows, batch in model.mixed_batches([text.ids for text in pieces], share=0.5):
            vectors = [self._vectors(model, tasks[row]) for row in rows]
            squares |= zip(rows, _squared_norms(model, batch, vectors, dtype), strict=True)
        norms = [text.to_words(np.sqrt(squares[row])) for row, text in enumerate(pieces)]
        return [Attribution(norm / (norm.sum() or 1)) for norm in norms]

    def _vectors(self, model: TransformerClassifier, task: Task) -> Tensor:
        """[vectors, width]."""
        width = model.model.config.hidden_size
        if self.exact:
            return torch.eye(width)
        return torch.from_numpy(task.rng().choice([-1.0, 1.0], (self.probes, width))).float()


def _squared_norms(
    model: TransformerClassifier, batch: Sequence[Ints], vectors: Sequence[Tensor], dtype: torch.dtype
) -> list[Floats]:
    """For each text of the batch, the sum over its vectors of ‖Jᵀv‖²: [tokens]. One forward pass serves them all."""
    # A pass over few tokens is slow for each, so a small batch holds each text several times.
    room = model.batch_tokens // 8 // sum(ids.size for ids in batch)
    copies = max(count for count in range(1, max(1, room) + 1) if len(vectors[0]) % count == 0)
    blocks = [model.tensor(np.repeat(ids, copies, 0)) for ids in batch]
    with model.running(gradients=True, dtype=None):
        embeddings = [model.embed(ids).requires_grad_() for ids in blocks]
        states = model.first_states(
            [Inputs(ids, None, own) for ids, own in zip(blocks, embeddings, strict=True)], dtype
        )
        totals = [own.new_zeros(own.shape[:2]) for own in embeddings]
        for directions in torch.stack(list(vectors)).to(states).split(copies, 1):
            gradients = torch.autograd.grad(states, embeddings, directions.flatten(0, 1), retain_graph=True)
            totals = [total + own.square().sum(-1) for total, own in zip(totals, gradients, strict=True)]
    return [square for total in totals for square in to_array(total.unflatten(0, (-1, copies)).sum(1))]
