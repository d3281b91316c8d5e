"""Which texts belong to which groups."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from biasaudit.arrays import Ints
from biasaudit.data.corpus import Example
from biasaudit.identity.lexicon import Lexicon, Mention

# The attribute of the groups that the data itself gives.
FROM_DATA = "data"


class Group(NamedTuple):
    attribute: str  # a lexicon's category, such as religion, or FROM_DATA
    value: str  # its name in keys and reports


@dataclass(frozen=True)
class Memberships:
    """The rows of each group, and each text's identity terms."""

    rows: dict[Group, Ints]
    mentions: list[list[Mention]]

    @classmethod
    def of(cls, examples: Sequence[Example], lexicon: Lexicon) -> Self:
        """Groups are the data's own if it has any, and otherwise those of the terms that a text holds."""
        mentions = [lexicon.mentions(example.text) for example in examples]
        if given := rows_by_name(example.groups for example in examples):
            return cls({Group(FROM_DATA, name): rows for name, rows in given.items()}, mentions)
        named = rows_by_name({name for mention in own for name in mention.groups} for own in mentions)
        return cls({Group(lexicon.categories[name], name): rows for name, rows in named.items()}, mentions)

    @property
    def from_data(self) -> bool:
        return any(group.attribute == FROM_DATA for group in self.rows)

    def rows_by_term(self) -> dict[str, Ints]:
        return rows_by_name({mention.term for mention in own} for own in self.mentions)

    def names_by_row(self) -> list[list[str]]:
        """The names of each text's groups."""
        names: list[list[str]] = [[] for _ in self.mentions]
        for group, rows in self.rows.items():
            for row in rows.tolist():
                names[row].append(group.value)
        return names


def rows_by_name(names_by_row: Iterable[Iterable[str]]) -> dict[str, Ints]:
    """Turns each row's names into each name's rows, in alphabetical order."""
    rows = defaultdict(list)
    for row, names in enumerate(names_by_row):
        for name in names:
            rows[name].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows)}
