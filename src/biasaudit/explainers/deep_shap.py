"""DeepSHAP (Lundberg and Lee 2017), with a DeepLIFT rule for every operation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar
from weakref import WeakSet

import numpy as np
import torch

from biasaudit.arrays import Floats
from biasaudit.data.text import Text
from biasaudit.errors import InputError, require_range
from biasaudit.explainers.base import Attribution, Task, check_background
from biasaudit.explainers.deep_lift import deep_lift
from biasaudit.explainers.embeddings import embedding_batches
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_gradients
from biasaudit.models.transformer.attention import unfused_attention
from biasaudit.models.transformer.classifier import TransformerClassifier

TOLERANCE = 1e-3
# Float32 cannot add terms more exactly than about this share of their size.
ROUNDING = 1e-5
MAX_STEPS = 64
_served: WeakSet[TransformerClassifier] = WeakSet()


@dataclass(frozen=True)
class DeepShap:
    """Scores that sum to the change in the target's log-odds from a reference of the same length.

    The reference has every word piece masked, or the scores are the mean over `background` texts.
    """

    background: Sequence[str] = ()
    steps: int = 1
    quantity: ClassVar[str] = "log_odds"
    statistics: ClassVar[dict[str, str]] = {"sum_error": "sum_error"}

    def __post_init__(self) -> None:
        check_background(self.background)
        require_range("deep_shap steps", self.steps, 1, MAX_STEPS, whole=True)

    def check(self, classifier: Classifier) -> None:
        model = require_gradients(classifier, "deep_shap")
        if model not in _served:
            DeepShap()(model, [Task(Text.split("they are so kind"), model.head.target(model.labels[0]))])
            _served.add(model)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        model = require_gradients(classifier, "deep_shap")
        fillers = [
            ids or [model.piece_tokenizer.mask_id] for ids in model.piece_tokenizer.bare_ids(self.background or [""])
        ]
        runs = _lift(model, [task for task in tasks for _ in fillers], fillers * len(tasks), self.steps)
        results = []
        for start in range(0, len(runs), len(fillers)):
            scores, value, base = (np.mean(part, 0) for part in zip(*runs[start : start + len(fillers)], strict=True))
            error = abs(float(scores.sum() - (value - base)))
            results.append(Attribution(scores, {"base_value": float(base), "value": float(value), "sum_error": error}))
        return results


def _lift(
    model: TransformerClassifier, tasks: Sequence[Task], fillers: Sequence[Sequence[int]], steps: int
) -> list[tuple[Floats, float, float]]:
    """Word scores, the log-odds and the reference's log-odds, the line between them cut into `steps`."""
    pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
    results = {}
    for batch in embedding_batches(model, tasks, pieces):
        with model.running(gradients=True, dtype=None), unfused_attention(model.model):
            inputs, reference = batch.embed(), batch.embed_references(pieces, fillers)
            points = [torch.lerp(reference, inputs, step / steps) for step in range(steps + 1)]
            parts = [deep_lift(batch.log_odds, points[step + 1], points[step]) for step in range(steps)]
        contributions = batch.token_scores(torch.stack([part[0].double() for part in parts]).sum(0))
        for row, scores, value, base in zip(
            batch.rows, contributions, parts[-1][1][0].tolist(), parts[0][2][0].tolist(), strict=True
        ):
            if not abs(scores.sum() - (value - base)) <= max(TOLERANCE, ROUNDING * np.abs(scores).sum()):
                raise InputError(
                    f"deep_shap's scores do not add up on {type(model.model).__name__} ({scores.sum():.4f} for a "
                    f"change of {value - base:.4f}): it has an operation with no rule. Use kernel_shap."
                )
            results[row] = (pieces[row].to_words(scores), value, base)
    return [results[row] for row in range(len(tasks))]
