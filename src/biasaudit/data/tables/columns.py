"""Telling which column of a table holds what."""

import re
from collections.abc import Sequence

from biasaudit.data.labels import infer_positive_labels, plain_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.header import holds_a_category
from biasaudit.data.tables.table import Headings, Table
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
    "template": ["templ(ate)?id"],
}
# As a column's setting: the table has no such column, whatever its headings suggest.
ABSENT = "none"


def headings_for(settings: DataSettings) -> Headings | None:
    """How to recognise the header of a table of posts; None if the settings say that there is none."""

    def roles_in(cells: list[str]) -> set[str]:
        return {role for role in _USUAL_NAMES if _candidates(cells, role, _named(settings, role))}

    # A number may stand for a column of a file with no header.
    named_by_user = settings.text_column is not None and not str(settings.text_column).isdigit()
    return Headings(roles_in, frozenset({"text"}), named_by_user) if settings.header else None


def find_columns(table: Table, settings: DataSettings) -> dict[str, int]:
    """The position of each role that the table has. It may lack labels only if no column could be them."""
    positions = {role: _find_column(table, role, _named(settings, role)) for role in _USUAL_NAMES}
    found = {role: position for role, position in positions.items() if position is not None}
    if table.numbered:
        found = _guess_columns(table, found) | found
    if "text" not in found:
        raise InputError(_ask_for_the_text(table))
    spare = [name for position, name in enumerate(table.columns) if position not in found.values() and name]
    if _named(settings, "label") == ABSENT:
        found.pop("label", None)
    elif "label" not in found and spare:
        raise InputError(
            f"Cannot tell which column of {table.source} holds the label. "
            f"Set data.label_column to one of {listed(spare)}, or to {ABSENT}."
        )
    return found


def _named(settings: DataSettings, role: str) -> str | None:
    name = getattr(settings, f"{role}_column", None)
    return None if name is None else str(name)


def _candidates(columns: Sequence[str], role: str, name: str | None) -> list[int]:
    for pattern in _USUAL_NAMES[role] if name is None else [re.escape(plain_name(name))]:
        if found := [place for place, column in enumerate(columns) if re.fullmatch(pattern, plain_name(column))]:
            return found
    return []


def _find_column(table: Table, role: str, name: str | None) -> int | None:
    found = [] if name == ABSENT else _candidates(table.columns, role, name)
    if name not in {None, ABSENT} and not found:
        by_number = "\nIf the file has no header, set data.header=false." if str(name).isdigit() else ""
        raise InputError(
            f"{table.source} has no column {name!r}. Set data.{role}_column to one of {listed(table.columns)}."
            + ("" if table.numbered else by_number)
        )
    if len(found) > 1:
        raise InputError(
            f"{table.source} has several columns that may hold the {role}: {listed(table.columns[i] for i in found)}. "
            f"Give them different names, and set data.{role}_column."
        )
    return found[0] if found else None


def _ask_for_the_text(table: Table) -> str:
    problem = f"Cannot tell which column of {table.source} holds the text."
    advice = f"data.text_column to one of {listed(table.columns)}"
    if table.header_line is None or _candidates(table.columns, "label", None):
        return f"{problem} Set {advice}."
    return (
        f"{problem} If line {table.header_line} is its header, set {advice}.\n"
        "If that line is a title, remove it. If it is the first post, set data.header=false."
    )


def _guess_columns(table: Table, known: dict[str, int]) -> dict[str, int]:
    """With no header, the text is the one column of phrases, and the label the one column of clear labels."""
    unknown = [column for column in range(len(table.columns)) if column not in known.values()]
    values = {column: {row.cells[column].strip() for row in table.rows} for column in unknown}
    categories = [column for column in unknown if holds_a_category(table.rows[0], column, table.rows)]
    phrases = [
        column
        for column in unknown
        if column not in categories and sum(" " in value for value in values[column]) > len(values[column]) / 2
    ]
    clear = [column for column in unknown if infer_positive_labels(sorted(values[column]), "label")]
    options = {"text": phrases if len(table.columns) > 1 else [0], "label": clear or categories}
    return {role: found[0] for role, found in options.items() if len(found) == 1}
