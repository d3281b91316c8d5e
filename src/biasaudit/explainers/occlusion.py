"""Leave-one-out occlusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from biasaudit.explainers.base import MAX_WORDS, Attribution, Task
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision, allow


@dataclass(frozen=True)
class Occlusion:
    """The fall in the target's probability when one word is deleted.

    It has no sampling error to hide rounding behind, so it runs in bfloat16 only if asked to with `rough`.
    """

    rough: bool = False
    quantity: ClassVar[str] = "probability"
    max_words: ClassVar[int] = MAX_WORDS

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        # The last row deletes nothing.
        keep = [~np.eye(task.size + 1, task.size, dtype=bool) for task in tasks]
        precision = allow(Precision.BFLOAT16, self.rough and all(task.reduced_precision for task in tasks))
        logits = classifier.variant_logits([task.text for task in tasks], keep, precision=precision)
        values = [task.target.measure(variants) for task, variants in zip(tasks, logits, strict=True)]
        return [Attribution(value[-1] - value[:-1], {"value": float(value[-1])}) for value in values]
