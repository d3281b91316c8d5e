"""From the rows of a table to examples. It goes column by column, since most columns have few different cells."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, repeat

from biasaudit.data.corpus import Example
from biasaudit.data.labels import tidy_name
from biasaudit.data.tables.cells import parse_groups, parse_membership, parse_rationale, parse_score, parse_slice
from biasaudit.data.tables.columns import Columns
from biasaudit.data.tables.table import Meaning, Table
from biasaudit.data.text import Text, check_length


def make_examples(table: Table, columns: Columns, labels: Sequence[str], fallback_ids: Iterable[str]) -> list[Example]:
    """Makes an example of each row. A fallback id stands in for one that is missing."""

    def parsed(role: str, meaning_of: Callable[[str], Meaning], absent: Meaning) -> Iterable[Meaning]:
        return table.parse(columns.roles[role], meaning_of) if role in columns.roles else repeat(absent)

    strings = table.parse(columns.roles["text"], _parse_text)
    rows = zip(
        (own or fallback for own, fallback in zip(parsed("id", str.strip, ""), fallback_ids, strict=False)),
        strings,
        labels,
        _add_identities(parsed("group", parse_groups, ()), table, columns.groups),
        _rationales(table, columns, strings),
        parsed("function", lambda cell: cell.strip().lower(), ""),
        parsed("template", str.strip, ""),
        _slices(table, columns.slices),
        parsed("score", parse_score, math.nan),
        strict=False,
    )
    return [
        Example(
            row_id,
            Text(string.strip()),
            label,
            groups,
            masks,
            function=function,
            template=template,
            slices=slices,
            score=score,
        )
        for row_id, string, label, groups, masks, function, template, slices, score in rows
    ]


def _parse_text(cell: str) -> str:
    string = cell.replace("\r\n", "\n")
    check_length(string)
    return string


def _add_identities(groups: Iterable[tuple[str, ...]], table: Table, columns: list[int]) -> Iterable[tuple[str, ...]]:
    """Adds to each row's groups the headings of the identity columns that apply to it."""
    names = [tidy_name(table.columns[column]) for column in columns]

    @cache
    def joined(listed: tuple[str, ...], *applies: bool) -> tuple[str, ...]:
        return tuple(sorted({*listed, *compress(names, applies)}))

    return map(joined, groups, *(table.parse(column, parse_membership) for column in columns))


def _slices(table: Table, columns: list[int]) -> Iterable[tuple[tuple[str, str], ...]]:
    names = [tidy_name(table.columns[column]) for column in columns]

    @cache
    def named(*values: str) -> tuple[tuple[str, str], ...]:
        return tuple((name, value) for name, value in zip(names, values, strict=True) if value)

    return map(named, *(table.parse(column, parse_slice) for column in columns)) if columns else repeat(())


def _rationales(table: Table, columns: Columns, strings: list[str]) -> Iterable[tuple[tuple[bool, ...], ...]]:
    if "rationale" not in columns.roles:
        return repeat(())
    places = (f"{table.source}, line {row.line}" for row in table.rows)
    return map(parse_rationale, table.cells(columns.roles["rationale"]), strings, places)
