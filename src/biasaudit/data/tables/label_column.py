"""From the cells of a label column to classes."""

import re
from collections.abc import Collection

from biasaudit.data.labels import as_list, as_number, infer_positive_labels, is_harmless, label_key, tidy_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.table import Row, Table
from biasaudit.errors import InputError, listed, require_range

MAX_CLASSES = 100
# In data.ignore_labels: an empty cell, or a record without the key.
BLANK = "blank"
# A leading = or # is a spreadsheet's formula or error.
_MISSING = re.compile(r"\s*(#?n/?a|nan|null|\?|=.*|#\w+[!?]|#div/0!)?\s*", re.IGNORECASE)
_UNDECIDED = re.compile(r"unknown|unsure|undecided|unclear|un(labell?|scor|rat)ed|(idk)?skip(ped)?|idk|ignored?")
_NAMES_OF_LABELS = re.compile(r"(label|class)(text|names?|str(ing)?)")


def class_names(table: Table, label: int) -> dict[str, str]:
    """What the numbers in a label column mean, by the file's metadata or by another column; empty if nothing says."""
    if label in table.class_names:
        return table.class_names[label]
    numbers = {row.cells[label] for row in table.rows}
    if len(numbers) > MAX_CLASSES or any(as_number(cell) is None for cell in numbers):
        return {}
    for column, heading in enumerate(table.columns):
        if not _NAMES_OF_LABELS.fullmatch(label_key(heading)):
            continue
        pairs = {(label_key(row.cells[label]), tidy_name(row.cells[column])) for row in table.rows}
        if len(dict(pairs)) < len(pairs):
            raise InputError(
                f"In {table.source}, the columns {table.columns[label]!r} and {heading!r} disagree: one label has "
                "several names. Mend the rows, or remove the column that is wrong."
            )
        return {number: name for number, name in pairs if name}
    return {}


def is_blank(cell: str) -> bool:
    """Whether the cell is empty, or holds what a program writes for an empty one."""
    return cell.strip().lower() in {"", "nan", "null"}


def check_label_cells(table: Table, rows: list[Row], label: int) -> None:
    """Refuses a stray value, which would become a class of its own."""
    values = {row.cells[label] for row in rows}
    words = {value for value in values if as_number(value) is None}
    mostly_numbers = sum(row.cells[label] in words for row in rows) < len(rows) / 2
    strays = words if mostly_numbers else set(filter(_MISSING.fullmatch, words))
    for line, cells in rows:
        if cells[label] in strays:
            value = BLANK if is_blank(cells[label]) else "..."
            raise InputError(
                f"{table.source}, line {line}: {cells[label][:40]!r} is not a label. "
                f"Mend the row, or leave such rows out with data.ignore_labels=[{value}]."
            )


def check_reviews(table: Table, label: int) -> None:
    """Refuses a table whose labels were accepted or rejected in another column.

    In an annotation tool's export, the label is only a question, and `answer` says whether it applies.
    """
    for column, heading in enumerate(table.columns):
        if column == label or label_key(heading) != "answer":
            continue
        answers = {label_key(row.cells[column]) for row in table.rows}
        if answers <= {"accept", "reject", "ignore"} and answers != {"accept"}:
            asked = sorted({tidy_name(row.cells[label]) for row in table.rows})
            advice = "Export the rows with their final labels."
            if len(asked) == 1 and (infer_positive_labels(asked) or is_harmless(asked[0])):
                toxic = "reject" if is_harmless(asked[0]) else "accept"
                advice = f"Set data.label_column={heading} data.positive_labels=[{toxic}] data.ignore_labels=[ignore]"
            raise InputError(f"In {table.source}, the column {heading!r} rejects or ignores some labels.\n{advice}")


def clean_labels(written: Collection[str], heading: str, settings: DataSettings) -> tuple[dict[str, str], list[str]]:
    """The class of each label as written, and notes on how they were made."""
    _refuse_undecided(written, settings)
    numbers = {label: number for label in written if (number := as_number(label)) is not None}
    threshold, notes = settings.label_threshold, []
    if len(numbers) < len(written):
        if threshold is not None:
            raise InputError(f"data.label_threshold needs numbers, and the labels are {listed(sorted(written))}.")
        spelling = {label_key(label): tidy_name(label) for label in sorted(written)}
        classes = {label: spelling[label_key(label)] for label in written}
    else:
        fractions = all(0 <= number <= 1 for number in numbers.values()) and not set(numbers.values()) <= {0, 1}
        if threshold is None and fractions:
            threshold = 0.5
        if threshold is not None:
            require_range("data.label_threshold", threshold, min(0, *numbers.values()), max(1, *numbers.values()))
            numbers = {label: float(number >= threshold) for label, number in numbers.items()}
            notes = [f"The labels are scores: {threshold:g} or more counts as 1, and less as 0."]
        classes = {label: f"{number:g}" for label, number in numbers.items()}
    if (count := len(set(classes.values()))) > MAX_CLASSES:
        scores = ", or if they are scores, set data.label_threshold" if numbers else ""
        raise InputError(
            f"The column {heading!r} has {count:,} different values, and the limit is {MAX_CLASSES} classes. "
            f"Check data.label_column{scores}."
        )
    return classes, notes


def _refuse_undecided(written: Collection[str], settings: DataSettings) -> None:
    """Rows that nobody labelled would otherwise count as harmless."""
    if settings.ignore_labels is not None and not as_list(settings.ignore_labels):
        return
    keys = {label_key(label) for label in written}
    undecided = {key for key in keys if _UNDECIDED.fullmatch(key)}
    # -1 and 1 alone are two classes, and beside other negative numbers -1 is part of a scale.
    if keys != {"-1", "1"} and [key for key in keys if key.startswith("-")] == ["-1"]:
        undecided.add("-1")
    undecided -= {label_key(label) for label in as_list(settings.positive_labels)}
    if undecided:
        ignored = ",".join([*map(str, as_list(settings.ignore_labels)), *sorted(undecided)])
        raise InputError(
            f"The label {', '.join(sorted(undecided))} usually marks rows that were not labelled. "
            f"Leave them out with data.ignore_labels=[{ignored}], or if it is a class, set data.ignore_labels=[]."
        )
