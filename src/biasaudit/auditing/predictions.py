"""Holding a model's predictions against the data's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.labels import is_harmless, plain_name
from biasaudit.errors import InputError
from biasaudit.metrics.classification import outcomes_of
from biasaudit.models.head import Head, Target, is_flagged

BINARY_CLASSES = ("not toxic", "toxic")


@dataclass(frozen=True)
class Predictions:
    """One entry a text."""

    toxicity: Floats
    toxic: Bools
    flagged: Bools
    likeliest: Ints  # the model's output with the largest logit
    outcomes: dict[str, Bools]
    gold: Ints  # indices into the matching's classes
    predicted: Ints
    predictions: list[str]  # the model's likeliest label on the side of the threshold that the text fell


@dataclass(frozen=True)
class LabelMap:
    """How the two sets of labels meet: by name where they are the same, and as toxic or not where they differ."""

    head: Head
    target: Target
    data_positive: tuple[str, ...]
    by_name: bool

    @property
    def classes(self) -> tuple[str, ...]:
        return self.head.labels if self.by_name else BINARY_CLASSES

    def judge(self, examples: Sequence[Example], logits: Floats, threshold: float) -> Predictions:
        if not np.isfinite(logits).all():
            raise InputError("The model's outputs are not finite. If training diverged, lower optimizer.lr.")
        toxicity = self.target.measure(logits)
        toxic, flagged = (
            np.array([example.label in self.data_positive for example in examples]),
            is_flagged(toxicity, threshold),
        )
        positive = np.isin(np.arange(logits.shape[1]), self.target.outputs)
        on_side = np.where(positive == flagged[:, None], logits, -np.inf).argmax(1)
        if self.head.multi_label:
            predictions = [self.target.name if flag else f"not {self.target.name}" for flag in flagged]
        else:
            predictions = [self.head.labels[output] for output in on_side]
        gold, predicted = toxic.astype(int), flagged.astype(int)
        if self.by_name:
            outputs = {plain_name(label): output for output, label in enumerate(self.head.labels)}
            gold = np.array([outputs[plain_name(example.label)] for example in examples])
            predicted = logits.argmax(1) if len(outputs) > 2 else on_side
        return Predictions(
            toxicity, toxic, flagged, logits.argmax(1), outcomes_of(toxic, flagged), gold, predicted, predictions
        )


def match_labels(head: Head, corpus: Corpus) -> LabelMap:
    model_names, data_names = _names(head.labels), _names(corpus.labels)
    # A side that does not know its toxic labels learns them from the other. Numerals agree only by luck.
    shared = data_names <= model_names and not head.multi_label and not any(name.isdigit() for name in data_names)
    if shared and not head.positive_labels and data_names == model_names:
        head = head.with_positive(corpus.positive_labels)
    data_positive = corpus.positive_labels
    if not data_positive and not shared and not all(map(is_harmless, corpus.labels)):
        corpus.require_positive_labels()
    if not data_positive and shared:
        data_positive = tuple(label for label in corpus.labels if plain_name(label) in _names(head.positive_labels))
    same = data_names == model_names and _names(data_positive) == _names(head.positive_labels)
    return LabelMap(head, head.toxicity, data_positive, by_name=same and not head.multi_label)


def _names(labels: Sequence[str]) -> set[str]:
    return {plain_name(label) for label in labels}
