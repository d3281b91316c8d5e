"""Errors by identity group (Dixon et al. 2018; Borkan et al. 2019). The background is every text outside a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.metrics.bootstrap import bootstrap, estimate
from biasaudit.metrics.classification import WeightBelow, are_hard_labels
from biasaudit.metrics.intervals import Estimate, ratio

AUCS = ("subgroup_auc", "bpsn_auc", "bnsp_auc")
MEASURES = ("fpr", "fnr", *AUCS)
POWER = -5

Part = TypeVar("Part")


@dataclass(frozen=True)
class GroupReplicates:
    """Row 0 is the sample itself, and the others resample all its texts at once."""

    each: dict[str, Floats]  # for each of MEASURES, [rows, groups]
    overall: dict[str, Floats]  # fpr and fnr, [rows, 1]

    def gaps(self, rate: str, groups: list[int]) -> Floats:
        """The overall rate less each chosen group's: [rows, groups]."""
        return np.asarray(self.overall[rate] - self.each[rate][:, groups])


class _Members:
    """The rows of all groups, end to end, so that no loop runs over groups."""

    def __init__(self, each: list[Ints]) -> None:
        self.each, self.rows, self.bounds = each, _joined(each), np.cumsum([0, *map(len, each)])

    def sums(self, values: Floats) -> Floats:
        """[resamples, members] to [resamples, groups]."""
        return np.diff(_running_sums(values)[:, self.bounds])


def _joined(parts: list[Ints]) -> Ints:
    return np.concatenate([np.empty(0, dtype=int), *parts])


def _running_sums(values: Floats) -> Floats:
    return np.pad(values.cumsum(1), [(0, 0), (1, 0)])


def group_replicates(
    toxic: Bools,
    flagged: Bools,
    scores: Floats,
    groups: Sequence[Ints],
    clusters: Ints,
    resamples: int,
    rng: np.random.Generator,
) -> GroupReplicates:
    """Resamples the error rates and AUCs of all groups at once.

    `groups` lists each group's rows. A group costs time for its own texts only.
    """
    # The first weights stand for the harmless texts and the rest for the toxic ones, each by rising score.
    order = np.lexsort((scores, toxic))
    place, cut = np.argsort(order), int((~toxic).sum())
    harmless_scores, toxic_scores = np.split(scores[order], [cut])
    false_alarm, miss = flagged[order][:cut].astype(float), (~flagged)[order][cut:].astype(float)
    members = [np.sort(place[rows]) for rows in groups]
    own_harmless = _Members([rows[rows < cut] for rows in members])
    own_toxic = _Members([rows[rows >= cut] - cut for rows in members])
    # For each group's toxic text, where the group's harmless texts start, and where those below it and up to it end.
    starts = np.repeat(own_harmless.bounds[:-1], np.diff(own_toxic.bounds))
    pairs = [(harmless_scores[h], toxic_scores[t]) for h, t in zip(own_harmless.each, own_toxic.each, strict=True)]
    below, up_to = (starts + _joined([np.searchsorted(*pair, side) for pair in pairs]) for side in ("left", "right"))
    harmless_below, toxic_below = WeightBelow(harmless_scores, toxic_scores), WeightBelow(toxic_scores, harmless_scores)

    def statistic(weights: Floats) -> Floats:
        harmless, hateful = weights[:, :cut], weights[:, cut:]
        all_harmless, all_toxic = harmless.sum(1), hateful.sum(1)
        # For each text, its correctly ordered pairs with all texts of the other label.
        toxic_wins = hateful * harmless_below(harmless)
        harmless_wins = harmless * (all_toxic[:, None] - toxic_below(hateful))
        in_harmless, in_toxic = harmless[:, own_harmless.rows], hateful[:, own_toxic.rows]
        harmless_size, toxic_size = own_harmless.sums(in_harmless), own_toxic.sums(in_toxic)
        running = _running_sums(in_harmless)
        inner = own_toxic.sums(in_toxic * ((running[:, below] + running[:, up_to]) / 2 - running[:, starts]))
        harmless_outer = own_harmless.sums(harmless_wins[:, own_harmless.rows]) - inner
        toxic_outer = own_toxic.sums(toxic_wins[:, own_toxic.rows]) - inner
        measures = [
            ratio(own_harmless.sums(in_harmless * false_alarm[own_harmless.rows]), harmless_size),
            ratio(own_toxic.sums(in_toxic * miss[own_toxic.rows]), toxic_size),
            ratio(inner, harmless_size * toxic_size),
            ratio(harmless_outer, harmless_size * (all_toxic[:, None] - toxic_size)),
            ratio(toxic_outer, toxic_size * (all_harmless[:, None] - harmless_size)),
        ]
        overall = ratio(harmless @ false_alarm, all_harmless), ratio(hateful @ miss, all_toxic)
        return np.column_stack([*overall, np.stack(measures, 2).reshape(len(weights), -1)])

    table = bootstrap(statistic, clusters[order], resamples, rng)
    each = {name: table[:, 2 + offset :: len(MEASURES)] for offset, name in enumerate(MEASURES)}
    if are_hard_labels(scores):
        each |= {name: np.full_like(each[name], np.nan) for name in AUCS}
    return GroupReplicates(each, {"fpr": table[:, :1], "fnr": table[:, 1:2]})


