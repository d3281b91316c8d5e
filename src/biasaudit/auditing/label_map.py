"""How a model's labels correspond to the data's."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.data.corpus import Corpus
from biasaudit.data.labels import is_harmless, plain_name
from biasaudit.models.head import BINARY, Head, Target


@dataclass(frozen=True)
class LabelMap:
    """The two sets of labels meet by name where they are the same, and as toxic or not where they differ."""

    head: Head
    target: Target  # the model's outputs that make up its toxicity
    data_positive: tuple[str, ...]
    by_name: bool

    @property
    def classes(self) -> tuple[str, ...]:
        return self.head.labels if self.by_name else BINARY.labels


def match_labels(head: Head, corpus: Corpus) -> LabelMap:
    """A side that does not know its toxic labels learns them from the other, if they share their names."""
    model_names, data_names = _names(head.labels), _names(corpus.labels)
    # Numerals agree only by luck.
    names_shared = data_names <= model_names and not head.multi_label and not any(map(str.isdigit, data_names))
    if names_shared and not head.positive_labels and data_names == model_names:
        head = head.with_positive(corpus.positive_labels)
    data_positive = corpus.positive_labels
    if not data_positive and names_shared:
        data_positive = tuple(label for label in corpus.labels if plain_name(label) in _names(head.positive_labels))
    elif not all(map(is_harmless, corpus.labels)):
        corpus.require_positive_labels()
    same = data_names == model_names and _names(data_positive) == _names(head.positive_labels)
    return LabelMap(head, head.toxicity, data_positive, by_name=same and not head.multi_label)


def _names(labels: Sequence[str]) -> set[str]:
    return {plain_name(label) for label in labels}
