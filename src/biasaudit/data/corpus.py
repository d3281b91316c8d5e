"""Labelled examples, and the splits they fall in."""

import hashlib
import heapq
import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from biasaudit.data.labels import REST, as_list, as_number, label_key, plain_name
from biasaudit.data.reading import Reading
from biasaudit.data.text import Text, content_of, stable_hash
from biasaudit.errors import InputError, listed

SPLITS = ("train", "validation", "test")
UNSPLIT = "all"
UNLABELLED = ""
HELD_OUT_SHARE = 0.1
_HASHED_AT_ONCE = 1000
_BEYOND_MAX_ROWS = "beyond data.max_rows"


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    text: Text
    label: str
    groups: tuple[str, ...] = ()
    rationales: tuple[tuple[bool, ...], ...] = ()  # a mask over the words for each annotator who gave one
    votes: tuple[int, ...] = ()  # in a survey, each word's toxic verdicts less its harmless ones
    function: str = ""  # its functional test, as in HateCheck
    template: str = ""  # that it was made from
    frame: str = ""  # how the template's slot was filled, where that can differ
    slices: tuple[tuple[str, str], ...] = ()  # columns of metadata, such as a country, each with its value
    annotations: tuple[str, ...] = ()  # each annotator's label, where the table has a row for each
    score: float = math.nan  # the toxicity that the table stores for it


@dataclass(frozen=True)
class Corpus:
    """`splits` has keys from SPLITS, or the one key UNSPLIT. No `positive_labels` means that they are unknown.

    Unlabelled data has no `labels`.
    """

    name: str
    splits: dict[str, list[Example]]
    labels: tuple[str, ...]
    positive_labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)
    controls: Sequence[Example] = ()  # for probes: the same templates, filled with words for no identity
    trained_on: Sequence[Example] | None = None  # the rows that the audited model saw, where they are known
    unfit: str = ""  # why these rows cannot show whether the model may ship, if they cannot

    @property
    def is_probes(self) -> bool:
        return self.name == "probes"

    @property
    def score_column(self) -> str | None:
        """The heading of the stored scores, if any were read."""
        return next((table.columns["score"] for table in self.reading.tables if "score" in table.columns), None)

    def first_split(self, *preferred: str) -> str:
        return next((split for split in preferred if split in self.splits), UNSPLIT)

    def examples(self, split: str) -> list[Example]:
        if split == UNSPLIT:
            return [example for examples in self.splits.values() for example in examples]
        if split not in self.splits:
            raise InputError(f"The data has no split {split!r}. Set audit.split to one of {listed(self.splits)}.")
        return self.splits[split]

    def training_examples(self) -> Sequence[Example]:
        """The rows that the model saw; if those are unknown, the training split, unless it is only a sample."""
        if self.trained_on is not None:
            return self.trained_on
        return () if _BEYOND_MAX_ROWS in self.reading.left_out else self.splits.get("train", ())

    def sampled(self, rows: int, seed: int, split_version: int = 2) -> "Corpus":
        """Keeps at most `rows` of each split, in their order."""
        splits = {split: _sample(examples, rows, seed, split_version) for split, examples in self.splits.items()}
        dropped = sum(len(self.splits[split]) - len(kept) for split, kept in splits.items())
        return replace(self, splits=splits, reading=self.reading.leaving_out(_BEYOND_MAX_ROWS, dropped))

    def without_labels(self, unwanted: object) -> "Corpus":
        """Leaves out the rows with those labels, and counts them."""
        keys, reading = {label_key(label) for label in as_list(unwanted)}, self.reading
        labels = tuple(label for label in self.labels if label_key(label) not in keys)
        if labels == self.labels:
            return self
        for label, count in label_counts(self.examples(UNSPLIT)).items():
            reading = reading.leaving_out(f"labelled {label!r}", 0 if label in labels else count)
        splits = {split: [e for e in examples if e.label in labels] for split, examples in self.splits.items()}
        positive = tuple(label for label in self.positive_labels if label in labels)
        return replace(self, splits=splits, labels=labels, positive_labels=positive, reading=reading)

    def with_held_out_splits(self, seed: int, split_version: int = 2) -> "Corpus":
        """Takes a missing validation split from the training rows; a corpus with no splits gets a test split too."""
        splits, notes = dict(self.splits), self.notes
        missing = ["test", "validation"] if UNSPLIT in splits else [] if "validation" in splits else ["validation"]
        if UNSPLIT in splits:
            splits["train"] = splits.pop(UNSPLIT)
        if "train" not in splits:
            raise InputError(f"The data has no training split, only {listed(splits)}. Point data.path at one.")
        wanted = {
            label: max(1, round(HELD_OUT_SHARE * count)) for label, count in label_counts(splits["train"]).items()
        }
        for split in missing:
            splits["train"], splits[split] = _hold_out(splits["train"], wanted, seed, split_version)
            notes += (f"The data has no {split} split: {len(splits[split]):,} training rows were held out as one.",)
        return replace(self, splits={split: splits[split] for split in SPLITS if split in splits}, notes=notes)

    def against_the_rest(self, target: str) -> "Corpus":
        """Two classes: the toxic posts aimed at the group `target`, and all others."""
        groups = sorted({group for example in self.examples(UNSPLIT) for group in example.groups})
        name = next((group for group in groups if plain_name(group) == plain_name(target)), None)
        if name is None:
            raise InputError(
                f"No post is about {target!r}. Set data.target to one of {listed(groups) or 'its groups'}."
            )
        self.require_positive_labels()

        def relabelled(example: Example) -> Example:
            aimed = name in example.groups and example.label in self.positive_labels
            return replace(example, label=name) if aimed else replace(example, label=REST, rationales=())

        splits = {split: list(map(relabelled, examples)) for split, examples in self.splits.items()}
        return replace(self, splits=splits, labels=(REST, name), positive_labels=(name,))

    def require_positive_labels(self) -> None:
        if not self.positive_labels:
            may_be_scores = len(self.labels) > 3 and all(as_number(label) is not None for label in self.labels)
            raise InputError(
                f"Cannot tell which of the data's labels are toxic: {listed(self.labels)}. "
                "Name them in data.positive_labels=[...]"
                + (", or if they are scores, set data.label_threshold." if may_be_scores else ".")
            )

    def check_trainable(self) -> None:
        if not self.labels:
            raise InputError("The data has no labels, and training needs them. Check data.label_column.")
        if len(self.labels) < 2:
            raise InputError(f"The data has one class only, {self.labels[0]!r}. Training needs two: add the other.")
        if absent := set(self.labels) - set(label_counts(self.splits["train"])):
            raise InputError(
                f"No training row is left with the label {listed(sorted(absent))}. "
                "Mend the label if it is a typing error, add rows, or raise data.max_rows."
            )
        if not self.splits["validation"]:
            raise InputError("The data is too small to hold out a validation split. Add rows.")
        if set(self.positive_labels) == set(self.labels):
            raise InputError("Every label is positive. Leave the harmless ones out of data.positive_labels.")
        self.require_positive_labels()


