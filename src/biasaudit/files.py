"""Reading and writing files."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import webencodings

from biasaudit.errors import InputError, first_line

_LFS_POINTER = b"version https://git-lfs"
_CHARACTERS_AT_ONCE = 2**20


def cache_folder() -> Path:
    """Returns the folder that keeps downloaded datasets, and the scores of endpoints."""
    return Path(os.environ.get("BIASAUDIT_CACHE") or platformdirs.user_cache_path("biasaudit"))


def refuse_lfs_pointer(path: Path) -> None:
    """A clone made without Git LFS has a few lines of text in place of each large file."""
    if path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself. Run git lfs pull in its repository.")


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    try:
        refuse_lfs_pointer(path)
        return gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path} ({first_line(error)}). Get the file again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text. `encoding` is the setting data.encoding, where that applies; a byte-order mark overrules it."""
    content, name = read_bytes(path), encoding or "utf-8"
    try:
        return str(webencodings.decode(content, webencodings.Encoding(name, codecs.lookup(name)), errors="strict")[0])
    except LookupError as error:
        raise InputError(f"Unknown data.encoding {name!r}. Give one of Python's codecs, such as cp1252.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        setting = ", or if all of it has another encoding, name that, as in data.encoding=cp1252" if encoding else ""
        raise InputError(f"{path}, line {line} is not {name}. Save the file as UTF-8{setting}.") from error


def lines_of(text: str) -> Iterator[str]:
    """Yields each line with its ending. It goes by parts, since StringIO takes four bytes for every character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHARACTERS_AT_ONCE) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end


def parse_json(text: str, where: object, decoder: json.JSONDecoder | None = None) -> Any:
    """Parses JSON, with an error that says where it is broken."""
    try:
        return decoder.decode(text) if decoder else json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{where} is not valid JSON ({error}). Mend it or get the file again.") from error


def read_json_lines(path: Path) -> list[tuple[int, Any]]:
    """Reads each record of a JSON Lines file, with its line number."""
    return list(parse_json_lines(read_text(path), path))


def parse_json_lines(text: str, path: Path | str, decoder: json.JSONDecoder | None = None) -> Iterator[tuple[int, Any]]:
    """Yields each record with its line."""
    for number, line in enumerate(lines_of(text), 1):
        if not line.isspace():
            yield number, parse_json(line, f"{path}, line {number},", decoder)


def plain_value(value: Any) -> Any:
    """Stands in for what JSON cannot hold: settings and a user's own explainer may have arrays, paths or objects."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_plain_values(value: Any) -> Any:
    """The value as it would come back from a JSON file."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=plain_value))


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