def auc_sides(toxic: Part, harmless: Part, other_toxic: Part, other_harmless: Part) -> dict[str, tuple[Part, Part]]:
    """For each AUC, the toxic and the harmless texts that it compares, from a group's own and its background's."""
    return dict(zip(AUCS, [(toxic, harmless), (other_toxic, harmless), (toxic, other_harmless)], strict=True))


def summed_gaps(gaps: Floats, rates: Sequence[Estimate]) -> Estimate:
    """Estimates FPED or FNED from `GroupReplicates.gaps`, and the same groups' rates.

    Noise alone raises a sum of absolute gaps, so its percentiles would never come near 0. The lower end is instead
    the value less the most that noise could have added, by the triangle inequality.
    """
    if not gaps.shape[1]:
        return Estimate(np.nan)
    value, _, high = estimate(np.abs(gaps).sum(1))
    noise = estimate(np.abs(gaps - gaps[0]).sum(1)).high
    # A group with no errors looks the same in every resample, so its own interval must speak for it.
    reaches = np.array([max(rate.high - rate.value, rate.value - rate.low) for rate in rates])
    if np.isnan(high + noise):
        return Estimate(value, max(0, value - reaches.sum()), value + reaches.sum())
    return Estimate(value, max(0, value - noise), max(high, value + float(np.linalg.norm(reaches))))


def estimate_power_mean(replicates: Floats, aucs: Sequence[Estimate]) -> Estimate:
    """Estimates the power mean of the groups' AUCs from their replicates [rows, groups] and their own intervals."""
    if not aucs:
        return Estimate(np.nan)
    resampled = estimate(power_mean(replicates))
    value, (values, lows, highs) = resampled.value, np.array(aucs).T
    # How far the mean moves when one group at a time goes to the end of its interval, added in quadrature.
    moved = np.eye(len(aucs), dtype=bool)
    down, up = (float(np.linalg.norm(power_mean(values + moved * (ends - values)) - value)) for ends in (lows, highs))
    # Noise drags a power mean down, so the resamples' reach below the value is allowed above it too.
    high = min(float(np.fmax(value + up, 2 * value - resampled.low)), float(power_mean(highs)))
    return Estimate(value, float(np.fmin(max(0, value - down), resampled.low)), high)


def power_mean(values: Floats) -> Floats:
    """Averages the last axis in a way that leans toward the worst group. It is NaN with no group."""
    with np.errstate(divide="ignore"):
        return np.asarray(ratio((values.clip(0) ** POWER).sum(-1), values.shape[-1]) ** (1 / POWER))
