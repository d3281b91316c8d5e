"""LIME (Ribeiro et al. 2016), with words deleted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.errors import require_range
from biasaudit.explainers.base import (
    MAX_SAMPLES,
    MAX_WORDS,
    MIN_SAMPLES_PER_WORD,
    Attribution,
    Task,
    sampling_precision,
)
from biasaudit.models.classifier import Classifier


@dataclass(frozen=True)
class Lime:
    """The coefficients of a ridge regression of the target's probability on which words are kept.

    A variant at cosine distance d from the whole text weighs exp(−d² / 2 `width`²).
    """

    samples: int = 512
    width: float = 0.25
    ridge: float = 0.01
    quantity: ClassVar[str] = "probability"
    max_words: ClassVar[int] = MAX_WORDS

    def __post_init__(self) -> None:
        require_range("lime samples", self.samples, 2, MAX_SAMPLES, whole=True)
        require_range("lime width", self.width, 0.05)
        require_range("lime ridge", self.ridge, 1e-9)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        keep = [self.draw(task) for task in tasks]
        precision = sampling_precision(tasks, self.samples)
        logits = classifier.variant_logits([task.text for task in tasks], keep, precision=precision)
        return [self.fit(kept, task.target.measure(rows)) for task, kept, rows in zip(tasks, keep, logits, strict=True)]

    def draw(self, task: Task) -> Bools:
        """The whole text, then variants that each lose a uniformly drawn number of words."""
        rng, count = task.rng(), max(self.samples, MIN_SAMPLES_PER_WORD * task.size)
        deleted = np.append(0, rng.integers(1, task.size + 1, count - 1))
        return np.asarray(rng.random((count, task.size)).argsort(1) >= deleted[:, None])

    def fit(self, keep: Bools, values: Floats) -> Attribution:
        weights = np.exp(-((1 - np.sqrt(keep.mean(1))) ** 2) / (2 * self.width**2))
        mean_keep, mean_value = np.average(keep, 0, weights), np.average(values, 0, weights)
        centred = keep - mean_keep
        weighted = centred.T * weights
        scores = np.linalg.solve(
            weighted @ centred + self.ridge * np.eye(keep.shape[1]), weighted @ (values - mean_value)
        )
        return Attribution(scores, {"base_value": float(mean_value - mean_keep @ scores), "samples": len(keep)})
