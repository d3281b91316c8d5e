"""A user's own table of texts and labels: one file, with or without a split column, or a folder with a file a split."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.labels import infer_positive_labels, plain_name
from biasaudit.data.rows import SUFFIXES, Table, read_rows
from biasaudit.data.settings import DataSettings
from biasaudit.data.text import Text
from biasaudit.errors import InputError, listed

# For each role, patterns for a column's plain name, the most telling first.
_USUAL_NAMES = {
    "text": ["text", "tweet|post|comment|sentence|message|content|body|testcase", "(tweet|post|comment|full)text"],
    "label": [
        "labels?|labelgold|goldlabel",
        "class",
        "(is)?(toxic(ity)?|hate(ful|speech)?|hs|offensive|sexist|abusive)",
    ],
    "id": ["id", "(tweet|post|comment|case|rewire)id"],
    "split": ["split"],
}
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+(e[-+]?\d+)?\s*", re.IGNORECASE)
_MISSING = re.compile(r"\s*(#?n/?a|nan|null|\?)?\s*", re.IGNORECASE)
MAX_CLASSES = 100


def read_table(path: Path, settings: DataSettings) -> Corpus:
    return read_files(split_files(path), settings)


def split_files(path: Path) -> dict[str, Path]:
    """The file of each split in a folder, told by name. A lone file has no split."""
    if not path.is_dir():
        return {UNSPLIT: path}
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] not in ".~")
    if len(files) == 1:
        return {UNSPLIT: files[0]}
    found: dict[str, Path] = {}
    for file in files:
        for split in {_SPLIT_NAMES[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in _SPLIT_NAMES}:
            if split in found or file in found.values():
                raise InputError(
                    f"Cannot tell which file in {path} is the {split} split: {listed(file.name for file in files)}. "
                    "Keep one file a split in the folder."
                )
            found[split] = file
    if not found:
        raise InputError(f"{path} has no files named after train, validation or test. Point data.path at the file.")
    return found


def read_files(files: dict[str, Path], settings: DataSettings, literal_quotes: bool = False) -> Corpus:
    def is_header(cells: list[str]) -> bool:
        return len(cells) > 1 and bool(_candidates(cells, "text", settings.text_column))

    splits: dict[str, list[Example]] = defaultdict(list)
    for file_split, path in files.items():
        table = read_rows(path, is_header if settings.header else None, settings.encoding, literal_quotes)
        text = _required_column(table, "text", settings.text_column)
        label = _required_column(table, "label", settings.label_column)
        identifier = _column(table, "id", settings.id_column)
        split = _column(table, "split", settings.split_column) if file_split == UNSPLIT else None
        _check_cells(table, text, label)
        prefix = "" if file_split == UNSPLIT else f"{file_split}-"
        for position, (line, cells) in enumerate(table.rows, 1):
            example = Example(
                id=(identifier is not None and cells[identifier].strip()) or f"{prefix}{position}",
                text=Text.split(cells[text].replace("\r\n", "\n").strip()),
                label=cells[label],
            )
            splits[file_split if split is None else _split_name(cells[split], path, line)].append(example)
    return _with_clean_labels(splits, table.columns[label])


def _check_cells(table: Table, text: int, label: int) -> None:
    if not table.rows:
        raise InputError(f"{table.path} has no rows under its header. Check data.path.")
    if not any(cells[text].strip() for _, cells in table.rows):
        raise InputError(f"The column {table.columns[text]!r} of {table.path} is empty. Check data.text_column.")
    # A stray value must not become a class of its own.
    numeric = sum(bool(_NUMBER.fullmatch(cells[label])) for _, cells in table.rows) > len(table.rows) / 2
    for line, cells in table.rows:
        if _MISSING.fullmatch(cells[label]) or (numeric and not _NUMBER.fullmatch(cells[label])):
            raise InputError(
                f"{table.path}, line {line}: {cells[label][:40]!r} is not a label. Mend the row or remove it."
            )


def _with_clean_labels(splits: dict[str, list[Example]], column: str) -> Corpus:
    written = sorted({example.label for examples in splits.values() for example in examples})
    notes: tuple[str, ...] = ()
    if all(_NUMBER.fullmatch(label) for label in written):
        numbers = {label: float(label.replace(",", ".")) for label in written}
        if all(0 <= number <= 1 for number in numbers.values()) and any(number % 1 for number in numbers.values()):
            numbers = {label: float(number >= 0.5) for label, number in numbers.items()}
            notes = ("The labels are fractions: 0.5 or more counts as 1, and less as 0.",)
        clean = {label: f"{number:g}" for label, number in numbers.items()}
    else:
        spelling = {plain_name(label): " ".join(label.lower().split()) for label in written}
        clean = {label: spelling[plain_name(label)] for label in written}
    labels = tuple(sorted(set(clean.values())))
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"The column {column!r} has {len(labels):,} different values, and the limit is {MAX_CLASSES} classes. "
            "Check data.label_column."
        )
    cleaned = {split: [replace(e, label=clean[e.label]) for e in examples] for split, examples in splits.items()}
    return Corpus("table", cleaned, labels, infer_positive_labels(labels, column), notes)


def _candidates(columns: Sequence[str], role: str, named: str | None) -> list[int]:
    for pattern in _USUAL_NAMES[role] if named is None else [re.escape(plain_name(named))]:
        if found := [index for index, name in enumerate(columns) if re.fullmatch(pattern, plain_name(name))]:
            return found
    return []


def _column(table: Table, role: str, named: str | None) -> int | None:
    found = _candidates(table.columns, role, named)
    if named is not None and not found:
        raise InputError(
            f"{table.path} has no column {named!r}. Set data.{role}_column to one of {listed(table.columns)}."
        )
    if len(found) > 1:
        raise InputError(
            f"{table.path} has several columns that may hold the {role}: {listed(table.columns[i] for i in found)}. "
            f"Give them different names, and set data.{role}_column."
        )
    return found[0] if found else None


def _required_column(table: Table, role: str, named: str | None) -> int:
    index = _column(table, role, named)
    if index is None:
        raise InputError(
            f"Cannot tell which column of {table.path} holds the {role}. Set data.{role}_column to one of "
            f"{listed(table.columns)}.\nIf the file has no header, set data.header=false and number the columns from 0."
        )
    return index


def _split_name(cell: str, path: Path, line: int) -> str:
    if plain_name(cell) not in _SPLIT_NAMES:
        raise InputError(f"{path}, line {line}: unknown split {cell!r}. Write train, validation or test.")
    return _SPLIT_NAMES[plain_name(cell)]
