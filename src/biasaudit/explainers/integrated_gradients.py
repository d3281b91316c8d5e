"""Integrated gradients (Sundararajan et al. 2017), by Captum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from captum.attr import IntegratedGradients as CaptumIntegratedGradients
from torch import Tensor

from biasaudit.errors import require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.explainers.embeddings import EmbeddingBatch, embedding_batches
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision, allow
from biasaudit.models.transformer.abilities import require_gradients
from biasaudit.models.transformer.classifier import TransformerClassifier

MAX_STEPS = 4096


@dataclass(frozen=True)
class IntegratedGradients:
    """The target's log-odds, from a baseline with every word piece masked.

    A text's steps double, up to `max_steps`, while its scores miss the change by more than `tolerance` of it
    (or of 1, for a smaller change). `rough` allows bfloat16.
    """

    steps: int = 32
    max_steps: int = 512
    tolerance: float = 0.02
    rough: bool = False
    quantity: ClassVar[str] = "log_odds"
    statistics: ClassVar[dict[str, str]] = {"convergence_error": "convergence_error", "converged": "converged"}

    def __post_init__(self) -> None:
        require_range("integrated_gradients steps", self.steps, 2, MAX_STEPS, whole=True)
        require_range("integrated_gradients max_steps", self.max_steps, 2, MAX_STEPS, whole=True)
        require_range("integrated_gradients tolerance", self.tolerance, 0)

    def check(self, classifier: Classifier) -> None:
        require_gradients(classifier, "integrated_gradients")

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        model = require_gradients(classifier, "integrated_gradients")
        steps, results = self.steps, self._integrate(model, tasks, self.steps)
        while (steps := 2 * steps) <= self.max_steps:
            rows = [row for row, result in results.items() if not result.details["converged"]]
            finer = self._integrate(model, [tasks[row] for row in rows], steps)
            results |= {rows[place]: result for place, result in finer.items()}
        return [results[row] for row in range(len(tasks))]

    def _integrate(self, model: TransformerClassifier, tasks: Sequence[Task], steps: int) -> dict[int, Attribution]:
        pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
        masks, results = [[model.piece_tokenizer.mask_id]] * len(tasks), {}
        dtype = model.product_type(allow(Precision.BFLOAT16, self.rough and all(t.reduced_precision for t in tasks)))
        for batch in embedding_batches(model, tasks, pieces, dtype):
            with model.running(gradients=True, dtype=None):
                inputs, baseline = batch.embed(), batch.embed_references(pieces, masks)
                shares = inputs.new_ones(1, inputs.shape[1], 1)
                attributions = CaptumIntegratedGradients(partial(_along_path, batch, baseline, inputs)).attribute(
                    shares, n_steps=steps, internal_batch_size=max(1, model.batch_tokens // 2 // inputs.shape[1])
                )
                values, bases = batch.log_odds(torch.cat([inputs, baseline])).tolist()
            for row, scores, value, base in zip(
                batch.rows, batch.token_scores(attributions), values, bases, strict=True
            ):
                error = abs(float(scores.sum()) - (value - base))
                converged = error <= self.tolerance * max(1, abs(value - base))
                details = {"base_value": base, "value": value, "steps": steps}
                results[row] = Attribution(
                    pieces[row].to_words(scores), {**details, "convergence_error": error, "converged": converged}
                )
        return results


def _along_path(batch: EmbeddingBatch, baseline: Tensor, inputs: Tensor, shares: Tensor) -> Tensor:
    """The log-odds with each token so far along the straight path, at a pace that is slowest in the middle.

    The pace leaves the integral as it is. A model changes its mind in the middle, where Captum's steps are widest.
    """
    centred = 2 * shares - 1
    return batch.summed_log_odds(torch.lerp(baseline, inputs, (centred + centred**3 + 2) / 4))
