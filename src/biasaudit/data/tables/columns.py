"""Telling which column of a table holds what."""

import re
from collections import Counter
from collections.abc import Sequence

from biasaudit.data.labels import infer_positive_labels, plain_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.formats import Table
from biasaudit.errors import InputError, listed

# For each role, patterns for a column's plain name, the most telling first.
_USUAL_NAMES = {
    "text": ["text", "tweet|post|comment|sentence|message|content|body|testcase", "(tweet|post|comment|full)text"],
    "label": [
        "labels?|labelgold|goldlabel",
        "class",
        "(is|label)?(toxic(ity)?|hate(ful|speech)?|hs|offensive|sexist|abusive)",
    ],
    "id": ["id", "(tweet|post|comment|case|rewire)id"],
    "split": ["split"],
    "group": ["groups?", "identity|identities|targetident|(target|identity)groups?"],
    "rationale": ["rationales?|spans|offsets"],
    "function": ["functionality"],
}
# As a column's setting: the table has no such column, whatever its headings suggest.
ABSENT = "none"
_MOST_LABELS_GUESSED = 20


def named(settings: DataSettings, role: str) -> str | None:
    name = getattr(settings, f"{role}_column", None)
    return None if name is None else str(name)


def candidates(columns: Sequence[str], role: str, name: str | None) -> list[int]:
    for pattern in _USUAL_NAMES[role] if name is None else [re.escape(plain_name(name))]:
        if found := [index for index, column in enumerate(columns) if re.fullmatch(pattern, plain_name(column))]:
            return found
    return []


def find_columns(table: Table, settings: DataSettings) -> dict[str, int]:
    """The position of each role that the table has. It may lack labels only if no column could be them."""
    found = {role: index for role in _USUAL_NAMES if (index := _column(table, role, named(settings, role))) is not None}
    if table.numbered:
        found = _guess(table, found) | found
    spare = [name for index, name in enumerate(table.columns) if index not in found.values() and name]
    for role in ("text", "label"):
        if role not in found and (role == "text" or (spare and named(settings, role) != ABSENT)):
            raise InputError(
                f"Cannot tell which column of {table.source} holds the {role}. Set data.{role}_column to one of "
                f"{listed(table.columns)}{f', or to {ABSENT}' * (role == 'label')}."
                + "\nIf the file has no header, set data.header=false and number the columns from 0."
                * (not table.numbered)
            )
    return found


def _column(table: Table, role: str, name: str | None) -> int | None:
    found = [] if name == ABSENT else candidates(table.columns, role, name)
    if name not in {None, ABSENT} and not found:
        raise InputError(
            f"{table.source} has no column {name!r}. Set data.{role}_column to one of {listed(table.columns)}."
        )
    if len(found) > 1:
        raise InputError(
            f"{table.source} has several columns that may hold the {role}: {listed(table.columns[i] for i in found)}. "
            f"Give them different names, and set data.{role}_column."
        )
    return found[0] if found else None


def starts_with_data(table: Table) -> bool:
    """Whether the first row is no header: in a column of a few recurring values, it holds one of them."""
    first = table.rows[0][1]
    # "utterance,toxic" is a header, even above labels that read toxic.
    if candidates(first, "label", None) and not any(" " in cell.strip() for cell in first):
        return False
    return any(_recurring(table, index) for index in range(len(table.columns)))


def _recurring(table: Table, index: int) -> bool:
    counts = Counter(plain_name(cells[index]) for _, cells in table.rows)
    first = plain_name(table.rows[0][1][index])
    return bool(first) and counts[first] > 1 and len(counts) <= _MOST_LABELS_GUESSED


def _guess(table: Table, known: dict[str, int]) -> dict[str, int]:
    """With no header, the text is the one column of phrases, and the label the one column of clear labels."""
    values = {
        index: {cells[index].strip() for _, cells in table.rows}
        for index in range(len(table.columns))
        if index not in known.values()
    }
    recurring = [index for index in values if _recurring(table, index)]
    phrases = [i for i in values if i not in recurring and 2 * sum(" " in v for v in values[i]) > len(values[i])]
    clear = [index for index in recurring if infer_positive_labels(sorted(values[index]), "label")]
    options = {"text": phrases if len(table.columns) > 1 else [0], "label": clear or recurring}
    return {role: found[0] for role, found in options.items() if len(found) == 1}
