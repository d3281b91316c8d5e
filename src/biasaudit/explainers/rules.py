"""A rule system's own reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from biasaudit.errors import InputError, require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.models.classifier import Classifier


@dataclass(frozen=True)
class MatchedWords:
    """1 for the words of every firing rule. Others get `smoothing` to the power of their distance in the parse."""

    smoothing: float = 0.5
    quantity: ClassVar[str] = "match"
    signed: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_range("rules smoothing", self.smoothing, 0, 0.99)

    def check(self, classifier: Classifier) -> None:
        # Asked this way because importing the rule system needs the optional packages.
        if not hasattr(classifier, "distances"):
            raise InputError(f"The explainer rules needs a rule file, and {classifier.name} is not one. Use occlusion.")

    def __call__(self, classifier: Any, tasks: Sequence[Task]) -> list[Attribution]:
        distances = classifier.distances([task.text for task in tasks], [task.target.outputs for task in tasks])
        return [Attribution(self.smoothing**own, {"rationale": np.flatnonzero(own == 0).tolist()}) for own in distances]
