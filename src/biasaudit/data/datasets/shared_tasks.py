"""The thesis's two datasets, which their owners give out on request: AMI 2018 and HatEval 2019."""

from dataclasses import replace
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.folders import split_files
from biasaudit.data.tables.read import read_files
from biasaudit.data.text import Text
from biasaudit.errors import InputError, require_choice
from biasaudit.files import read_text

_AMI_FILES = {"train": ["en_training.tsv"], "test": ["en_testing_labeled.tsv"]}
_HATEVAL_FILES = {
    split: [f"hateval2019_en_{part}.csv", f"{part}_en.tsv"]
    for split, part in [("train", "train"), ("validation", "dev"), ("test", "test")]
}
_HATEVAL_LABELS = {"0": "not hate", "1": "hate"}


def read_ami(path: Path | None, settings: DataSettings) -> Corpus:
    """Reads the user's own copy of AMI 2018."""
    if path is None:
        raise InputError(
            "AMI 2018 is given out on request by its organisers: https://amievalita2018.wordpress.com/data/\n"
            "Then set data.path to the folder with en_training.tsv and en_testing_labeled.tsv."
        )
    corpus = _read(path, _AMI_FILES, replace(settings, label_column=settings.label_column or "misogynous"))
    corpus = _named("ami", corpus, {"0": "not misogynous", "1": "misogynous"})
    # A tenth of the training file is the thesis's 400 validation posts.
    return corpus.with_held_out_splits(settings.seed, settings.split_version) if "train" in corpus.splits else corpus


def read_hateval(path: Path | None, settings: DataSettings) -> Corpus:
    """Reads the user's own copy of HatEval 2019."""
    if path is None:
        raise InputError(
            "HatEval 2019 is given out on request by its organisers: http://hatespeech.di.unito.it/hateval.html\n"
            "Then set data.path to the folder with hateval2019_en_train.csv or train_en.tsv and the other splits."
        )
    if (path / "train_text.txt").is_file():
        parts = [("train", "train"), ("validation", "val"), ("test", "test")]
        splits = {split: _read_tweeteval(path, part, settings.encoding) for split, part in parts}
        corpus = Corpus("hateval", splits, labels=())
    else:
        corpus = _read(path, _HATEVAL_FILES, replace(settings, label_column=settings.label_column or "HS"))
    return _named("hateval", corpus, _HATEVAL_LABELS)


def _read(path: Path, usual: dict[str, list[str]], settings: DataSettings) -> Corpus:
    # The usual names come first because the folders also hold other languages and unlabelled copies.
    files = {split: [path / name] for split, names in usual.items() for name in names if (path / name).is_file()}
    files = files or split_files(path)
    return read_files(files, settings, literal_quotes=all(shards[0].suffix == ".tsv" for shards in files.values()))


def _read_tweeteval(folder: Path, part: str, encoding: str) -> list[Example]:
    """TweetEval's copy of HatEval: a post a line, with its label on the same line of another file."""
    texts = read_text(folder / f"{part}_text.txt", encoding).removesuffix("\n").split("\n")
    labels = read_text(folder / f"{part}_labels.txt", encoding).split()
    if len(labels) > len(texts) or any(text.strip() for text in texts[len(labels) :]):
        raise InputError(f"{folder} has {len(texts):,} {part} posts but {len(labels):,} labels. Get the files again.")
    return [
        Example(f"{part}-{line}", Text.split(text.strip()), label)
        for line, (text, label) in enumerate(zip(texts, labels, strict=False), 1)
    ]


def _named(name: str, corpus: Corpus, names: dict[str, str]) -> Corpus:
    for label in {example.label for example in corpus.examples(UNSPLIT)}:
        require_choice(f"{name} label", label, names)
    splits = {split: [replace(e, label=names[e.label]) for e in rows] for split, rows in corpus.splits.items()}
    return Corpus(name, splits, tuple(names.values()), (names["1"],), reading=corpus.reading)
