"""A user's own texts and labels: one file, a folder with a file for each split, or a table in memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import UNLABELLED, UNSPLIT, Corpus, Example
from biasaudit.data.labels import as_list, as_number, infer_positive_labels, label_key
from biasaudit.data.reading import Reading, TableReading
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.cells import parse_groups, parse_rationale
from biasaudit.data.tables.columns import find_columns, headings_for
from biasaudit.data.tables.folders import split_files, split_named, table_files
from biasaudit.data.tables.formats import read_file
from biasaudit.data.tables.label_column import check_label_cells, check_reviews, class_names, clean_labels
from biasaudit.data.tables.records import read_in_memory
from biasaudit.data.tables.table import FileOptions, Table
from biasaudit.data.text import Text, check_length
from biasaudit.errors import InputError, listed

# What a list of tokens, an object or bytes look like once Python has written them into a CSV file.
_PYTHON_VALUE = re.compile(r"""(\[['"].*['"]\]|\{['"].*\}|b'.*'|b".*"|\[\])""", re.DOTALL)


def read_table(path: Path, settings: DataSettings) -> Corpus:
    """Reads a file, or a folder with a file for each split."""
    files = split_files(path)
    corpus = read_files(files, settings)
    used = {file for shards in files.values() for file in shards}
    unread = tuple(file.name for file in table_files(path) if file not in used) if path.is_dir() else ()
    return replace(corpus, reading=replace(corpus.reading, unread_files=unread))


def read_files(files: dict[str, list[Path]], settings: DataSettings, literal_quotes: bool = False) -> Corpus:
    """Reads the files of each split."""
    options = FileOptions(headings_for(settings), settings.encoding, settings.sheet, literal_quotes)
    return _corpus([(split, read_file(path, options)) for split, paths in files.items() for path in paths], settings)


def read_objects(data: Any, settings: DataSettings) -> Corpus:
    """Reads a DataFrame, a Hugging Face dataset or a list of dicts; or a mapping from splits to those."""
    if not isinstance(data, Mapping):
        return _corpus([(UNSPLIT, read_in_memory(data, "the data"))], settings)
    tables = {split_named(name, "The data"): read_in_memory(part, f"the {name} data") for name, part in data.items()}
    if len(tables) < len(data):
        raise InputError(f"Two of {listed(data)} name the same split. Keep one.")
    return _corpus(list(tables.items()), settings)


def _corpus(tables: list[tuple[str, Table]], settings: DataSettings) -> Corpus:
    splits: dict[str, list[Example]] = defaultdict(list)
    readings, left_out, rows_before = [], Counter[str](), Counter[str]()
    for file_split, table in tables:
        columns = find_columns(table, settings)
        _check_columns(table, columns)
        labels, ignored = _read_labels(table, columns.get("label"), settings)
        prefix = "" if file_split == UNSPLIT else f"{file_split}-"
        for position, (row, label) in enumerate(zip(table.rows, labels, strict=True), rows_before[file_split] + 1):
            if label is None:
                continue
            cells = {role: _named_class(table, column, row.cells[column]) for role, column in columns.items()}
            where = f"{table.source}, line {row.line}"
            split = split_named(cells["split"], where) if file_split == UNSPLIT and "split" in cells else file_split
            splits[split].append(_example(cells, label, f"{prefix}{position}", where))
        rows_before[file_split] += len(table.rows)
        left_out.update(table.left_out)
        left_out.update(ignored)
        readings.append(_describe(table, columns))
    if not splits:
        raise InputError("data.ignore_labels leaves no row. Take a label out of it.")

    corpus = Corpus("table", dict(splits), labels=(), reading=Reading(tuple(readings), dict(+left_out)))
    unlabelled = [reading.source for reading in readings if "label" not in reading.columns]
    if len(unlabelled) == len(readings):
        return replace(corpus, notes=("The data has no labels, so no error could be counted.",))
    if unlabelled:
        raise InputError(f"{unlabelled[0]} has no labels, and the other splits have. Audit it as a file of its own.")
    return _with_classes(corpus, "label" if readings[0].numbered else readings[0].columns["label"], settings)


def _check_columns(table: Table, columns: dict[str, int]) -> None:
    if not table.rows:
        raise InputError(f"{table.source} has no rows under its header. Check data.path.")
    texts = [text for row in table.rows if (text := row.cells[columns["text"]].strip())]
    if not texts:
        name = table.columns[columns["text"]]
        raise InputError(f"The column {name!r} of {table.source} is empty. Check data.text_column.")
    nested = table.nested_columns | ({columns["text"]} if all(map(_PYTHON_VALUE.fullmatch, texts)) else set())
    for role in ("text", "label"):
        if role in columns and columns[role] in nested:
            raise InputError(
                f"The column {table.columns[columns[role]]!r} of {table.source} holds lists, objects or bytes. "
                f"Save each row's {role} as one plain value."
            )


def _read_labels(table: Table, column: int | None, settings: DataSettings) -> tuple[list[str | None], Counter[str]]:
    """Each row's label, or None if it is to be left out; and how many are, by reason."""
    if column is None:
        return [UNLABELLED] * len(table.rows), Counter()
    check_reviews(table, column)
    names = class_names(table, column)
    ignored = {label_key(label) for label in as_list(settings.ignore_labels)}
    # A user who names the toxic labels by number goes on seeing numbers.
    keep_numbers = any(as_number(label) is not None for label in as_list(settings.positive_labels))
    meanings: dict[str, str | None] = {}
    for cell in {row.cells[column] for row in table.rows}:
        name = names.get(label_key(cell), cell)
        meanings[cell] = None if {label_key(cell), label_key(name)} & ignored else cell if keep_numbers else name
    labels = [meanings[row.cells[column]] for row in table.rows]
    check_label_cells(table, [row for row in table.rows if meanings[row.cells[column]] is not None], column)
    dropped = (row.cells[column].strip() for row in table.rows if meanings[row.cells[column]] is None)
    return labels, Counter(f"labelled {label!r}" for label in dropped)


def _named_class(table: Table, column: int, cell: str) -> str:
    return table.class_names[column].get(cell, cell) if column in table.class_names else cell


def _example(cells: dict[str, str], label: str, fallback_id: str, where: str) -> Example:
    string = cells["text"].replace("\r\n", "\n")
    check_length(string, where)
    return Example(
        id=cells.get("id", "").strip() or fallback_id,
        text=Text.split(string.strip()),
        label=label,
        groups=parse_groups(cells["group"]) if "group" in cells else (),
        rationales=parse_rationale(cells["rationale"], string, where) if "rationale" in cells else (),
        function=cells.get("function", "").strip().lower(),
        template=cells.get("template", "").strip(),
    )


def _describe(table: Table, columns: dict[str, int]) -> TableReading:
    return TableReading(
        source=table.source,
        rows=len(table.rows),
        header_line=table.header_line,
        numbered=table.numbered,
        columns={role: table.columns[column] for role, column in columns.items()},
        unused_columns=tuple(
            name for place, name in enumerate(table.columns) if name and place not in columns.values()
        ),
    )


def _with_classes(corpus: Corpus, heading: str, settings: DataSettings) -> Corpus:
    classes, notes = clean_labels({example.label for example in corpus.examples(UNSPLIT)}, heading, settings)
    labels = tuple(sorted(set(classes.values())))
    splits = {
        split: [replace(example, label=classes[example.label]) for example in examples]
        for split, examples in corpus.splits.items()
    }
    positive = infer_positive_labels(labels, heading)
    return replace(corpus, splits=splits, labels=labels, positive_labels=positive, notes=tuple(notes))
