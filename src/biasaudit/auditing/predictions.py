"""A model's scores for a dataset. They hold no threshold, so a new threshold needs no new scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.dataset import Dataset
from biasaudit.errors import InputError, RefusedError
from biasaudit.models.classifier import Classifier
from biasaudit.progress import activity

# One model's logits for whole datasets, by their texts.
KnownLogits = dict[tuple[str, ...], Floats]


@dataclass(frozen=True)
class Predictions:
    dataset: Dataset  # the texts that got a score
    logits: Floats  # [texts, the model's labels]
    refused: Dataset | None = None  # the others, which count as neither flagged nor passed

    def __post_init__(self) -> None:
        if not np.isfinite(self.logits).all():
            raise InputError("The model's outputs are not finite. If training diverged, lower optimizer.lr.")

    @classmethod
    def of_answered(cls, dataset: Dataset, logits: Floats) -> Self:
        """Sets aside the texts whose logits are NaN."""
        refused = np.asarray(np.isnan(logits).any(1))
        if refused.all():
            raise RefusedError(f"No text of {dataset.name.phrase} has a score.")
        if not refused.any():
            return cls(dataset, logits)
        return cls(dataset.part(~refused), logits[~refused], dataset.part(refused))

    @classmethod
    def of_scored(cls, dataset: Dataset, scored: Mapping[str, Floats]) -> Self:
        """From the logits of those texts that a classifier scored before it stopped."""
        missing = np.full(len(dataset.label_map.head.labels), np.nan)
        return cls.of_answered(dataset, np.array([scored.get(string, missing) for string in dataset.strings]))

    @cached_property
    def toxicity(self) -> Floats:
        return self.dataset.label_map.target.measure(self.logits)

    @property
    def toxic(self) -> Bools:
        return self.dataset.toxic


def score(classifier: Classifier, dataset: Dataset, known: KnownLogits | None = None) -> Predictions:
    """Runs the model on every text of the dataset, unless `known` has its logits. They are added to that."""
    with activity(f"scoring {dataset.corpus.name}"):
        if known is None:
            logits = classifier.example_logits(dataset.examples)
        else:
            if (strings := dataset.strings) not in known:
                known[strings] = classifier.example_logits(dataset.examples)
            logits = known[strings]
    return Predictions.of_answered(dataset, logits) if classifier.may_refuse else Predictions(dataset, logits)


def score_edits(classifier: Classifier, dataset: Dataset, strings: Sequence[str], purpose: str) -> Floats:
    """The toxicity of changed texts, on the same scale as the dataset's own. It is NaN for one that is refused."""
    with activity(purpose), np.errstate(invalid="ignore"):
        return dataset.label_map.target.measure(classifier.logits_or_nan(strings))
