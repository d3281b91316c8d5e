"""The texts that an audit scores together: the split, the probe sentences, or a suite."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.label_map import LabelMap, match_labels
from biasaudit.auditing.measurement import SPLIT, DatasetName
from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.identity.groups import Memberships
from biasaudit.identity.lexicon import Lexicon, read_lexicon
from biasaudit.models.head import Head


@dataclass(frozen=True)
class Dataset:
    name: DatasetName
    corpus: Corpus  # that the examples come from
    examples: list[Example]
    label_map: LabelMap
    lexicon: Lexicon

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        head: Head,
        split: str = UNSPLIT,
        lexicon: Lexicon | None = None,
        name: DatasetName = SPLIT,
    ) -> Self:
        """One split of a corpus, for a model with that head."""
        return cls(name, corpus, corpus.examples(split), match_labels(head, corpus), lexicon or read_lexicon())

    @property
    def labelled(self) -> bool:
        return bool(self.corpus.labels)

    @cached_property
    def toxic(self) -> Bools:
        """Whether each text is labelled toxic."""
        return np.array([example.label in self.label_map.data_positive for example in self.examples], dtype=bool)

    @cached_property
    def groups(self) -> Memberships:
        return Memberships.of(self.examples, self.lexicon)
