"""What one model fixed and broke of another's decisions. This speaks of the two models, not of their methods."""

import math
from typing import TypedDict

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, defined
from biasaudit.identity.groups import rows_by_name
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import paired_change, verdict
from biasaudit.runs.reading import Run

TEXTS_SHOWN = 100


class Interval(TypedDict):
    value: float | None
    interval: list[float] | None


class RateChange(TypedDict):
    group: str | None  # None is all texts
    rate: str
    fixed: int
    broken: int
    texts: int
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
    fixed: int
    broken: int
    rates: list[RateChange]
    fixed_texts: list[ChangedText]
    broken_texts: list[ChangedText]


def as_interval(measured: Estimate) -> Interval:
    """Turns an estimate into plain values for JSON."""
    ends = None if math.isnan(measured.low) else [measured.low, measured.high]
    return Interval(value=defined(measured.value), interval=ends)


def compare_models(before: Run, after: Run) -> ModelComparison:
    """Tests the change in each group's error rates, pairing the decisions text by text."""
    table, settings = before.result.predictions, before.result.settings
    toxic, rule = np.array(table["toxic"], dtype=bool), DecisionRule(settings["threshold"])
    was_wrong, is_wrong = (rule.flags(np.array(run.result.predictions["toxicity"])) != toxic for run in (before, after))
    fixed, broken = was_wrong & ~is_wrong, ~was_wrong & is_wrong
    cells = [
        (group, rate, rows[side[rows]])
        for group, rows in [(None, np.arange(len(toxic))), *rows_by_name(table["groups"]).items()]
        for rate, side in [("fpr", ~toxic), ("fnr", toxic)]
        if side[rows].sum() >= (1 if group is None else settings["min_group_size"])
    ]
    rates = []
    for group, rate, rows in cells:
        fixed_here, broken_here = int(fixed[rows].sum()), int(broken[rows].sum())
        change = paired_change(fixed_here, broken_here, len(rows), comparisons=len(cells))
        rates.append(
            RateChange(
                group=group,
                rate=rate,
                fixed=fixed_here,
                broken=broken_here,
                texts=len(rows),
                change=as_interval(change),
                verdict=verdict(change, Better.LOWER),
            )
        )
    return ModelComparison(
        before=before.path,
        after=after.path,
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
