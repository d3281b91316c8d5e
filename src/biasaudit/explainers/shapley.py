"""Estimating Shapley values from a sample of subsets: which to draw, the regression, and its error."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from biasaudit.arrays import Bools, Floats

# Up to this many subsets of one size are listed and shuffled, which is quicker than drawing until enough differ.
_LISTED = 512


@dataclass(frozen=True)
class Design:
    """Distinct proper subsets. The second half holds the complements of the first."""

    subsets: Bools  # [subsets, players]
    weights: Floats  # for the regression
    undrawn: Floats  # for each subset, the share of its size's subsets that were not drawn


def draw_subsets(players: int, budget: int, rng: np.random.Generator) -> Design:
    """Gives each subset size pairs in proportion to its Shapley kernel mass, or all of them if it has fewer.

    From an equally seeded `rng`, a larger budget draws nearly all the subsets of a smaller one again.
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
    halves = map(_draw_size, [players] * len(sizes), sizes.tolist(), counts, rng.spawn(len(sizes)))
    subsets = np.concatenate([np.empty((0, players), dtype=bool), *halves])
    weights = np.repeat(mass / np.where(expected >= 1, counts, expected), counts)
    undrawn = np.repeat(1 - counts / available, counts)
    return Design(np.concatenate([subsets, ~subsets]), np.tile(weights, 2), np.tile(undrawn, 2))


def _draw_size(players: int, size: int, count: int, rng: np.random.Generator) -> Bools:
    # Halves pair with each other, so take only those without the last player.
    pool = players - (2 * size == players)
    if comb(pool, size) <= max(4 * count, _LISTED):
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


def fit_shapley(design: Design, gains: Floats, total: float) -> tuple[Floats, float]:
    """Fits `gains` on membership by weighted least squares, constrained to sum to `total`.

    Also returns the values' standard error, as a root mean square over the players.
    """
    pairs, players = len(gains) // 2, design.subsets.shape[1]
    subsets, roots = design.subsets[:pairs], np.sqrt(design.weights[:pairs])
    shares = subsets.mean(1)
    # A subset and its complement make one equation, in the difference of their gains.
    targets = ((gains[:pairs] - gains[pairs:] + total) / 2 - shares * total) * roots
    # Centred rows cannot see a shift of all scores, so the least-norm solution sums to 0.
    centred = (subsets - shares[:, None]) * roots[:, None]
    influences = np.linalg.pinv(centred, rcond=1e-10)
    deviations = influences @ targets
    # The sandwich estimate, with each residual as if its pair had been left out of the fit.
    leverages = np.einsum("ij,ji->i", centred, influences)
    residuals = (targets - centred @ deviations) / np.maximum(1 - leverages, 1e-3)
    variances = influences**2 @ (residuals**2 * design.undrawn[:pairs])
    return deviations + total / players, float(np.sqrt(variances.mean()))
