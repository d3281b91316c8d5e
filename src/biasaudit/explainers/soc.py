"""Sampling and occlusion (Jin et al. 2020), with its hierarchy of phrases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar

import numpy as np

from biasaudit.data.text import Span, Text
from biasaudit.errors import require_choice, require_range
from biasaudit.explainers.base import MAX_WORDS, Attribution, Task
from biasaudit.explainers.language_model import DEFAULT_LANGUAGE_MODEL, load_language_model
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision, allow
from biasaudit.progress import track

# Contexts held in memory together.
CONTEXTS_AT_ONCE = 4096


@dataclass
class _Tree:
    """One text's hierarchy as it grows. Phrases are half-open ranges of words."""

    task: Task
    levels: dict[Span, int]
    tops: list[Span]
    scores: dict[Span, float] = field(default_factory=dict)

    def joins(self) -> list[Span]:
        return [(left[0], right[1]) for left, right in pairwise(self.tops)]

    def merge(self) -> None:
        pairs = zip(self.joins(), pairwise(self.tops), strict=True)
        gaps = [abs(self.scores[joint] - self.scores[left] - self.scores[right]) for joint, (left, right) in pairs]
        place = int(np.argmax(gaps))
        joint, parts = self.joins()[place], self.tops[place : place + 2]
        self.levels[joint] = 1 + max(self.levels[part] for part in parts)
        self.tops[place : place + 2] = [joint]


@dataclass(frozen=True)
class SamplingAndOcclusion:
    """A phrase's score is the mean fall in the target's log-odds when it is padded out, over `samples` contexts.

    A context redraws `radius` words on each side from a masked language model; radius 0 is plain occlusion.
    The `hierarchy` merges, again and again, the neighbours whose joint score differs most from their sum.
    """

    radius: int = 5
    samples: int = 5
    hierarchy: bool = True
    language_model: str = DEFAULT_LANGUAGE_MODEL
    quantity: ClassVar[str] = "log_odds"
    max_words: ClassVar[int] = MAX_WORDS

    def __post_init__(self) -> None:
        require_range("soc radius", self.radius, 0, 50, whole=True)
        require_range("soc samples", self.samples, 1, 1000, whole=True)
        require_choice("soc hierarchy", self.hierarchy, [True, False])

    def check(self, classifier: Classifier) -> None:
        if self.radius:
            load_language_model(self.language_model, classifier.device)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        words = [[(index, index + 1) for index in range(task.size)] for task in tasks]
        trees = [_Tree(task, dict.fromkeys(spans, 0), list(spans)) for task, spans in zip(tasks, words, strict=True)]
        self._score(classifier, [(tree, span) for tree in trees for span in tree.tops])
        # All texts take each step together, so that their phrases share batches.
        for _ in track(range(max(task.size for task in tasks) - 1 if self.hierarchy else 0), "merge"):
            growing = [tree for tree in trees if len(tree.tops) > 1]
            self._score(
                classifier, [(tree, span) for tree in growing for span in tree.joins() if span not in tree.scores]
            )
            for tree in growing:
                tree.merge()
        return [
            Attribution(
                np.array([tree.scores[span] for span in spans]),
                {
                    "hierarchy": [
                        {"start": start, "end": end, "level": level, "score": tree.scores[start, end]}
                        for (start, end), level in tree.levels.items()
                    ]
                },
            )
            for tree, spans in zip(trees, words, strict=True)
        ]

    def _score(self, classifier: Classifier, phrases: list[tuple[_Tree, Span]]) -> None:
        step = max(1, CONTEXTS_AT_ONCE // self.samples)
        for first in track(range(0, len(phrases), step), "pool"):
            pool = phrases[first : first + step]
            # A GPU's bfloat16 rounding depends on the batch, and one changed draw would change a text's whole tree.
            reduced = self.radius > 0 and classifier.device.type == "cpu" and pool[0][0].task.reduced_precision
            precision = allow(Precision.INT8, reduced)
            contexts = self._contexts(classifier, pool, precision)
            texts = [text for drawn in contexts for text in drawn]
            spans = [span for (_, span), drawn in zip(pool, contexts, strict=True) for _ in drawn]
            whole = classifier.grouped_logits(
                [[text.string for text in drawn] for drawn in contexts], precision=precision
            )
            hidden = np.split(classifier.occluded_logits(texts, spans, precision=precision), len(pool))
            for (tree, span), with_it, without in zip(pool, whole, hidden, strict=True):
                target = tree.task.target
                tree.scores[span] = float(
                    np.mean(target.measure(with_it, "log_odds") - target.measure(without, "log_odds"))
                )

    def _contexts(
        self, classifier: Classifier, phrases: list[tuple[_Tree, Span]], precision: Precision
    ) -> list[list[Text]]:
        if not self.radius:
            return [[tree.task.text] for tree, _ in phrases]
        requests = [(tree.task.text, span, tree.task.rng(span)) for tree, span in phrases]
        model = load_language_model(self.language_model, classifier.device)
        return [
            [
                text.replacing({(index, index + 1): word for index, word in words.items()}, split=False)
                for words in drawn
            ]
            for (text, _, _), drawn in zip(
                requests, model.redraw(requests, self.radius, self.samples, precision), strict=True
            )
        ]
