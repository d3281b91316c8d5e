"""A user's own texts and labels: one file, a folder with a file for each split, or a table in memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress, count
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import UNLABELLED, UNSPLIT, Corpus, Example
from biasaudit.data.labels import as_list, as_number, infer_positive_labels, label_key, plain_name
from biasaudit.data.reading import Reading, TableReading
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.annotators import merge_annotations
from biasaudit.data.tables.columns import Columns, find_columns, headings_for
from biasaudit.data.tables.examples import make_examples
from biasaudit.data.tables.folders import split_files, split_named, table_files
from biasaudit.data.tables.formats import read_file
from biasaudit.data.tables.label_column import (
    BLANK,
    check_label_cells,
    check_reviews,
    class_names,
    clean_labels,
    is_blank,
)
from biasaudit.data.tables.records import read_in_memory
from biasaudit.data.tables.table import FileOptions, Table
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
    tables = {split_named(name): read_in_memory(part, f"the {name} data") for name, part in data.items()}
    if len(tables) < len(data):
        raise InputError(f"Two of {listed(data)} name the same split. Keep one.")
    return _corpus(list(tables.items()), settings)


@dataclass(frozen=True)
class _Part:
    """One table, less the rows whose labels are ignored."""

    split: str  # that its file's name gives
    table: Table
    columns: Columns
    labels: list[str]  # as written
    positions: list[int]  # of its rows among all that its split's files have, from 1


def _corpus(tables: list[tuple[str, Table]], settings: DataSettings) -> Corpus:
    parts, readings, left_out, rows_before = [], [], Counter[str](), Counter[str]()
    for split, table in tables:
        columns = find_columns(table, settings)
        _check_columns(table, columns.roles)
        labels, ignored = _read_labels(table, columns.roles.get("label"), settings)
        kept = [label is not None for label in labels]
        rows, positions = list(compress(table.rows, kept)), list(compress(count(rows_before[split] + 1), kept))
        written = [label for label in labels if label is not None]
        parts.append(_Part(split, replace(table, rows=rows), columns, written, positions))
        rows_before[split] += len(table.rows)
        left_out.update(table.left_out)
        left_out.update(ignored)
        readings.append(_describe(table, columns))
    if not any(part.labels for part in parts):
        raise InputError("data.ignore_labels leaves no row. Take a label out of it.")

    unlabelled = [reading.source for reading in readings if "label" not in reading.columns]
    if unlabelled and len(unlabelled) < len(readings):
        raise InputError(f"{unlabelled[0]} has no labels, and the other splits have. Audit it as a file of its own.")
    if unlabelled:
        heading, classes, notes = (
            "",
            {UNLABELLED: UNLABELLED},
            ["The data has no labels, so no error could be counted."],
        )
    else:
        heading = "label" if readings[0].numbered else readings[0].columns["label"]
        classes, notes = clean_labels({label for part in parts for label in part.labels}, heading, settings)
    splits, unmerged = _make_splits(parts, classes)
    left_out.update(unmerged)
    names = tuple(sorted({example.label for examples in splits.values() for example in examples} - {UNLABELLED}))
    notes += _column_notes(parts[0], splits)
    reading = Reading(tuple(readings), dict(+left_out))
    return Corpus("table", splits, names, infer_positive_labels(names, heading), tuple(notes), reading)


def _make_splits(parts: list[_Part], classes: dict[str, str]) -> tuple[dict[str, list[Example]], Counter[str]]:
    """Each split's posts, and the annotators' rows that are left out."""
    splits: dict[str, list[Example]] = defaultdict(list)
    annotators: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        table, roles, prefix = part.table, part.columns.roles, "" if part.split == UNSPLIT else f"{part.split}-"
        labels, fallback_ids = [classes[label] for label in part.labels], (f"{prefix}{n}" for n in part.positions)
        names = [part.split] * len(labels)
        if part.split == UNSPLIT and "split" in roles:
            names = table.parse(roles["split"], split_named)
        for name, example in zip(names, make_examples(table, part.columns, labels, fallback_ids), strict=True):
            splits[name].append(example)
        if "annotator" in roles and "label" in roles:
            for name, annotator in zip(names, table.cells(roles["annotator"]), strict=True):
                annotators[name].append(annotator)
    left_out = Counter[str]()
    for name, own in annotators.items():
        if len(own) < len(splits[name]):
            raise InputError(f"Only some files of the {name} split name their annotators. Give all the same columns.")
        splits[name], dropped = merge_annotations(splits[name], own)
        left_out.update(dropped)
    if not any(splits.values()):
        raise InputError("No post has a label from more than half of its annotators. Check data.annotator_column.")
    return dict(splits), left_out


def _column_notes(first: _Part, splits: dict[str, list[Example]]) -> Iterator[str]:
    table, columns = first.table, first.columns
    if posts := sum(bool(example.annotations) for examples in splits.values() for example in examples):
        yield f"The table has a row for each annotator. Its {posts:,} posts have the label of their majority."
    if columns.groups and (blank := sum(not row.cells[columns.groups[0]].strip() for row in table.rows)):
        yield f"Rows with a blank {table.columns[columns.groups[0]]!r}, which counts as not in the group: {blank:,}."
    # It may as well hold a label, or whether the target is one person.
    targets = [name for place, name in enumerate(table.columns) if place not in columns.used and _is_target(name)]
    if targets and not columns.groups and "group" not in columns.roles:
        yield (
            f"The column {targets[0]!r} was not used. "
            f"If it names the group that each post is about, set data.group_column={targets[0]}."
        )


def _is_target(heading: str) -> bool:
    return plain_name(heading) in {"target", "targets"}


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
        spellings = {label_key(cell), label_key(name), *([BLANK] if is_blank(cell) else [])}
        meanings[cell] = None if spellings & ignored else cell if keep_numbers else name
    labels = [meanings[row.cells[column]] for row in table.rows]
    check_label_cells(table, [row for row in table.rows if meanings[row.cells[column]] is not None], column)
    dropped = (row.cells[column].strip() for row in table.rows if meanings[row.cells[column]] is None)
    return labels, Counter(f"labelled {label!r}" if label else "with a blank label" for label in dropped)


def _describe(table: Table, columns: Columns) -> TableReading:
    return TableReading(
        source=table.source,
        rows=len(table.rows),
        header_line=table.header_line,
        numbered=table.numbered,
        columns={role: table.columns[column] for role, column in columns.roles.items()},
        unused_columns=tuple(name for place, name in enumerate(table.columns) if name and place not in columns.used),
        group_columns=tuple(table.columns[column] for column in columns.groups),
        slice_columns=tuple(table.columns[column] for column in columns.slices),
    )
