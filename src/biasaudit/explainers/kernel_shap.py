"""KernelSHAP (Lundberg and Lee 2017), with words as players and an absent word deleted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import ClassVar

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.errors import require_range
from biasaudit.explainers.base import Attribution, Task
from biasaudit.models.classifier import Classifier

MAX_SAMPLES = 2**17
# With fewer, the regression has about as many unknowns as equations and its scores are noise.
MIN_SAMPLES_PER_WORD = 4


@dataclass(frozen=True)
class KernelShap:
    """Shapley values of the target's probability; they sum to p(text) − p(empty).

    `samples` is the number of word subsets scored. The values are exact once it covers them all.
    """

    samples: int = 256
    quantity: ClassVar[str] = "probability"

    def __post_init__(self) -> None:
        require_range("kernel_shap samples", self.samples, 2, MAX_SAMPLES, whole=True)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        designs = [draw_subsets(t.size, max(self.samples, MIN_SAMPLES_PER_WORD * t.size), t.rng()) for t in tasks]
        exact = [len(subsets) == 2**task.size - 2 for task, (subsets, _) in zip(tasks, designs, strict=True)]
        # Reduced precision only where sampling error already dwarfs it.
        rough = [task.reduced_precision and not is_exact for task, is_exact in zip(tasks, exact, strict=True)]
        logits: dict[int, Floats] = {}
        for precision in set(rough):
            rows = [row for row in range(len(tasks)) if rough[row] == precision]
            texts, keep = [tasks[row].text for row in rows], [designs[row][0] for row in rows]
            logits.update(zip(rows, classifier.variant_logits(texts, keep, rough=precision), strict=True))
        ends = classifier.logits([string for task in tasks for string in ("", task.text.string)])

        results = []
        for row, (task, (subsets, weights)) in enumerate(zip(tasks, designs, strict=True)):
            empty, full = task.target.measure(ends[2 * row : 2 * row + 2]).tolist()
            scores = fit_shapley(subsets, weights, task.target.measure(logits[row]) - empty, full - empty)
            details = {"base_value": empty, "value": full, "samples": len(subsets), "exact": exact[row]}
            results.append(Attribution(scores, details))
        return results


def draw_subsets(players: int, budget: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """Distinct proper subsets [subsets, players], in complementary pairs, with their regression weights.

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
    """Weighted least squares of `gains` on membership, constrained to sum to `total`."""
    shares = subsets.mean(1)
    roots = np.sqrt(weights)
    # Centred rows cannot see a shift of all scores, so the least-norm solution sums to 0.
    centred = (subsets - shares[:, None]) * roots[:, None]
    deviations = np.linalg.lstsq(centred, (gains - shares * total) * roots, rcond=1e-10)[0]
    return np.asarray(deviations + total / subsets.shape[1])
