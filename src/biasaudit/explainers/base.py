"""What an explainer is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.text import Text, stable_hash
from biasaudit.errors import InputError
from biasaudit.explainers.defaults import THRESHOLD
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Target
from biasaudit.models.precision import Precision, allow

MAX_SAMPLES = 2**17
# For explainers that score variants of a text, whose work grows with the square of its length or faster.
MAX_WORDS = 1000
# With fewer, a regression on words has about as many unknowns as equations, and its scores are noise.
MIN_SAMPLES_PER_WORD = 4
# With more, the error from sampling is no longer large beside that from int8.
MAX_INT8_SAMPLES = 512


@dataclass(frozen=True)
class Task:
    """One text to explain. It has at least one word, and none past the model's limit."""

    text: Text
    target: Target
    seed: int = 0
    reduced_precision: bool = False
    threshold: float = THRESHOLD  # the toxicity from which a text is flagged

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
    """It may also have a `name`, the `quantity` that it explains, and a `check(classifier)` to run before any work.

    `signed = False` says that its scores tell only how much a word matters, not which way it pushes. `max_words` limits
    the length of a text. A detail named `rationale` lists the words that it would mark, in place of those above a
    cut-off. `statistics` maps names of metrics to the details that an audit should average.
    """

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> Sequence[Attribution | Floats]: ...


def sampling_precision(tasks: Sequence[Task], samples: int) -> Precision:
    """The lowest precision that an estimate from so many random samples allows."""
    lowest = Precision.INT8 if samples <= MAX_INT8_SAMPLES else Precision.BFLOAT16
    return allow(lowest, all(task.reduced_precision for task in tasks))


def check_background(background: object) -> None:
    """Refuses a background that is not a list of texts."""
    if not isinstance(background, list | tuple) or not all(isinstance(text, str) for text in background):
        raise InputError(
            "background must be a list of texts. In an audit it may also be how many to draw from the data."
        )
