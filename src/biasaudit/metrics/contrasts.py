"""Tests of whether some texts fare worse than others, in their scores or in their errors.

A `chance` is a one-sided p-value. It is 1 where the difference is too small to matter, however many texts show it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import hypergeom, pearson3

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.intervals import ratio, student_mean

# The least that matters: of a difference in mean score, and of the ratio of two error rates (the four-fifths rule).
NOTABLE_GAP = 0.1
NOTABLE_RATIO = 1.25
MIN_PAIRS = 5
# A group's effect must also hold across its own templates, at this level.
_CONSISTENT = 0.01
_MAX_SKEW = 4


class Contrast(Struct):
    """A set of texts beside the others with the same label."""

    texts: int
    errors: int
    other_rate: float
    score_gap: float  # toward the error
    chance: float

    @property
    def excess_errors(self) -> float:
        return self.errors - self.texts * self.other_rate


class Effect(Struct):
    """What one change does to texts that are otherwise the same."""

    pairs: int
    score_change: tuple[float, float, float]  # toward the error, with its interval
    error_change: float  # in the error rate
    chance: float


def contrast_sets(members: csr_array, wrong: Bools, lean: Floats, clusters: Ints) -> list[Contrast]:
    """Compares each set of texts [sets, texts] with the rest, by Fisher's exact test and Mann and Whitney's.

    `lean` is each text's score toward the error. The texts must be in its order, with ties broken at random, which
    keeps the ranks' test valid on hard labels. Clusters are numbered from 0, and each counts as one text.
    """
    inside, errors, leaning = members.sum(1), members @ wrong.astype(float), members @ lean
    outside = len(lean) - inside
    rate, other_rate = ratio(errors, inside), ratio(wrong.sum() - errors, outside)
    score_gap = ratio(leaning, inside) - ratio(lean.sum() - leaning, outside)
    size, other_size = _least_sizes(members, clusters)

    ranks = np.arange(len(lean), dtype=float)
    wins = ratio(members @ ranks - inside * (inside - 1) / 2, inside * outside)
    by_rank = ndtr((0.5 - wins) * np.sqrt(12 * size * other_size / (size + other_size + 1)))
    chances = np.where(score_gap >= NOTABLE_GAP, by_rank, 1)

    higher = np.flatnonzero((rate >= NOTABLE_RATIO * other_rate) & (errors > 0))
    hits, others = np.floor(rate * size + 1e-9)[higher], np.ceil(other_rate * other_size - 1e-9)[higher]
    drawn, rest = np.ceil(size[higher] - 1e-9), np.ceil(other_size[higher] - 1e-9)
    chances[higher] = np.minimum(chances[higher], _fisher_tail(hits, drawn, others, rest))
    columns = inside, errors, np.nan_to_num(other_rate), np.nan_to_num(score_gap), np.minimum(1, 2 * chances)
    return [Contrast(int(texts), int(wrongs), *rest) for texts, wrongs, *rest in np.column_stack(columns).tolist()]


def _fisher_tail(hits: Floats, texts: Floats, other_hits: Floats, other_texts: Floats) -> Floats:
    """The chance of at least so many hits. SciPy's own tail takes seconds for a vocabulary.

    Where the rate is notably higher, each term is at most about 0.8 of the last, so a hundred of them are enough.
    """
    step = np.arange(100)[:, None]
    more, fewer = (texts - hits - step).clip(0) * (other_hits - step).clip(0), other_texts - other_hits + step + 1
    later_terms = np.cumprod(more / ((hits + step + 1) * fewer), 0).sum(0)
    return np.asarray(np.exp(hypergeom.logpmf(hits, texts + other_texts, hits + other_hits, texts)) * (1 + later_terms))


def _least_sizes(members: csr_array, clusters: Ints) -> tuple[Floats, Floats]:
    """`least_size` of each set, and of the texts outside it."""
    sizes, texts = np.bincount(clusters), len(clusters)
    by_cluster = members @ csr_array((np.ones(texts), clusters, np.arange(texts + 1)), (texts, len(sizes)))
    inside, squares = members.sum(1), by_cluster.power(2).sum(1)
    other_squares = sizes @ sizes - 2 * (by_cluster @ sizes) + squares
    return inside**2 / np.maximum(squares, 1), (texts - inside) ** 2 / np.maximum(other_squares, 1)


def paired_effect(score_changes: Floats, error_changes: Floats) -> Effect:
    """Tests by Student's t whether independent pairs of texts lean further toward an error, or err more."""
    return _effect(score_changes, error_changes, [_chance_by_t(score_changes), _chance_by_t(error_changes)])


