"""A plain function as a classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.models.answers import read_answers
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Head
from biasaudit.models.precision import Precision
from biasaudit.progress import track

BATCH_SIZE = 256


class FunctionClassifier(Classifier):
    """A function from a list of texts to an answer for each, in any form that `read_answers` takes."""

    may_refuse = True

    def __init__(self, function: Callable[[list[str]], Any], head: Head) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.function, self.head = function, head

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        batches = [texts[start : start + BATCH_SIZE] for start in range(0, len(texts), BATCH_SIZE)]
        return np.concatenate(
            [read_answers(self.function(batch), len(batch), self.head, self.name) for batch in track(batches, "batch")]
        )
