"""A user's own table of texts and labels: one file, with or without a split column, or a folder with a file a split."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import UNLABELLED, UNSPLIT, Corpus, Example
from biasaudit.data.labels import infer_positive_labels, plain_name, tidy_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.cells import parse_groups, parse_rationale
from biasaudit.data.tables.columns import candidates, find_columns, named, starts_with_data
from biasaudit.data.tables.formats import SUFFIXES, Dialect, Table, read_rows, rows_in_memory
from biasaudit.data.text import Text, check_length
from biasaudit.errors import InputError, listed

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


def read_in_memory(source: Any, settings: DataSettings) -> Corpus:
    """A DataFrame, a Hugging Face dataset or a list of dicts; or a mapping from splits to those."""
    if not isinstance(source, Mapping):
        return _corpus({UNSPLIT: rows_in_memory(source, "the data")}, settings)
    tables = {_split_name(name, "The data"): rows_in_memory(part, f"the {name} data") for name, part in source.items()}
    if len(tables) < len(source):
        raise InputError(f"Two of {listed(source)} name the same split. Keep one.")
    return _corpus(tables, settings)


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
    dialect = Dialect(settings.encoding, literal_quotes)
    return _corpus({split: _read_file(path, settings, dialect) for split, path in files.items()}, settings)


def _read_file(path: Path, settings: DataSettings, dialect: Dialect) -> Table:
    def is_header(cells: list[str]) -> bool:
        return bool(candidates(cells, "text", named(settings, "text")))

    by_number = any((named(settings, role) or "").isdigit() for role in ("text", "label"))
    if not settings.header:
        return read_rows(path, None, dialect)
    if by_number or named(settings, "text") is None:
        # Looked at first, because a post in a file with no header may read "text", or "0".
        with suppress(InputError):
            table = read_rows(path, None, dialect)
            if table.numbered and starts_with_data(table) and (by_number or not is_header(table.rows[0][1])):
                return table
    table = read_rows(path, is_header, dialect)
    if candidates(table.columns, "rationale", named(settings, "rationale")):
        # Offsets count a text's leading spaces, unless the header shows that every cell has one.
        with suppress(InputError):
            spaced = read_rows(path, is_header, replace(dialect, keep_spaces=True))
            return table if spaced.spaced_header else spaced
    return table


def _corpus(tables: dict[str, Table], settings: DataSettings) -> Corpus:
    splits: dict[str, list[Example]] = defaultdict(list)
    headings = {}
    for file_split, table in tables.items():
        columns = find_columns(table, settings)
        _check_cells(table, columns["text"], columns.get("label"))
        if "label" in columns:
            headings[file_split] = "label" if table.numbered else table.columns[columns["label"]]
        prefix = "" if file_split == UNSPLIT else f"{file_split}-"
        for position, (line, cells) in enumerate(table.rows, 1):
            row, where = {role: cells[index] for role, index in columns.items()}, f"{table.source}, line {line}"
            split = _split_name(row["split"], where) if file_split == UNSPLIT and "split" in row else file_split
            splits[split].append(_example(row, f"{prefix}{position}", where))
    if not headings:
        return Corpus("table", dict(splits), (), (), ("The data has no labels, so no error could be counted.",))
    if unlabelled := [table.source for split, table in tables.items() if split not in headings]:
        raise InputError(f"{unlabelled[0]} has no labels, and the other splits have. Audit it as a file of its own.")
    return _with_clean_labels(splits, next(iter(headings.values())))


def _example(row: dict[str, str], fallback_id: str, where: str) -> Example:
    string = row["text"].replace("\r\n", "\n")
    check_length(string, where)
    return Example(
        id=row.get("id", "").strip() or fallback_id,
        text=Text.split(string.strip()),
        label=row.get("label", UNLABELLED),
        groups=parse_groups(row["group"]) if "group" in row else (),
        rationales=parse_rationale(row["rationale"], string, where) if "rationale" in row else (),
        function=row.get("function", "").strip().lower(),
    )


def _check_cells(table: Table, text: int, label: int | None) -> None:
    if not table.rows:
        raise InputError(f"{table.source} has no rows under its header. Check data.path.")
    if not any(cells[text].strip() for _, cells in table.rows):
        raise InputError(f"The column {table.columns[text]!r} of {table.source} is empty. Check data.text_column.")
    if label is None:
        return
    # A stray value must not become a class of its own.
    numeric = sum(bool(_NUMBER.fullmatch(cells[label])) for _, cells in table.rows) > len(table.rows) / 2
    for line, cells in table.rows:
        if _MISSING.fullmatch(cells[label]) or (numeric and not _NUMBER.fullmatch(cells[label])):
            raise InputError(
                f"{table.source}, line {line}: {cells[label][:40]!r} is not a label. Mend the row or remove it."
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
        spelling = {plain_name(label): tidy_name(label) for label in written}
        clean = {label: spelling[plain_name(label)] for label in written}
    labels = tuple(sorted(set(clean.values())))
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"The column {column!r} has {len(labels):,} different values, and the limit is {MAX_CLASSES} classes. "
            "Check data.label_column."
        )
    cleaned = {split: [replace(e, label=clean[e.label]) for e in examples] for split, examples in splits.items()}
    return Corpus("table", cleaned, labels, infer_positive_labels(labels, column), notes)


def _split_name(cell: str, where: str) -> str:
    if plain_name(cell) not in _SPLIT_NAMES:
        raise InputError(f"{where}: unknown split {cell!r}. Write train, validation or test.")
    return _SPLIT_NAMES[plain_name(cell)]
