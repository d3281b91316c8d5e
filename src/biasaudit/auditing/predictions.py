"""A model's scores for a dataset. They hold no threshold, so a new threshold needs no new scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.dataset import Dataset
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier
from biasaudit.progress import activity

# One model's logits for whole datasets, by their texts.
KnownLogits = dict[tuple[str, ...], Floats]


@dataclass(frozen=True)
class Predictions:
    dataset: Dataset
    logits: Floats  # [texts, the model's labels]

    def __post_init__(self) -> None:
        if not np.isfinite(self.logits).all():
            raise InputError("The model's outputs are not finite. If training diverged, lower optimizer.lr.")

    @cached_property
    def toxicity(self) -> Floats:
        return self.dataset.label_map.target.measure(self.logits)

    @property
    def toxic(self) -> Bools:
        return self.dataset.toxic


def score(classifier: Classifier, dataset: Dataset, known: KnownLogits | None = None) -> Predictions:
    """Runs the model on every text of the dataset, unless `known` has its logits. They are added to that."""
    strings, known = tuple(example.text.string for example in dataset.examples), {} if known is None else known
    if strings not in known:
        with activity(f"scoring {dataset.corpus.name}"):
            known[strings] = classifier.logits(strings)
    return Predictions(dataset, known[strings])


def score_edits(classifier: Classifier, dataset: Dataset, strings: Sequence[str], purpose: str) -> Floats:
    """The toxicity of changed texts, on the same scale as the dataset's own."""
    with activity(purpose):
        return dataset.label_map.target.measure(classifier.logits(strings))
