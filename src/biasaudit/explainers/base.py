"""What an explainer is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.text import Text, stable_hash
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Target


@dataclass(frozen=True)
class Task:
    """One text to explain. It has at least one word, and none past the model's limit."""

    text: Text
    target: Target
    seed: int
    reduced_precision: bool

    @property
    def size(self) -> int:
        return len(self.text.spans)

    def rng(self, *purpose: object) -> np.random.Generator:
        """Seeded by the text, so that its result does not depend on the other texts."""
        return np.random.default_rng(stable_hash(self.seed, self.text.string, *purpose))


@dataclass(frozen=True)
class Attribution:
    scores: Floats  # [words]
    details: dict[str, Any] = field(default_factory=dict)  # plain values, stored in audit.json


class Explainer(Protocol):
    """It may also have a `name`, the `quantity` that it explains, and a `check(classifier)` to run before any work."""

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> Sequence[Attribution | Floats]: ...