def template_effects(
    groups: Sequence[Ints], wrong: Bools, lean: Floats, templates: Ints, frames: Ints
) -> Iterator[Effect | None]:
    """Compares each group's texts with the other groups' in the same template and frame. No text may be in two groups.

    Each other group counts alike, whatever its number of terms. A group that shares too few templates gets None.
    """
    rows = np.concatenate([np.empty(0, dtype=int), *groups])
    group_of_row = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
    cell_of_row = np.unique(np.column_stack([templates[rows], frames[rows]]), axis=0, return_inverse=True)[1]
    # An entry is one group's texts in one template and frame.
    entries, first, entry_of_row, sizes = np.unique(
        np.column_stack([group_of_row, cell_of_row]), True, True, True, axis=0
    )
    group, cell, template = entries[:, 0], entries[:, 1], templates[rows[first]]
    parts = [_gaps_from_other_groups(values[rows], entry_of_row, sizes, cell) for values in (lean, 1.0 * wrong)]
    shared = np.bincount(cell)[cell] > 1
    for place in range(len(groups)):
        own = np.flatnonzero((group == place) & shared)
        template_of_entry = np.unique(template[own], return_inverse=True)[1]
        texts = np.bincount(template_of_entry, sizes[own])
        if len(texts) < MIN_PAIRS:
            yield None
            continue
        weights, changes, chances = sizes[own] / texts[template_of_entry], list[Floats](), []
        for gaps, variances, third_moments in parts:
            changes.append(_sums(template_of_entry, weights * gaps[own]))
            # The other groups' texts show what noise to expect, far better than a few templates can.
            variance, third_moment = float(weights**2 @ variances[own]), float(weights**3 @ third_moments[own])
            chance = _tail(changes[-1].sum(), variance, third_moment)
            chances.append(chance if _chance_by_t(changes[-1]) < _CONSISTENT else 1)
        yield _effect(changes[0], changes[1], chances)


def _gaps_from_other_groups(values: Floats, entry_of_row: Ints, sizes: Ints, cell: Ints) -> list[Floats]:
    """Each entry's mean less that of its cell's other entries, and the gap's second and third moment by chance."""

    def of_others(amounts: Floats) -> Floats:
        return _sums(cell, amounts)[cell] - amounts

    other_groups, other_texts = np.maximum(of_others(np.ones(len(cell))), 1), np.maximum(of_others(1.0 * sizes), 1)
    mean, square, cube = (of_others(_sums(entry_of_row, values**power)) / other_texts for power in (1, 2, 3))
    variance = (square - mean**2).clip(0) * other_texts / np.maximum(other_texts - 1, 1)
    means = _sums(entry_of_row, values) / sizes
    return [
        means - of_others(means) / other_groups,
        variance * (1 / sizes + of_others(1 / sizes) / other_groups**2),
        (cube - 3 * mean * square + 2 * mean**3) / sizes**2,
    ]


def _tail(total: float, variance: float, third_moment: float) -> float:
    """The chance of so large a sum. Scores and errors are skewed, so a normal tail would be far too light."""
    spread = max(variance**0.5, 1e-6)
    return float(pearson3.sf(total / spread, np.clip(third_moment / spread**3, 0, _MAX_SKEW)))


def _sums(labels: Ints, values: Floats) -> Floats:
    return np.bincount(labels, values).astype(float)


def _chance_by_t(changes: Floats) -> float:
    if len(changes) < MIN_PAIRS:
        return 1
    error = max(float(changes.std(ddof=1)) / len(changes) ** 0.5, 1e-12)
    return float(stdtr(len(changes) - 1, -changes.mean() / error))


def _effect(score_changes: Floats, error_changes: Floats, chances: Sequence[float]) -> Effect:
    sizes = score_changes.mean(), error_changes.mean()
    notable = [chance for chance, size in zip(chances, sizes, strict=True) if size >= NOTABLE_GAP]
    mean = student_mean(score_changes)
    interval = np.nan_to_num(mean, nan=mean.value).tolist()
    return Effect(len(score_changes), tuple(interval), float(sizes[1]), min(1.0, 2 * min(notable, default=1)))


def detectable_gap(other_rate: float, texts: float, other_texts: float, chance: float) -> float:
    """The rise in an error rate that a test at that level would find four times in five (Cohen's h)."""
    if not texts or not other_texts:
        return np.nan
    reach = -(ndtri(chance) + ndtri(0.2)) * np.sqrt(1 / texts + 1 / other_texts)
    angle = np.arcsin(np.sqrt(other_rate)) + reach / 2
    return float(np.sin(angle) ** 2 - other_rate) if angle < np.pi / 2 else np.nan
