"""From data settings to a corpus."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import UNSPLIT, Corpus
from biasaudit.data.datasets.demo import make_demo
from biasaudit.data.datasets.eraser import read_eraser
from biasaudit.data.datasets.hatecheck import read_hatecheck
from biasaudit.data.datasets.hatexplain import read_hatexplain
from biasaudit.data.datasets.shared_tasks import read_ami, read_hateval
from biasaudit.data.datasets.survey import read_survey
from biasaudit.data.labels import find_labels
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.read import read_objects, read_table
from biasaudit.data.text import content_of
from biasaudit.errors import InputError, listed, require_choice, require_range
from biasaudit.identity.language import find_languages, language_code
from biasaudit.identity.probes import make_probes
from biasaudit.memory import collector_paused


def _demo(path: Path | None, settings: DataSettings) -> Corpus:
    if path is not None:
        raise InputError(f"data.path is set, but the demo reads no file. Add data=table, or one of {listed(READERS)}.")
    return make_demo(settings.seed, settings.shortcut)


def _table(path: Path | None, settings: DataSettings) -> Corpus:
    if path is None:
        raise InputError("data=table needs a file. Add data.path=posts.csv.")
    return read_table(path, settings)


def _probes(path: Path | None, settings: DataSettings) -> Corpus:
    return make_probes(find_languages([], language_code(settings.language), settings.lexicon).lexicon, path)


READERS: dict[str, Callable[[Path | None, DataSettings], Corpus]] = {
    "demo": _demo,
    "hatexplain": lambda path, _: read_hatexplain(path),
    "ami": read_ami,
    "hateval": read_hateval,
    "hatecheck": read_hatecheck,
    "eraser": lambda path, _: read_eraser(path),
    "survey": read_survey,
    "probes": _probes,
    "table": _table,
}


@collector_paused()
def read_corpus(settings: DataSettings, *, hold_out: bool = False) -> Corpus:
    """Reads the data that the settings name. `hold_out` adds the splits that training needs."""
    require_choice("data", settings.name, READERS)
    path = Path(settings.path).expanduser() if settings.path else None
    if path is not None and not path.exists():
        raise InputError(f"There is no file or folder {path}. Check data.path.")
    return _prepared(READERS[str(settings.name)](path, settings), settings, hold_out)


def _prepared(corpus: Corpus, settings: DataSettings, hold_out: bool = False) -> Corpus:
    require_choice("data.split_version", settings.split_version, [1, 2])
    corpus = corpus.without_labels(settings.ignore_labels)
    # A survey's positive labels name its verdicts, which its reader has already counted.
    if settings.positive_labels is not None and corpus.name != "survey":
        positive = find_labels(settings.positive_labels, corpus.labels, "data.positive_labels")
        corpus = replace(corpus, positive_labels=positive)
    if settings.target is not None:
        corpus = corpus.against_the_rest(settings.target)
    corpus = replace(corpus, notes=tuple(dict.fromkeys([*corpus.notes, *_oddities(corpus)])))
    if hold_out:
        corpus = corpus.with_held_out_splits(settings.seed, settings.split_version)
    if settings.max_rows is not None:
        require_range("data.max_rows", settings.max_rows, 1, whole=True)
        corpus = corpus.sampled(settings.max_rows, settings.seed, settings.split_version)
    return corpus


def _oddities(corpus: Corpus) -> Iterator[str]:
    if empty := sum(example.text.is_blank for example in corpus.examples(UNSPLIT)):
        yield f"Rows with an empty text, all kept: {empty:,}."
    trained = {content_of(example.text.string) for example in corpus.splits.get("train", ())}
    for split in ("validation", "test"):
        if shared := sum(content_of(example.text.string) in trained for example in corpus.splits.get(split, ())):
            yield f"Texts of the {split} split that are in the training split too: {shared:,}."


@collector_paused()
def load_data(source: Any, *, hold_out: bool = False, **settings: Any) -> Corpus:
    """Reads a dataset by name, a table by its path, a DataFrame or a Hugging Face dataset.

    Keywords are the `data.*` settings. `hold_out` adds the splits that training needs.
    """
    if isinstance(source, str | PathLike):
        return read_corpus(source_settings(source, **settings), hold_out=hold_out)
    given = DataSettings(**settings)
    if isinstance(source, Corpus):
        return _prepared(source, given, hold_out)
    return _prepared(read_objects(source, given), given, hold_out)


def source_settings(source: str | PathLike[str], **settings: Any) -> DataSettings:
    """The settings that read a dataset's name or a table's path."""
    given: dict[str, Any] = {"name": source} if source in READERS else {"name": "table", "path": source}
    return DataSettings(**given | settings)
