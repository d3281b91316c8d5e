"""The texts that an audit scores together: the split, the probe sentences, or a suite."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.label_map import LabelMap, match_labels
from biasaudit.auditing.measurement import SPLIT, DatasetName
from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.text import content_hash, short_hash
from biasaudit.identity.groups import Memberships, rows_by_name
from biasaudit.identity.lexicon import Lexicon
from biasaudit.identity.reading import read_lexicon
from biasaudit.models.head import Head

MIN_USES = 3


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

    def controls(self) -> Self | None:
        """The probes' harmless sentences about no identity, if the corpus has any."""
        examples = [own for own in self.corpus.controls if own.label not in self.label_map.data_positive]
        return replace(self, examples=examples) if examples else None

    def part(self, chosen: Bools) -> Self:
        return replace(self, examples=list(compress(self.examples, chosen.tolist())))

    @property
    def strings(self) -> tuple[str, ...]:
        return tuple(example.text.string for example in self.examples)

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

    @cached_property
    def functions(self) -> dict[str, Ints]:
        """The rows of each functional test."""
        return rows_by_name([example.function] if example.function else [] for example in self.examples)

    @cached_property
    def slices(self) -> dict[tuple[str, str], Ints]:
        """The rows with each value of each column of metadata."""
        return rows_by_name(example.slices for example in self.examples)

    @cached_property
    def contents(self) -> Ints:
        """A hash for each text that its copies share."""
        return np.array([content_hash(example.text.string) for example in self.examples], dtype=int)

    @cached_property
    def clusters(self) -> Ints:
        """A hash for each text, shared by one template's texts and by those that differ in identity terms alone."""
        clusters = np.where(self.groups.names_identity, self.groups.blanked, self.contents)
        for row, example in enumerate(self.examples):
            if example.template:
                clusters[row] = short_hash("template", example.template)
        return clusters

    @cached_property
    def phrases(self) -> dict[tuple[str, ...], Ints]:
        """The rows of each word and pair of words that is not rare, in alphabetical order."""
        # Most phrases occur once, so only their hashes are held, and the few common ones are spelt out afterwards.
        by_row = [np.fromiter(map(hash, example.text.phrases()), np.int64) for example in self.examples]
        hashes, rows = np.concatenate(by_row), np.repeat(np.arange(len(by_row)), list(map(len, by_row)))
        order = np.argsort(hashes, kind="stable")
        kinds, starts, uses = np.unique(hashes[order], return_index=True, return_counts=True)
        common = {
            int(kinds[place]): rows[order[starts[place] : starts[place] + uses[place]]]
            for place in np.flatnonzero(uses >= MIN_USES)
        }
        first_rows = {int(own[0]) for own in common.values()}
        spelt = {phrase for row in first_rows for phrase in self.examples[row].text.phrases() if hash(phrase) in common}
        return {phrase: common[hash(phrase)] for phrase in sorted(spelt)}
