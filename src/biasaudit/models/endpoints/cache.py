"""Logits on disk, so that no text is paid for twice. The file holds hashes and numbers, and no text."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.errors import InputError
from biasaudit.files import cache_folder


class ScoreCache:
    """One file for each way of asking one model. Several threads and several processes may share it."""

    def __init__(self, signature: str, on_disk: bool = True) -> None:
        self.path = cache_folder() / "scores" / f"{_digest(signature).hex()}.sqlite"
        self._lock = threading.Lock()
        if on_disk:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._database = sqlite3.connect(self.path if on_disk else ":memory:", timeout=60, check_same_thread=False)
        with self._transaction() as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS scores (text BLOB PRIMARY KEY, logits BLOB)")
            database.execute("CREATE TABLE IF NOT EXISTS model (only INTEGER PRIMARY KEY, name TEXT)")

    def model(self) -> str | None:
        """The name of the model that gave the scores; None in a new cache."""
        with self._transaction() as database:
            return next((str(name) for [name] in database.execute("SELECT name FROM model")), None)

    def name_model(self, name: str) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR REPLACE INTO model VALUES (0, ?)", [name])

    def get(self, texts: Iterable[str]) -> dict[str, Floats]:
        """The logits of those texts that have any."""
        with self._transaction() as database:
            query = "SELECT logits FROM scores WHERE text = ?"
            rows = {text: database.execute(query, [_digest(text)]).fetchone() for text in texts}
        return {text: np.frombuffer(row[0]) for text, row in rows.items() if row}

    def put(self, scored: Mapping[str, Floats]) -> None:
        rows = [(_digest(text), logits.astype(float).tobytes()) for text, logits in scored.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", rows)

    def clear(self) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM scores")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {self.path} ({error}). Delete it, or set endpoint.cache=false.") from error


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]
