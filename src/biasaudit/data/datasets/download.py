"""Public files, fetched once into a cache and checked on every use."""

import hashlib
import http.client
import logging
import urllib.request
from collections.abc import Callable
from pathlib import Path

from biasaudit.errors import InputError, first_line
from biasaudit.files import write_atomically

log = logging.getLogger(__name__)


def sha256(content: bytes) -> str:
    """Returns the SHA-256 digest in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def git_blob_id(content: bytes) -> str:
    """Returns the id that Git gives a file with this content."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def fetch(url: str, path: Path, digest: Callable[[bytes], str], expected: str) -> None:
    """Makes sure that `path` holds the expected content."""
    if path.is_file() and digest(path.read_bytes()) == expected:
        return
    log.info("Downloading %s", url)
    remedy = "Try again, or get the files yourself and set data.path to their folder."
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url} ({first_line(error)}).\n{remedy}") from error
    if digest(content) != expected:
        raise InputError(f"The download of {url} does not match its checksum.\n{remedy}")
    write_atomically(path, content)