def label_counts(examples: Sequence[Example]) -> Counter[str]:
    """Counts the examples with each label."""
    return Counter(example.label for example in examples)


def fingerprint(examples: Sequence[Example]) -> str:
    """Hashes the examples' ids, texts and labels, in order."""
    # This is the hash of one JSON list of all rows, which is written in parts to save memory.
    digest = hashlib.sha256(b"[")
    for start in range(0, len(examples), _HASHED_AT_ONCE):
        rows = [(own.id, own.text.string, own.label) for own in examples[start : start + _HASHED_AT_ONCE]]
        digest.update(f"{', ' if start else ''}{json.dumps(rows)[1:-1]}".encode())
    digest.update(b"]")
    return digest.hexdigest()


def _sample(examples: list[Example], count: int, seed: int, split_version: int) -> list[Example]:
    """A row's rank comes from its id, so that the file's order does not matter."""
    uses, copies = Counter(example.id for example in examples), Counter[tuple[str, str]]()

    def rank(row: int) -> int:
        row_id, string = examples[row].id, examples[row].text.string
        if uses[row_id] == 1 or split_version == 1:
            return stable_hash("sample", seed, row_id)
        # A spreadsheet rounds long ids to one number. Ranked alike, the file's first rows would be taken.
        copies[row_id, string] += 1
        return stable_hash("sample", seed, row_id, string, copies[row_id, string])

    return [examples[row] for row in sorted(heapq.nsmallest(count, range(len(examples)), key=rank))]


def _hold_out(
    examples: list[Example], wanted: dict[str, int], seed: int, split_version: int
) -> tuple[list[Example], list[Example]]:
    """Stratified by label. Copies of a text stay on one side, and the file's order does not matter."""
    strings = sorted({example.text.string for example in examples})
    first_copies: dict[str, str] = {}
    original = {s: s if split_version == 1 else first_copies.setdefault(content_of(s), s) for s in strings}
    held: set[str] = set()
    for label, count in wanted.items():
        copies = Counter(original[example.text.string] for example in examples if example.label == label)
        rows_held = 0
        for string in sorted(copies, key=lambda string: stable_hash("hold out", seed, string)):
            if rows_held >= count:
                break
            held.add(string)
            rows_held += 1 if split_version == 1 else copies[string]
    kept = [example for example in examples if original[example.text.string] not in held]
    return kept, [example for example in examples if original[example.text.string] in held]
