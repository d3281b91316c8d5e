"""KernelSHAP (Lundberg and Lee 2017), with words as players."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import ClassVar

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Text
from biasaudit.errors import require_range
from biasaudit.explainers.base import (
    MAX_SAMPLES,
    MAX_WORDS,
    MIN_SAMPLES_PER_WORD,
    Attribution,
    Task,
    check_background,
    sampling_precision,
)
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision


@dataclass(frozen=True)
class _Design:
    subsets: Bools  # [subsets, words]
    weights: Floats
    fillers: list[list[int]]  # for each subset, the background texts that it is scored with
    exact: bool


@dataclass(frozen=True)
class KernelShap:
    """Shapley values of the target's probability; they sum to p(text) − p(empty).

    `samples` is the number of variants scored, and the values are exact once it covers them all. With `background`
    texts, an absent word is not deleted but replaced by the word in its place in one of them.
    """

    samples: int = 256
    background: Sequence[str] = ()
    quantity: ClassVar[str] = "probability"
    max_words: ClassVar[int] = MAX_WORDS

    def __post_init__(self) -> None:
        require_range("kernel_shap samples", self.samples, 2, MAX_SAMPLES, whole=True)
        check_background(self.background)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        background = [Text.split(text).words for text in self.background or [""]]
        designs = [self._design(task, len(background)) for task in tasks]
        # Reduced precision only where sampling error already dwarfs it.
        rough = [Precision.FLOAT32 if design.exact else sampling_precision(tasks, self.samples) for design in designs]
        logits: dict[int, Floats] = {}
        for precision in set(rough):
            rows = [row for row in range(len(tasks)) if rough[row] == precision]
            scored = self._score(classifier, [(tasks[row].text, designs[row]) for row in rows], background, precision)
            logits.update(zip(rows, scored, strict=True))
        ends = classifier.grouped_logits(
            [[t.text.string, *(t.text.filling([False] * t.size, words) for words in background)] for t in tasks]
        )

        results = []
        for row, (task, design) in enumerate(zip(tasks, designs, strict=True)):
            full, *empties = task.target.measure(ends[row]).tolist()
            empty, values = float(np.mean(empties)), task.target.measure(logits[row])
            means = values.reshape(len(design.subsets), -1).mean(1) if len(values) else values
            details = {"base_value": empty, "value": full, "samples": len(values), "exact": design.exact}
            results.append(
                Attribution(fit_shapley(design.subsets, design.weights, means - empty, full - empty), details)
            )
        return results

    def _score(
        self,
        classifier: Classifier,
        work: list[tuple[Text, _Design]],
        background: list[list[str]],
        precision: Precision,
    ) -> list[Floats]:
        if not self.background:
            return classifier.variant_logits(
                [text for text, _ in work], [d.subsets for _, d in work], precision=precision
            )
        variants = [
            [
                text.filling(subset, background[filler])
                for subset, fillers in zip(design.subsets.tolist(), design.fillers, strict=True)
                for filler in fillers
            ]
            for text, design in work
        ]
        return classifier.grouped_logits(variants, precision=precision)

    def _design(self, task: Task, backgrounds: int) -> _Design:
        rng, budget = task.rng(), max(self.samples, MIN_SAMPLES_PER_WORD * task.size)
        subsets, weights = draw_subsets(task.size, budget, rng)
        # Subsets come first; what is left of the budget buys more background texts for each. A pair shares its own.
        each = min(backgrounds, budget // max(1, len(subsets)))
        fillers = rng.random((len(subsets) // 2, backgrounds)).argsort(1)[:, :each].tolist()
        return _Design(subsets, weights, fillers * 2, exact=len(subsets) == 2**task.size - 2 and each == backgrounds)


def draw_subsets(players: int, budget: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """Draws distinct proper subsets [subsets, players], in complementary pairs, with their regression weights.

    Each subset size gets pairs in proportion to its Shapley kernel mass, or all of them if it has fewer.
    """
    sizes = np.arange(1, players // 2 + 1)
    halved = np.where(2 * sizes == players, 0.5, 1)
    mass = halved / (sizes * (players - sizes))
    available = np.array([min(comb(players, size), 2**62) for size in sizes.tolist()]) * halved
    expected, complete = available.copy(), np.zeros(len(sizes), dtype=bool)
    while not complete.all():
        left = budget // 2 - available[complete].sum()
        expected[~complete] = left * mass[~complete] / mass[~complete].sum()
        if not (overfull := expected > available).any():
            break
        complete |= overfull
        expected[complete] = available[complete]
    # Systematic rounding: each count is right on average, and their total is the budget.
    counts = np.diff(np.floor(np.cumsum([rng.uniform(1e-6, 1 - 1e-6), *expected]))).astype(int)
    halves = [_draw_size(players, size, count, rng) for size, count in zip(sizes.tolist(), counts, strict=True)]
    subsets = np.concatenate([np.empty((0, players), dtype=bool), *halves])
    weights = np.repeat(mass / np.where(expected >= 1, counts, expected), counts)
    return np.concatenate([subsets, ~subsets]), np.concatenate([weights, weights])


def _draw_size(players: int, size: int, count: int, rng: np.random.Generator) -> Bools:
    # Halves pair with each other, so take only those without the last player.
    pool = players - (2 * size == players)
    if comb(pool, size) <= 4 * count:
        members = rng.permutation(list(combinations(range(pool), size)))[:count].tolist()
    else:
        drawn: dict[tuple[int, ...], None] = {}
        while len(drawn) < count:
            fresh = np.sort(rng.random((count - len(drawn), pool)).argsort(1)[:, :size])
            drawn.update(dict.fromkeys(map(tuple, fresh.tolist())))
        members = list(drawn)
    subsets = np.zeros((count, players), dtype=bool)
    np.put_along_axis(subsets, np.array(members, dtype=int).reshape(count, size), True, axis=1)
    return subsets


def fit_shapley(subsets: Bools, weights: Floats, gains: Floats, total: float) -> Floats:
    """Fits `gains` on membership by weighted least squares, constrained to sum to `total`."""
    shares = subsets.mean(1)
    roots = np.sqrt(weights)
    # Centred rows cannot see a shift of all scores, so the least-norm solution sums to 0.
    centred = (subsets - shares[:, None]) * roots[:, None]
    deviations = np.linalg.lstsq(centred, (gains - shares * total) * roots, rcond=1e-10)[0]
    return np.asarray(deviations + total / subsets.shape[1])
