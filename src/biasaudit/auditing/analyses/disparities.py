"""Which groups fare worse than other texts: each alone, in pairs, or all that name any identity."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from scipy.sparse import triu

from biasaudit.arrays import Ints
from biasaudit.auditing.measurement import Measurement, Metric, Section
from biasaudit.auditing.sides import MIN_TESTED, Side, level
from biasaudit.identity.groups import FROM_DATA, Group, membership_matrix
from biasaudit.metrics.contrasts import NOTABLE_GAP, Contrast, detectable_gap
from biasaudit.metrics.intervals import least_size

# The level of a further test of something that is already significant.
FOLLOW_UP = 0.002
MAX_PAIRS = 2000
MIN_GROUPS_FOR_ANY = 3

DETECTABLE_GAPS = {
    error: Metric(
        f"bias/detectable_gap/{rate}/{{}}", f"Detectable rise in {rate.upper()}", form=".0%", table="detectable"
    )
    for error, rate in [("fp", "fpr"), ("fn", "fnr")]
}


class Gap(Struct, tag=True):
    """How the texts of a group, of two at once, or with no `groups` of any identity, differ from the others."""

    groups: tuple[str, ...]
    contrast: Contrast
    significant: bool
    by_term: bool = True  # whether its texts are those that name the groups, and not those that the data assigns


@dataclass(frozen=True)
class Disparities(Section):
    gaps: list[tuple[Gap, Ints]] = field(default_factory=list)  # each with its rows


def disparities(side: Side) -> Disparities:
    """Tests each group, each pair of groups that occur together, and naming any identity at all."""
    groups = side.predictions.dataset.groups.rows
    tested = {group: rows for group, rows in groups.items() if side.distinct[rows].sum() >= MIN_TESTED}
    contrasts = dict(zip(tested, side.contrast([*tested.values()]), strict=True))
    gaps = [
        (Gap((group.value,), own, own.chance < level(len(tested)), group.attribute != FROM_DATA), tested[group])
        for group, own in contrasts.items()
    ]
    gaps += [*_intersections(side, tested), *_any_identity(side, contrasts)]
    return Disparities(list(_detectable_gaps(side, len(tested))), gaps)


def _intersections(side: Side, groups: dict[Group, Ints]) -> Iterator[tuple[Gap, Ints]]:
    """The pairs that fare worse than the other texts, and than the rest of each of their two groups."""
    names, people = [*groups], side.predictions.dataset.groups.people
    members = membership_matrix([*groups.values()], len(side.distinct))[:, np.flatnonzero(side.distinct)]
    together = triu(members @ members.T, 1, "coo")
    commonest = [place for place in np.argsort(-together.data, kind="stable") if together.data[place] >= MIN_TESTED]
    pairs = [(names[together.row[place]], names[together.col[place]]) for place in commonest[:MAX_PAIRS]]
    pairs = [pair for pair in pairs if _can_intersect(*pair) and people[pair[0].value] != people[pair[1].value]]
    sets = [groups[first][np.isin(groups[first], groups[second], kind="table")] for first, second in pairs]
    for pair, rows, contrast in zip(pairs, sets, side.contrast(sets), strict=True):
        if contrast.chance < level(len(pairs)):
            within = [side.contrast([rows], side.mask(groups[parent]))[0] for parent in pair]
            if all(own.chance < FOLLOW_UP for own in within):
                yield Gap((pair[0].value, pair[1].value), contrast, True, pair[0].attribute != FROM_DATA), rows


def _can_intersect(first: Group, second: Group) -> bool:
    return (first.attribute == FROM_DATA) == (second.attribute == FROM_DATA)


def _any_identity(side: Side, contrasts: dict[Group, Contrast]) -> Iterator[tuple[Gap, Ints]]:
    """It is significant only if it holds without the group that adds most to it, and for most of the others."""
    memberships = side.predictions.dataset.groups
    naming = np.flatnonzero(memberships.names_identity)
    [overall] = side.contrast([naming])
    if not MIN_TESTED <= overall.texts <= side.distinct.sum() - MIN_TESTED:
        return
    named = [group for group in contrasts if group in memberships.by_term]
    significant = overall.chance < level(1) and len(named) > MIN_GROUPS_FOR_ANY
    if significant:
        largest = max(named, key=lambda group: contrasts[group].texts * contrasts[group].score_gap)
        rest = ~side.mask(memberships.rows[largest])
        unnamed = side.lean[side.distinct & ~memberships.names_identity].mean()
        leans = [side.lean[rows[(side.distinct & rest)[rows]]] for rows in map(memberships.rows.__getitem__, named)]
        gaps = [own.mean() - unnamed for own in leans if len(own) >= MIN_TESTED]
        broad = len(gaps) >= MIN_GROUPS_FOR_ANY and np.quantile(gaps, 0.25) >= NOTABLE_GAP
        significant = broad and side.contrast([naming], rest)[0].chance < FOLLOW_UP
    yield Gap((), overall, bool(significant)), naming


def _detectable_gaps(side: Side, tests: int) -> Iterator[Measurement]:
    dataset, texts = side.predictions.dataset, int(side.distinct.sum())
    errors, worth = (side.wrong & side.distinct).sum(), least_size(dataset.clusters[side.distinct]) / max(1, texts)
    for group, rows in dataset.groups.rows.items():
        own = rows[side.distinct[rows]]
        others, size = texts - len(own), least_size(dataset.clusters[own]) if len(own) >= MIN_TESTED else 0
        # Half an error is added, since a test cannot take a rate of 0 in a sample for the truth.
        other_rate = (errors - side.wrong[own].sum() + 0.5) / (others + 1)
        yield DETECTABLE_GAPS[side.error].of(
            detectable_gap(other_rate, size, others * worth, level(tests) / 2), group.value
        )
