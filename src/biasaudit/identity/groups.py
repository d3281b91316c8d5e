"""Which texts belong to which groups."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from biasaudit.arrays import Bools, Ints
from biasaudit.data.corpus import Example
from biasaudit.data.text import content_hash
from biasaudit.identity.lexicon import Lexicon, Mention

# The attribute of the groups that the data itself gives.
FROM_DATA = "data"
# Added to a lexicon's group that has the name of one of the data's, but other texts.
BY_TERM = " (by term)"
# The correlation from which a group of the data's is taken to be about the same people as one of the lexicon's.
_SAME_PEOPLE = 0.3

Name = TypeVar("Name", str, tuple[str, str])


class Group(NamedTuple):
    attribute: str  # a lexicon's category, such as religion, or FROM_DATA
    value: str  # its name in keys and reports


@dataclass(frozen=True)
class Memberships:
    """The rows of each group, and each text's identity terms."""

    rows: dict[Group, Ints]
    mentions: list[list[Mention]]
    blanked: Ints  # of each text with a term, a hash that it shares with those that differ in their terms alone
    lexicon: Lexicon

    @classmethod
    def of(cls, examples: Sequence[Example], lexicon: Lexicon) -> Self:
        """The groups that the data gives, and those of the terms that each text holds."""
        mentions, blanked = [], np.zeros(len(examples), dtype=int)
        for row, example in enumerate(examples):
            own_lexicon = lexicon.for_text(example.text.string)
            words = example.text.words if own_lexicon.may_be_named_in(example.text.string) else []
            mentions.append(found := own_lexicon.mentions_among(words) if words else [])
            if found:
                blanked[row] = _hash_without(words, found)
        given = rows_by_name(example.groups for example in examples)
        rows = {Group(FROM_DATA, name): own for name, own in given.items()}
        # Limits ignore case, so names must differ by more than that.
        taken = {name.casefold(): own for name, own in given.items()}
        named = ({name for one in found for name in one.groups} if found else () for found in mentions)
        for name, own in rows_by_name(named).items():
            if name not in taken:
                rows[Group(lexicon.categories[name], name)] = own
            elif not np.array_equal(taken[name], own):
                rows[Group(lexicon.categories[name], name + BY_TERM)] = own
        return cls(rows, mentions, blanked, lexicon)

    @cached_property
    def from_data(self) -> bool:
        return any(group.attribute == FROM_DATA for group in self.rows)

    @cached_property
    def names_identity(self) -> Bools:
        """Whether each text holds any identity term."""
        return np.array([bool(found) for found in self.mentions], dtype=bool)

    @cached_property
    def by_term(self) -> set[Group]:
        """The groups whose texts all hold an identity term."""
        return {group for group, rows in self.rows.items() if self.names_identity[rows].all()}

    def is_main(self, group: Group) -> bool:
        """Whether summaries count the group. The two sources overlap, so they count the data's own if it has any."""
        return group.attribute == FROM_DATA or not self.from_data

    @cached_property
    def people(self) -> dict[str, str]:
        """For each group, the lexicon's name for the same people if it has one, and otherwise its own."""
        named = {group.value: rows for group, rows in self.rows.items() if group.attribute != FROM_DATA}
        people = {name: name.removesuffix(BY_TERM) for name in named}
        matrix, texts = membership_matrix([*named.values()], len(self.mentions)), len(self.mentions)
        sizes = np.array([len(rows) for rows in named.values()], dtype=float)
        for (attribute, name), rows in self.rows.items():
            if attribute != FROM_DATA:
                continue
            both = matrix @ np.bincount(rows, minlength=texts)
            spread = np.sqrt(sizes * (texts - sizes) * len(rows) * (texts - len(rows)))
            correlations = (texts * both - sizes * len(rows)) / np.maximum(spread, 1)
            mentions = self.lexicon.named_by(name)
            if name.casefold() in self.lexicon.categories:
                people[name] = name.casefold()
            elif len(mentions) == 1:
                people[name] = mentions[0].identity.group
            elif correlations.max(initial=0) >= _SAME_PEOPLE:
                people[name] = people[[*named][correlations.argmax()]]
            else:
                people[name] = name
        return people

    def rows_by_term(self) -> dict[str, Ints]:
        return rows_by_name({mention.term for mention in own} for own in self.mentions)

    @cached_property
    def names_by_row(self) -> list[list[str]]:
        """The names of each text's groups. Texts with the same groups share one list."""
        names: list[tuple[str, ...]] = [()] * len(self.mentions)
        for group, rows in self.rows.items():
            for row in rows.tolist():
                names[row] += (group.value,)
        lists = {own: list(own) for own in set(names)}
        return [lists[own] for own in names]


def _hash_without(words: list[str], mentions: list[Mention]) -> int:
    words = words.copy()
    for mention in reversed(mentions):
        words[mention.start : mention.end] = ["IDENTITY"]
    return content_hash(" ".join(words))


def rows_by_name(names_by_row: Iterable[Iterable[Name]]) -> dict[Name, Ints]:
    """Turns each row's names into each name's rows, in alphabetical order."""
    rows = defaultdict(list)
    for row, names in enumerate(names_by_row):
        for name in names:
            rows[name].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows)}


def membership_matrix(rows: Sequence[Ints], texts: int) -> csr_array:
    """Turns the rows of several sets of texts into a sparse matrix [sets, texts] of ones."""
    columns = np.concatenate([np.empty(0, dtype=int), *rows])
    return csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), texts))
