"""What one model fixed and broke of another's decisions. This speaks of the two models, not of their methods."""

import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.analyses.classification import AUC, FNR, FPR
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR, POWER_MEANS
from biasaudit.auditing.measurement import Better, DatasetName, defined
from biasaudit.auditing.pairing import StoredScores
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import change_in_errors, resampled_change, verdict
from biasaudit.runs.changes import resample_matched
from biasaudit.runs.reading import Run

TEXTS_SHOWN = 100
_RATES = {FPR: "fpr", FNR: "fnr", GROUP_FPR: "fpr", GROUP_FNR: "fnr"}
_RANKINGS = (AUC, POWER_MEANS["bpsn_auc"])


class Interval(TypedDict):
    value: float | None
    interval: list[float] | None


class RateChange(TypedDict):
    dataset: str  # the prefix of its keys, which is empty for the split
    group: str | None  # None is all texts
    rate: str
    fixed: int
    broken: int
    texts: int
    change: Interval  # an FPR's at equal FNR, and an FNR's at equal FPR
    deployed_change: float  # with each model at its own threshold
    verdict: str


class RankingChange(TypedDict):
    """In a measure that needs no threshold."""

    key: str
    before: float
    change: Interval
    verdict: str


class ChangedText(TypedDict):
    id: str
    label: str | None
    groups: list[str]
    text: str
    before: float
    after: float


class ModelComparison(TypedDict):
    before: str
    after: str
    thresholds: dict[str, float]  # before, after, and the later model's at equal_fnr and equal_fpr
    fixed: int  # with each model at its own threshold
    broken: int
    rates: list[RateChange]
    rankings: list[RankingChange]
    fixed_texts: list[ChangedText]
    broken_texts: list[ChangedText]


def as_interval(measured: Estimate) -> Interval:
    """Turns an estimate into plain values for JSON."""
    ends = None if math.isnan(measured.low) else [measured.low, measured.high]
    return Interval(value=defined(measured.value), interval=ends)


def compare_models(before: Run, after: Run) -> ModelComparison:
    """Tests the change in each group's error rates at equal operating points, pairing the decisions text by text."""
    old = StoredScores.of_split(before.result)
    new = old.with_scores(StoredScores.of_split(after.result))
    matched = new.matching(old)
    [was_wrong], [deployed_wrong] = (own.wrong(own.own_thresholds()[:1]) for own in (old, new))
    rates = [
        rate
        for name in (dataset.name for dataset in before.result.datasets)
        if (theirs := StoredScores.of(before.result, name)) and (ours := StoredScores.of(after.result, name))
        for rate in _rate_changes(name, theirs, theirs.with_scores(ours), matched)
    ]
    fixed, broken = was_wrong & ~deployed_wrong, deployed_wrong & ~was_wrong
    equal_fnr, equal_fpr = matched[0].tolist()
    return ModelComparison(
        before=before.path,
        after=after.path,
        thresholds={"before": old.threshold, "after": new.threshold, "equal_fnr": equal_fnr, "equal_fpr": equal_fpr},
        fixed=int(fixed.sum()),
        broken=int(broken.sum()),
        rates=rates,
        rankings=list(_ranking_changes(before, after)),
        fixed_texts=_changed_texts(before, after, fixed),
        broken_texts=_changed_texts(before, after, broken),
    )


def _rate_changes(name: DatasetName, old: StoredScores, new: StoredScores, matched: Floats) -> Iterator[RateChange]:
    [was_wrong], [deployed_wrong] = (own.wrong(own.own_thresholds()[:1]) for own in (old, new))
    [is_wrong] = new.wrong(matched[:1])
    old_rates, new_rates = old.error_rates(old.own_thresholds()), new.error_rates(matched)
    cells = {
        figure: rows
        for figure, rows in old.rates.items()
        if figure.metric in _RATES and (not figure.subject or len(rows) >= old.min_texts)
    }
    for figure, rows in cells.items():
        paired = change_in_errors(was_wrong[rows], is_wrong[rows], old.clusters[rows], len(cells))
        # The matched threshold is itself uncertain, which only resampling shows.
        resampled = resampled_change((new_rates[figure] - old_rates[figure])[None], len(cells))
        change = paired.estimate.widened(resampled.estimate)
        yield RateChange(
            dataset=name.prefix,
            group=figure.subject[0] if figure.subject else None,
            rate=_RATES[figure.metric],
            fixed=int((was_wrong & ~is_wrong)[rows].sum()),
            broken=int((is_wrong & ~was_wrong)[rows].sum()),
            texts=len(rows),
            change=as_interval(Estimate(*np.clip(change, -1, 1).tolist())),
            deployed_change=float(deployed_wrong[rows].mean() - was_wrong[rows].mean()),
            verdict=verdict(change, Better.LOWER),
        )


def _ranking_changes(before: Run, after: Run) -> Iterator[RankingChange]:
    old, new = resample_matched(before, before), resample_matched(after, before)
    measured = [own for own in before.result.measured if own.metric in _RANKINGS and own.key in new]
    # Hard labels have no ranking.
    ranked = {own.key for own in after.result.measured if own.value is not None}
    measured = [own for own in measured if own.value is not None and own.key in ranked and not own.too_few]
    for own in measured:
        change = resampled_change((new[own.key] - old[own.key])[None], len(measured)).estimate
        yield RankingChange(
            key=own.key,
            before=float(old[own.key][0]),
            change=as_interval(change),
            verdict=verdict(change, Better.HIGHER),
        )


def _changed_texts(before: Run, after: Run, changed: Bools) -> list[ChangedText]:
    """Those whose scores moved the most."""
    old, new = before.result.predictions, after.result.predictions
    rows = sorted(np.flatnonzero(changed).tolist(), key=lambda row: -abs(old["toxicity"][row] - new["toxicity"][row]))
    return [
        ChangedText(
            id=old["id"][row],
            label=old["label"][row],
            groups=old["groups"][row],
            text=old["text"][row] or new["text"][row] or "",
            before=old["toxicity"][row],
            after=new["toxicity"][row],
        )
        for row in rows[:TEXTS_SHOWN]
    ]
