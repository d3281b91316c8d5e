"""Reading and writing files."""

import json
import os
from pathlib import Path
from typing import Any

import webencodings

from biasaudit.errors import InputError


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """A file's text. A byte-order mark overrules `encoding`."""
    try:
        return str(webencodings.decode(path.read_bytes(), encoding, errors="strict")[0])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {path} as {encoding}. Save it as UTF-8, or name its encoding, as in data.encoding=cp1252."
        ) from error


def parse_json(text: str, where: object, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise InputError(f"{where} is not valid JSON ({error}). Mend it or get the file again.") from error


def read_json_lines(path: Path) -> list[tuple[int, Any]]:
    return parse_json_lines(read_text(path), path)


def parse_json_lines(text: str, path: Path, **options: Any) -> list[tuple[int, Any]]:
    """Each record with its line."""
    lines = enumerate(text.split("\n"), 1)
    return [(number, parse_json(line, f"{path}, line {number},", **options)) for number, line in lines if line.strip()]


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
