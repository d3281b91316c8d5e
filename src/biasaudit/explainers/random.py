"""Random scores: the floor that any explainer must beat."""

from collections.abc import Sequence
from typing import ClassVar

from biasaudit.explainers.base import Attribution, Task
from biasaudit.models.classifier import Classifier


class RandomScores:
    quantity: ClassVar[str] = "noise"

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        return [Attribution(task.rng("random").uniform(-1, 1, task.size)) for task in tasks]
