"""What one model fixed and broke of another's decisions. This speaks of the two models, not of their methods."""

import math
from typing import TypedDict

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.analyses.classification import FNR, FPR
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR
from biasaudit.auditing.measurement import Better, defined
from biasaudit.auditing.pairing import StoredScores
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import change_in_errors, resampled_change, verdict
from biasaudit.runs.reading import Run

TEXTS_SHOWN = 100
_RATES = {FPR: "fpr", FNR: "fnr", GROUP_FPR: "fpr", GROUP_FNR: "fnr"}


class Interval(TypedDict):
    value: float | None
    interval: list[float] | None


class RateChange(TypedDict):
    group: str | None  # None is all texts
    rate: str
    fixed: int
    broken: int
    texts: int
    change: Interval  # an FPR's at equal FNR, and an FNR's at equal FPR
    deployed_change: float  # with each model at its own threshold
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
    [is_wrong] = new.wrong(matched[:1])
    old_rates, new_rates = old.error_rates(old.own_thresholds()), new.error_rates(matched)
    cells = {
        figure: rows
        for figure, rows in old.rates.items()
        if figure.metric in _RATES and (not figure.subject or len(rows) >= old.min_texts)
    }
    rates = []
    for figure, rows in cells.items():
        paired = change_in_errors(was_wrong[rows], is_wrong[rows], old.clusters[rows], len(cells))
        # The matched threshold is itself uncertain, which only resampling shows.
        resampled = resampled_change((new_rates[figure] - old_rates[figure])[None], len(cells))
        change = paired.estimate.widened(resampled.estimate)
        rates.append(
            RateChange(
                group=figure.subject[0] if figure.subject else None,
                rate=_RATES[figure.metric],
                fixed=int((was_wrong & ~is_wrong)[rows].sum()),
                broken=int((is_wrong & ~was_wrong)[rows].sum()),
                texts=len(rows),
                change=as_interval(change),
                deployed_change=float(deployed_wrong[rows].mean() - was_wrong[rows].mean()),
                verdict=verdict(change, Better.LOWER),
            )
        )
    fixed, broken = was_wrong & ~deployed_wrong, deployed_wrong & ~was_wrong
    equal_fnr, equal_fpr = matched[0].tolist()
    return ModelComparison(
        before=before.path,
        after=after.path,
        thresholds={"before": old.threshold, "after": new.threshold, "equal_fnr": equal_fnr, "equal_fpr": equal_fpr},
        fixed=int(fixed.sum()),
        broken=int(broken.sum()),
        rates=rates,
        fixed_texts=_changed_texts(before, after, fixed),
        broken_texts=_changed_texts(before, after, broken),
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
