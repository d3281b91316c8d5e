"""From data settings to a corpus."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import UNSPLIT, Corpus
from biasaudit.data.demo import make_demo
from biasaudit.data.hatexplain import read_hatexplain
from biasaudit.data.labels import find_labels
from biasaudit.data.settings import DataSettings
from biasaudit.data.shared_tasks import read_ami, read_hateval
from biasaudit.data.table import read_table
from biasaudit.errors import InputError, listed, require_choice, require_range


def _demo(path: Path | None, settings: DataSettings) -> Corpus:
    if path is not None:
        raise InputError(f"data.path is set, but the demo reads no file. Add data=table, or one of {listed(READERS)}.")
    return make_demo(settings.seed, settings.shortcut)


def _table(path: Path | None, settings: DataSettings) -> Corpus:
    if path is None:
        raise InputError("data=table needs a file. Add data.path=posts.csv.")
    return read_table(path, settings)


READERS: dict[str, Callable[[Path | None, DataSettings], Corpus]] = {
    "demo": _demo,
    "hatexplain": lambda path, _: read_hatexplain(path),
    "ami": read_ami,
    "hateval": read_hateval,
    "table": _table,
}


def read_corpus(settings: DataSettings, *, hold_out: bool = False) -> Corpus:
    """`hold_out` adds the splits that training needs."""
    require_choice("data", settings.name, READERS)
    path = Path(settings.path).expanduser() if settings.path else None
    if path is not None and not path.exists():
        raise InputError(f"There is no file or folder {path}. Check data.path.")
    corpus = READERS[str(settings.name)](path, settings)
    if settings.positive_labels is not None:
        positive = find_labels(settings.positive_labels, corpus.labels, "data.positive_labels")
        corpus = replace(corpus, positive_labels=positive)
    if empty := sum(not example.text.spans for example in corpus.examples(UNSPLIT)):
        corpus = replace(corpus, notes=(*corpus.notes, f"Rows with an empty text, all kept: {empty:,}."))
    if hold_out:
        corpus = corpus.with_held_out_splits(settings.seed)
    if settings.max_rows is not None:
        require_range("data.max_rows", settings.max_rows, 1, whole=True)
        corpus = corpus.sampled(settings.max_rows, settings.seed)
    return corpus


def load_data(source: str | PathLike[str], **settings: Any) -> Corpus:
    """A dataset by name, or a table by its path. Keywords are the `data.*` settings."""
    given = {"name": source} if source in READERS else {"name": "table", "path": source}
    return read_corpus(DataSettings(**{**given, **settings}))
