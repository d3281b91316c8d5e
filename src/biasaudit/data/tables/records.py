"""Formats that name their own columns: JSON, Parquet, and tables in memory."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from biasaudit.data.tables.table import Row, SharedCells, Table
from biasaudit.errors import InputError, first_line, listed
from biasaudit.files import parse_json, parse_json_lines, read_bytes

# Numbers stay as written, so that long ids keep their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_RECORDS_AT_ONCE = 2**14
_ONE_RECORD = '{"text": ..., "label": ...}'


def read_json(source: str, text: str, suffix: str) -> Table:
    """Reads a list of records, a record a line, or an object that holds the records or the columns."""
    if not text or text.isspace():
        raise InputError(f"{source} is empty. Check the path.")
    has_several_objects = re.search(r"}\s*\n\s*{", text)
    if not re.match(r"\s*\[", text) and (suffix != ".json" or has_several_objects):
        return _from_records(source, parse_json_lines(text, source, _DECODER))
    content = parse_json(text, source, _DECODER)
    return _from_records(source, enumerate(content if isinstance(content, list) else _unwrap(source, content), 1))


def read_parquet(path: Path) -> Table:
    """Reads a Parquet file, with any class names in its metadata."""
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(pyarrow.BufferReader(read_bytes(path)))
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet ({first_line(error)}). Save it again.") from error
    # Hugging Face stores classes as numbers, and their names here.
    metadata = parse_json((table.schema.metadata or {}).get(b"huggingface", "{}"), f"The metadata of {path}")
    features = metadata.get("info", {}).get("features") or {}
    names = {key: kind["names"] for key, kind in features.items() if isinstance(kind, dict) and "names" in kind}
    records = (record for batch in table.to_batches(_RECORDS_AT_ONCE) for record in batch.to_pylist())
    return _from_records(str(path), enumerate(records, 1), names)


def read_in_memory(data: Any, source: str) -> Table:
    """Reads a DataFrame, a Hugging Face dataset or a list of dicts."""
    if hasattr(data, "to_dict") and hasattr(data, "notna"):
        return _from_records(source, enumerate(data.astype(object).where(data.notna(), None).to_dict("records"), 1))
    if not isinstance(data, Iterable):
        raise InputError(f"Cannot read a {type(data).__name__}. Give a path, a DataFrame or a Hugging Face dataset.")
    features = getattr(data, "features", None) or {}
    names = {key: kind.names for key, kind in features.items() if hasattr(kind, "names")}
    return _from_records(source, enumerate(data, 1), names)


def cell_text(value: object) -> str:
    """Writes a value as a CSV file would hold it, and a list or an object as JSON."""
    if type(value) in {int, float}:
        return str(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | tuple | dict) else str(value)
    # JSON can hold half of a surrogate pair, where a post was cut inside an emoji; no tokenizer accepts one.
    return text.encode(errors="replace").decode()


def _unwrap(source: str, content: Any) -> list[Any]:
    """The records in a JSON file's one object."""
    if not isinstance(content, dict):
        return [content]
    lists = [key for key, value in content.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) > 1:
        raise InputError(f"{source} holds several lists of records: {listed(lists)}. Save each as a file of its own.")
    if lists and not isinstance(content.get("text"), str):
        return list(content[lists[0]])
    columns = [dict(enumerate(value)) if isinstance(value, list) else value for value in content.values()]
    if not columns or not all(isinstance(column, dict) for column in columns):
        return [content]
    # As pandas writes by default: each column, by row number.
    if any(column.keys() != columns[0].keys() for column in columns) or not all(str(k).isdigit() for k in columns[0]):
        raise InputError(f"{source} holds neither records nor numbered columns. Save a list of {_ONE_RECORD}.")
    return [{name: column[row] for name, column in zip(content, columns, strict=True)} for row in columns[0]]


def _from_records(
    source: str, numbered: Iterable[tuple[int, Any]], class_names: Mapping[str, list[str]] | None = None
) -> Table:
    places, nested, all_rows, shared = dict[Any, int](), set[int](), [], SharedCells()
    for number, record in numbered:
        if not isinstance(record, dict | Mapping):
            raise InputError(f"{source}, record {number}: expected an object such as {_ONE_RECORD}.")
        if not record.keys() <= places.keys():
            places = {key: place for place, key in enumerate({**places, **record})}
        cells = [record.get(key, "") for key in places]
        for place, value in enumerate(cells):
            if type(value) is not str or not value.isascii():
                cells[place] = cell_text(value)
                nested.update([place] if _is_nested(value) else ())
        all_rows.append(Row(number, shared(cells)))
    keys = list(places)
    for row in all_rows:  # A later record may have brought further keys.
        row.cells.extend([""] * (len(keys) - len(row.cells)))
    rows = [row for row in all_rows if not row.is_empty]
    return Table(
        source,
        [str(key) for key in keys],
        rows,
        left_out={"empty": len(all_rows) - len(rows)},
        nested_columns=frozenset(nested),
        class_names={
            keys.index(key): {str(number): str(name) for number, name in enumerate(names)}
            for key, names in (class_names or {}).items()
            if key in keys
        },
    )


def _is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | dict | bytes) or getattr(value, "ndim", 0) > 0
