"""Deleting a word from texts, beside deleting another word of the same texts."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.predictions import score_edits
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.sides import Side
from biasaudit.data.text import stable_hash
from biasaudit.metrics.contrasts import paired_effect
from biasaudit.models.classifier import Classifier

Words = tuple[str, ...]


class OutOfDeletionsError(Exception):
    """More deletions were needed than were allowed."""


class Deletions:
    """Scores each deletion once. A word is deleted wherever it stands, and a phrase's words each by itself."""

    def __init__(self, classifier: Classifier, side: Side, sampling: Sampling, most: float = math.inf) -> None:
        self.classifier, self.side, self.sampling, self.most = classifier, side, sampling, most
        self._toxicity: dict[tuple[int, str], float] = {}

    def prepare(self, wanted: Iterable[tuple[Words, Sequence[int]]]) -> None:
        """Scores many deletions together, so that they share batches."""
        self._score([(row, word) for words, rows in wanted for word in words for row in rows])

    def flips(self, words: Words, rows: Sequence[int]) -> Bools:
        """Whether each text's decision changes, whichever of the words is deleted."""
        return np.asarray(np.all([self._changes(rows, [(row, word) for row in rows]) for word in words], 0))

    def control_flips(self, words: Words, rows: Sequence[int]) -> Bools:
        """Whether each text's decision changes when a random other word is deleted."""
        return self._changes(rows, self._controls(words, rows))

    def chance(self, words: Words, rows: Sequence[int]) -> float:
        """The p-value that deleting each of the words does more against the error than deleting another word."""
        side, control, chances = self.side, self._score(self._controls(words, rows)), []
        for word in words:
            without = self._score([(row, word) for row in rows])
            fewer_errors = 1.0 * side.errs_on(control) - side.errs_on(without)
            chances.append(paired_effect(side.lean_of(control) - side.lean_of(without), fewer_errors).chance)
        return max(chances)

    def _controls(self, words: Words, rows: Sequence[int]) -> list[tuple[int, str]]:
        """Each text ranks its words once, so that different candidates mostly share a control."""
        controls = []
        for row in rows:
            text = self.side.predictions.dataset.examples[row].text
            others = {word.lower() for word in text.words} - set(words)
            ranked = [(stable_hash(self.sampling.seed, text.string, word), word) for word in others]
            controls.append((row, min(ranked)[1] if ranked else ""))
        return controls

    def _changes(self, rows: Sequence[int], deletions: list[tuple[int, str]]) -> Bools:
        rule, before = self.side.rule, self.side.predictions.toxicity[list(rows)]
        return np.asarray(rule.flags(self._score(deletions)) != rule.flags(before))

    def _score(self, deletions: list[tuple[int, str]]) -> Floats:
        dataset = self.side.predictions.dataset
        if new := [deletion for deletion in dict.fromkeys(deletions) if deletion not in self._toxicity]:
            if len(self._toxicity) + len(new) > self.most:
                raise OutOfDeletionsError
            texts = [(dataset.examples[row].text, word) for row, word in new]
            strings = [text.keeping(own.lower() != word for own in text.words) for text, word in texts]
            scores = score_edits(self.classifier, dataset, strings, "deleting trigger words")
            # A deletion that is refused is no evidence that the word matters.
            scores = np.where(np.isnan(scores), self.side.predictions.toxicity[[row for row, _ in new]], scores)
            self._toxicity |= zip(new, scores.tolist(), strict=True)
        return np.array([self._toxicity[deletion] for deletion in deletions])
