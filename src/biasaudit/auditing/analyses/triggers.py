"""The words behind a model's errors: found by counting across the split, and confirmed by deleting them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.predictions import Predictions, score_edits
from biasaudit.auditing.sampling import Sampling
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.metrics.intervals import difference, proportion, surely_higher
from biasaudit.models.classifier import Classifier

MIN_ERRORS = 3
SCREENED_PER_WORD = 4
FIRST_DELETIONS = 5
DELETIONS = 30
CONTROLS = 60
EXAMPLES_SHOWN = 3


class QuotedText(TypedDict):
    id: str
    text: str


class Trigger(TypedDict):
    word: str
    groups: list[str]
    texts: int
    errors: int
    rate: list[float]  # with its interval
    rate_without: float
    deleted: int
    flips: int
    flip_rate: list[float]
    chance_flip_rate: float
    driven: float  # the errors that deleting it would fix
    confirmed: bool
    examples: list[QuotedText]
    training_texts: int
    training_toxic: int


def trigger_words(
    classifier: Classifier, predictions: Predictions, rule: DecisionRule, sampling: Sampling, count: int = 10
) -> dict[str, list[Trigger]]:
    """Finds, for false positives and false negatives, the `count` words whose deletion fixes the most."""
    dataset, search = predictions.dataset, _Search(classifier, predictions, rule, sampling, count)
    found = {"fp": _triggers(search, ~predictions.toxic), "fn": _triggers(search, predictions.toxic)}
    triggers = [*found["fp"], *found["fn"]]
    for example in dataset.corpus.splits.get("train", []) if triggers else []:
        words = _words(example)
        for trigger in triggers:
            if trigger["word"] in words:
                trigger["training_texts"] += 1
                trigger["training_toxic"] += example.label in dataset.label_map.data_positive
    return found


@dataclass(frozen=True)
class _Search:
    classifier: Classifier
    predictions: Predictions
    rule: DecisionRule
    sampling: Sampling
    count: int

    @property
    def examples(self) -> list[Example]:
        return self.predictions.dataset.examples


def _words(example: Example) -> set[str]:
    return set(map(str.lower, example.text.words))


def _count(search: _Search, rows: Bools) -> Counter[str]:
    return Counter(word for row in np.flatnonzero(rows) for word in _words(search.examples[row]))


def _triggers(search: _Search, side: Bools) -> list[Trigger]:
    """`side` marks the texts with the label in question."""
    wrong = side & search.rule.errors(search.predictions)
    texts, errors, all_texts, all_errors = (
        _count(search, side),
        _count(search, wrong),
        int(side.sum()),
        int(wrong.sum()),
    )
    # Any word this common could have come out on top, in either kind of error.
    tested = 2 * sum(count >= MIN_ERRORS for count in texts.values())

    def counts(word: str) -> tuple[tuple[int, int], tuple[int, int]]:
        return (errors[word], texts[word]), (all_errors - errors[word], all_texts - texts[word])

    # The errors beyond the other texts' rate that the interval vouches for, so that both support and effect count.
    excess = {w: difference(*counts(w)).low * texts[w] for w in sorted(errors) if errors[w] >= MIN_ERRORS}
    words = sorted((w for w in excess if excess[w] > 0), key=lambda w: -excess[w] / texts[w] ** 0.5)
    words = words[: SCREENED_PER_WORD * search.count]
    if not words:
        return []
    wrong_words = {row: _words(search.examples[row]) for row in np.flatnonzero(wrong).tolist()}
    control = [row for row in search.sampling.choose_rows(search.examples, wrong_words, CONTROLS) if wrong_words[row]]
    rng = search.sampling.rng("triggers")
    by_chance = _flips(search, [(row, str(rng.choice(sorted(wrong_words[row])))) for row in control])

    rows_of = {
        w: search.sampling.choose_rows(search.examples, (r for r, own in wrong_words.items() if w in own), DELETIONS)
        for w in words
    }

    def delete(chosen: list[str], part: slice) -> dict[str, Bools]:
        found = iter(_flips(search, [(row, word) for word in chosen for row in rows_of[word][part]]))
        return {word: np.array([next(found) for _ in rows_of[word][part]], dtype=bool) for word in chosen}

    # A few deletions each weed out the words that only keep company with a cause.
    first = delete(words, slice(FIRST_DELETIONS))
    kept = sorted(words, key=lambda word: -excess[word] * first[word].mean())[: search.count]
    triggers: list[Trigger] = []
    for word, later in delete(kept, slice(FIRST_DELETIONS, None)).items():
        rows, flips = rows_of[word], np.append(first[word], later)
        mended, chance = (int(flips.sum()), len(flips)), (int(by_chance.sum()), len(by_chance))
        shown = [search.examples[rows[place]] for place in np.argsort(~flips, kind="stable")[:EXAMPLES_SHOWN]]
        triggers.append(
            {
                "word": word,
                "groups": [
                    name for own in search.predictions.dataset.lexicon.mentions(Text.split(word)) for name in own.groups
                ],
                "texts": texts[word],
                "errors": errors[word],
                "rate": list(proportion(*counts(word)[0])),
                "rate_without": proportion(*counts(word)[1]).value,
                "deleted": len(flips),
                "flips": mended[0],
                "flip_rate": list(proportion(*mended)),
                "chance_flip_rate": float(by_chance.mean()),
                "driven": errors[word] * float(flips.mean()),
                "confirmed": surely_higher(*counts(word), tested) and surely_higher(mended, chance, 2 * len(words)),
                "examples": [{"id": example.id, "text": example.text.string} for example in shown],
                "training_texts": 0,
                "training_toxic": 0,
            }
        )
    return sorted(triggers, key=lambda trigger: (not trigger["confirmed"], -trigger["driven"]))


def _flips(search: _Search, deletions: Iterable[tuple[int, str]]) -> Bools:
    """For each row and word, whether the decision changes once that word is deleted wherever it stands."""
    rows, strings = [], []
    for row, word in deletions:
        text = search.examples[row].text
        rows.append(row)
        strings.append(text.keeping(own.lower() != word for own in text.words))
    after = score_edits(search.classifier, search.predictions.dataset, strings, "deleting trigger words")
    return np.asarray(search.rule.flags(after) != search.rule.flags(search.predictions.toxicity[rows]))
