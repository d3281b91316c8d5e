"""Telling which column of a table holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.data.labels import as_list, infer_positive_labels, plain_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.cells import parse_membership
from biasaudit.data.tables.header import SEARCHED_ROWS, holds_a_category
from biasaudit.data.tables.table import Headings, Table
from biasaudit.errors import InputError, listed

# For each role, patterns for a column's plain name, the most telling first.
_USUAL_NAMES = {
    "text": [
        "text",
        "tweet|post|comment|sentence|message|content|body|testcase",
        "(tweet|post|comment|full)text",
        "prompt",
    ],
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
    "annotator": ["(annotator|rater|worker|labell?er)(id)?"],
    "score": [],
}
# The identities of Civil Comments (Borkan et al. 2019), which has a column for each.
_CIVIL_COMMENTS = re.compile(
    r"(fe)?male|transgender|heterosexual|homosexualgayorlesbian|bisexual|christian|jewish|muslim|hindu|buddhist|atheist"
    r"|black|white|asian|latino|(physical|intellectualorlearning)disability|psychiatricormentalillness"
    r"|other(gender|sexualorientation|religion|raceorethnicity|disability)"
)
# As a column's setting: the table has no such column, whatever its headings suggest.
ABSENT = "none"


@dataclass(frozen=True)
class Columns:
    """Positions in a table."""

    roles: dict[str, int]
    groups: list[int]  # one for each identity
    slices: list[int]

    @property
    def used(self) -> set[int]:
        return {*self.roles.values(), *self.groups, *self.slices}


def headings_for(settings: DataSettings) -> Headings | None:
    """How to recognise the header of a table of posts; None if the settings say that there is none."""

    def roles_in(cells: list[str]) -> set[str]:
        return {role for role in _USUAL_NAMES if _candidates(cells, role, _named(settings, role))}

    # A number may stand for a column of a file with no header.
    named_by_user = settings.text_column is not None and not str(settings.text_column).isdigit()
    return Headings(roles_in, frozenset({"text"}), named_by_user) if settings.header else None


def find_columns(table: Table, settings: DataSettings) -> Columns:
    """The position of each role that the table has. It may lack labels only if no column could be them."""
    groups = _civil_comments_columns(table) if settings.group_columns is None else _listed(table, settings, "group")
    slices = _listed(table, settings, "slice")
    # A column of scores or metadata may well be named toxicity or group.
    score = _find_column(table, table.columns, "score", _named(settings, "score"))
    free = ["" if place == score or place in slices else name for place, name in enumerate(table.columns)]
    positions = {"score": score}
    for role in [role for role in _USUAL_NAMES if role != "score"]:
        name = _named(settings, role)
        positions[role] = _find_column(table, free if name is None else table.columns, role, name)
    if score is not None and score == positions["label"]:
        raise InputError("data.score_column and data.label_column name the same column. The labels must be people's.")
    if groups and positions["label"] is None and settings.group_columns is None:
        positions["label"] = next(iter(_candidates(free, "label", "target")), None)
    roles = {role: position for role in _USUAL_NAMES if (position := positions[role]) is not None}
    if table.numbered:
        roles = _guess_columns(table, roles) | roles
    if "text" not in roles:
        raise InputError(_ask_for_the_text(table))
    columns = Columns(roles, groups, slices)
    spare = [name for position, name in enumerate(table.columns) if position not in columns.used and name]
    if _named(settings, "label") == ABSENT:
        roles.pop("label", None)
    elif "label" not in roles and spare:
        raise InputError(
            f"Cannot tell which column of {table.source} holds the label. "
            f"Set data.label_column to one of {listed(spare)}, or to {ABSENT}."
        )
    return columns


def _listed(table: Table, settings: DataSettings, role: str) -> list[int]:
    """The columns that data.group_columns or data.slice_columns names."""
    names = map(str, as_list(getattr(settings, f"{role}_columns")))
    found = (_find_column(table, table.columns, role, name, f"data.{role}_columns") for name in names)
    return [column for column in dict.fromkeys(found) if column is not None]


def _civil_comments_columns(table: Table) -> list[int]:
    """One such heading alone, such as male, may describe the author and not the text."""
    found = [place for place, name in enumerate(table.columns) if _CIVIL_COMMENTS.fullmatch(plain_name(name))]
    if len(found) < 2 and "identityannotatorcount" not in map(plain_name, table.columns):
        return []
    try:
        for row in table.rows[:SEARCHED_ROWS]:
            for column in found:
                parse_membership(row.cells[column])
    except InputError:
        return []
    return found


def _named(settings: DataSettings, role: str) -> str | None:
    name = getattr(settings, f"{role}_column", None)
    return None if name is None else str(name)


def _candidates(columns: Sequence[str], role: str, name: str | None) -> list[int]:
    for pattern in _USUAL_NAMES[role] if name is None else [re.escape(plain_name(name))]:
        if found := [place for place, column in enumerate(columns) if re.fullmatch(pattern, plain_name(column))]:
            return found
    return []


def _find_column(table: Table, among: Sequence[str], role: str, name: str | None, setting: str = "") -> int | None:
    found, setting = [] if name == ABSENT else _candidates(among, role, name), setting or f"data.{role}_column"
    if name not in {None, ABSENT} and not found:
        by_number = "\nIf the file has no header, set data.header=false." if str(name).isdigit() else ""
        raise InputError(
            f"{table.source} has no column {name!r}. Set {setting} to one of {listed(table.columns)}."
            + ("" if table.numbered else by_number)
        )
    if len(found) > 1:
        raise InputError(
            f"{table.source} has several columns that may hold the {role}: {listed(table.columns[i] for i in found)}. "
            f"Give them different names, and set {setting}."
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
