"""Keeping the rows that a model has seen out of its audit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint
from biasaudit.data.text import content_hash
from biasaudit.errors import InputError
from biasaudit.models.training_rows import TrainingRows, contents_by_split

_SEEN = "The model was trained on these rows, so the figures flatter it."


def hold_out_seen_rows(corpus: Corpus, split: str, training: TrainingRows | None) -> Corpus:
    """Leaves the model's training rows out of `split`, whatever file they come in, and says so."""
    if corpus.trained_on is None and training is not None:
        if "train" in corpus.splits and fingerprint(corpus.examples(UNSPLIT)) == training.data_hash:
            corpus = replace(corpus, trained_on=corpus.splits["train"])
        elif contents := training.contents or _split_again(corpus, training):
            return _without_seen_rows(corpus, split, contents)
    if corpus.trained_on is not None and split in {"train", UNSPLIT}:
        return replace(corpus, unfit=_SEEN)
    return corpus


def _split_again(corpus: Corpus, training: TrainingRows) -> dict[str, list[int]] | None:
    """Without the texts' hashes, the very file that the model was trained on can still be recognised."""
    with suppress(InputError):  # It has splits, but none for training.
        as_trained = corpus.with_held_out_splits(training.seed, training.split_version)
        if fingerprint(as_trained.examples(UNSPLIT)) == training.data_hash:
            return contents_by_split(as_trained)
    return None


def _without_seen_rows(corpus: Corpus, split: str, contents: Mapping[str, list[int]]) -> Corpus:
    learnt, chose_epoch = set(contents["train"]), set(contents["validation"])
    hashes = {own.text.string: content_hash(own.text.string) for own in corpus.examples(UNSPLIT)}
    if learnt <= set(hashes.values()):
        corpus = replace(
            corpus, trained_on=[own for own in corpus.examples(UNSPLIT) if hashes[own.text.string] in learnt]
        )
    audited = {hashes[own.text.string] for own in corpus.examples(split)}
    # Unlabelled rows are there to be scored, not to judge the model by.
    if not corpus.labels or not audited & (learnt | chose_epoch):
        return corpus
    if split == "train" or audited <= learnt:
        return replace(corpus, unfit=_SEEN) if audited & learnt else corpus
    # The validation rows chose the checkpoint, so they are judged only when asked for, or when there are no others.
    seen = learnt if split == "validation" or audited <= learnt | chose_epoch else learnt | chose_epoch
    splits = {
        name: [own for own in examples if split not in {name, UNSPLIT} or hashes[own.text.string] not in seen]
        for name, examples in corpus.splits.items()
    }
    dropped = len(corpus.examples(UNSPLIT)) - sum(map(len, splits.values()))
    note = f"The model met {dropped:,} of these rows in training, so only the others are audited."
    reading = corpus.reading.leaving_out("that the model met in training", dropped)
    return replace(corpus, splits=splits, reading=reading, notes=(*corpus.notes, *[note] * bool(dropped)))
