"""Hidden token attribution (Brunner et al. 2020; the thesis's equation 7.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from biasaudit.arrays import Floats
from biasaudit.errors import require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.classifier import require_attention, require_gradients
from biasaudit.models.transformer.forward import word_embeddings
from biasaudit.models.transformer.frozen import to_array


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
        width = model.model.config.hidden_size
        count = width if self.exact else self.probes
        pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
        basis = np.eye(width) if self.exact else None
        vectors: list[Floats] = [
            task.rng().choice([-1.0, 1.0], (count, width)) if basis is None else basis for task in tasks
        ]
        squares = [np.zeros(len(text.ids)) for text in pieces]
        rough = not self.exact and all(task.reduced_precision for task in tasks)
        # A row for each text and vector: one backward pass then serves a whole batch of them.
        for rows, ids in model.batches([text.ids for text in pieces for _ in range(count)], share=0.5):
            with model.running(gradients=True, rough=rough):
                embeddings = model.embed(ids).requires_grad_()
                with word_embeddings(model.model, ids, embeddings):
                    output = model.model(**model.piece_tokenizer.model_inputs(ids, None), output_hidden_states=True)
                state = output.hidden_states[-1][:, 0]
                directions = torch.from_numpy(np.array([vectors[row // count][row % count] for row in rows]))
                (gradients,) = torch.autograd.grad(state, embeddings, directions.to(state))
            for row, square in zip(rows, to_array(gradients.square().sum(-1)), strict=True):
                squares[row // count] += square
        norms = [text.to_words(np.sqrt(square)) for text, square in zip(pieces, squares, strict=True)]
        return [Attribution(norm / (norm.sum() or 1)) for norm in norms]
