"""The words that the model's tokenizer turns into its unknown token, so that the model cannot tell them apart."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.measurement import Better, Metric, Section
from biasaudit.models.classifier import Classifier

# It is a weakness if surely more than this share of the texts hold such a word.
NOTABLE_SHARE = 0.05
WORDS_NAMED = 5
UNREADABLE = Metric("data/unreadable", "Texts with a word that the model cannot read", Better.LOWER, ",")
UNREADABLE_SHARE = Metric("data/unreadable_share", "Their share of all texts", Better.LOWER, ".1%")


class UnreadableWords(Struct, tag=True):
    texts: int
    of_texts: int
    commonest: list[tuple[str, int]]  # each with its texts


@dataclass(frozen=True)
class Unreadable(Section):
    notable: UnreadableWords | None = None
    rows: list[int] = field(default_factory=list)


def unreadable_words(classifier: Classifier, dataset: Dataset) -> Unreadable:
    """Counts the texts with such words, if the classifier's tokenizer is known."""
    texts = [example.text for example in dataset.examples]
    if (found := classifier.unreadable(texts)) is None:
        return Unreadable()
    rows = [row for row, places in enumerate(found) if places]
    words = Counter(word for row in rows for word in dict.fromkeys(map(texts[row].words.__getitem__, found[row])))
    affected = rate(UNREADABLE_SHARE, np.array(list(map(bool, found))), dataset.clusters)
    notable = None
    if affected.estimate.low > NOTABLE_SHARE:
        notable = UnreadableWords(len(rows), len(texts), words.most_common(WORDS_NAMED))
    return Unreadable([UNREADABLE.of(len(rows)), affected], notable, rows)
