"""Minimal contrastive editing (Ross et al. 2021): the smallest edits that change the classifier's decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Text
from biasaudit.errors import require_range
from biasaudit.explainers.base import MAX_WORDS, Attribution, Task
from biasaudit.explainers.editor import DEFAULT_EDITOR, Blanked, load_editor
from biasaudit.explainers.edits import choose_blanks, differences, edit_distance
from biasaudit.explainers.gradient_x_input import gradient_norms
from biasaudit.explainers.language_model import DEFAULT_LANGUAGE_MODEL, load_language_model
from biasaudit.explainers.occlusion import Occlusion
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import is_flagged
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.progress import track

MAX_MASKED_SHARE = 0.55


@dataclass
class _Search:
    """One text's search. `decided` is whether the classifier chose the target on the original."""

    task: Task
    is_toxicity: bool
    decided: bool = False
    tried: dict[Text, float] = field(default_factory=dict)  # each candidate's probability of the other decision
    flips: dict[str, Text] = field(default_factory=dict)

    def judge(self, logits: Floats) -> tuple[Floats, Bools]:
        target = self.task.target
        probabilities = target.measure(logits)
        if self.is_toxicity or target.sigmoid:
            return probabilities, is_flagged(probabilities, self.task.threshold)
        return probabilities, np.isin(logits.argmax(1), target.outputs)

    def record(self, candidates: list[Text], logits: Floats) -> bool:
        """Whether any of them flips the decision."""
        flipped = False
        for text, probability, decision in zip(candidates, *self.judge(logits), strict=True):
            if text.spans and text.words != self.task.text.words:
                self.tried[text] = float(1 - probability if self.decided else probability)
                if decision != self.decided:
                    self.flips[text.string], flipped = text, True
        return flipped


@dataclass(frozen=True)
class Mice:
    """A word's score is the share of the returned edits that change it; the edits are in the details.

    Each round bisects, `levels` times, the share of words that the `editor` rewrites, with `samples` fillings a
    probe. A text with no flip yet goes into the next round with its `beam` most promising candidates.
    """

    editor: str = DEFAULT_EDITOR
    language_model: str = DEFAULT_LANGUAGE_MODEL
    edits: int = 10
    samples: int = 15
    levels: int = 4
    beam: int = 3
    rounds: int = 3
    quantity: ClassVar[str] = "share of edits"
    max_words: ClassVar[int] = MAX_WORDS
    signed: ClassVar[bool] = False
    statistics: ClassVar[dict[str, str]] = {"flip_rate": "flipped", "minimality": "minimality", "fluency": "fluency"}

    def __post_init__(self) -> None:
        for name, most in [("edits", 1000), ("samples", 1000), ("levels", 10), ("beam", 100), ("rounds", 20)]:
            require_range(f"mice {name}", getattr(self, name), 1, most, whole=True)

    def check(self, classifier: Classifier) -> None:
        load_editor(self.editor, classifier.device)
        load_language_model(self.language_model, classifier.device)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        head = classifier.head
        searches = [_Search(task, bool(head.positive_labels) and task.target == head.toxicity) for task in tasks]
        for search, logits in zip(searches, classifier.logits([task.text.string for task in tasks]), strict=True):
            search.decided = bool(search.judge(logits[None])[1][0])
        starts = [(search, search.task.text) for search in searches]
        for round_number in range(self.rounds):
            self._bisect(classifier, starts, round_number)
            starts = [
                (search, text)
                for search in searches
                if not search.flips
                for text in sorted(search.tried, key=search.tried.__getitem__, reverse=True)[: self.beam]
            ]
            if not starts:
                break
        return self._report(classifier, searches)

    def _bisect(self, classifier: Classifier, starts: list[tuple[_Search, Text]], round_number: int) -> None:
        """All texts take each level together. A flip moves the masked share down, and a miss moves it up."""
        editor = load_editor(self.editor, classifier.device)
        importance = word_importance(classifier, [replace(search.task, text=text) for search, text in starts])
        shares = np.full(len(starts), MAX_MASKED_SHARE / 2)
        for level in track(range(self.levels), "level"):
            requests = [
                (
                    Blanked(text, choose_blanks(weights, share), not search.decided if search.is_toxicity else None),
                    search.task.rng(round_number, level, text.string),
                )
                for (search, text), weights, share in zip(starts, importance, shares, strict=True)
            ]
            filled = editor.infill(requests, self.samples)
            logits = classifier.grouped_logits([[text.string for text in texts] for texts in filled])
            flipped = [
                search.record(texts, own) for (search, _), texts, own in zip(starts, filled, logits, strict=True)
            ]
            shares += np.where(flipped, -1, 1) * MAX_MASKED_SHARE / 2 ** (level + 2)

    def _report(self, classifier: Classifier, searches: list[_Search]) -> list[Attribution]:
        ranked = [self._ranked(search) for search in searches]
        texts = [text for search, best in zip(searches, ranked, strict=True) for text in (search.task.text, *best)]
        losses = iter(load_language_model(self.language_model, classifier.device).losses(texts).tolist())
        results = []
        for search, best in zip(searches, ranked, strict=True):
            words, original_loss = search.task.text.words, next(losses)
            edits: list[dict[str, Any]] = []
            changed = np.zeros(len(words))
            for text, minimality in best.items():
                fluency, contrast = next(losses) / (original_loss or np.nan), search.tried[text]
                edits.append(
                    {
                        "text": text.string,
                        "changes": differences(words, text.words),
                        "probability": 1 - contrast if search.decided else contrast,
                        "minimality": minimality,
                        "fluency": fluency if np.isfinite(fluency) else None,
                    }
                )
                for change in edits[-1]["changes"]:
                    changed[change["start"] : change["end"]] += 1 / len(best)
            first = {key: edits[0][key] if edits else None for key in ("minimality", "fluency")}
            results.append(Attribution(changed.clip(max=1), {"flipped": bool(edits), **first, "edits": edits}))
        return results

    def _ranked(self, search: _Search) -> dict[Text, float]:
        """The best flips with their minimality: the most minimal first, and among equals the most decisive."""
        words = search.task.text.words
        minimality = {text: edit_distance(words, text.words) / len(words) for text in search.flips.values()}
        best = sorted(minimality, key=lambda text: (minimality[text], -search.tried[text]))[: self.edits]
        return {text: minimality[text] for text in best}


def word_importance(classifier: Classifier, tasks: Sequence[Task]) -> list[Floats]:
    """What decides which words are blanked: gradient norms, or occlusion where there is no gradient."""
    if isinstance(classifier, TransformerClassifier):
        return gradient_norms(classifier, tasks)
    return [np.abs(result.scores) for result in Occlusion()(classifier, tasks)]
