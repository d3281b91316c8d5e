"""Comparing methods over seeds, and two models text by text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from biasaudit.auditing.analyses.classification import ROWS
from biasaudit.auditing.measurement import Measurement
from biasaudit.errors import InputError, listed
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import mean_over_seeds, verdict
from biasaudit.runs.methods import group_methods, mitigations_of
from biasaudit.runs.reading import Run, RunSource, read_runs
from biasaudit.runs.two_models import Interval, ModelComparison, as_interval, compare_models


class MetricSummary(Interval):
    """A method's mean of one metric, and but for the baseline its change."""

    by_run: list[float | None]
    change: NotRequired[Interval]
    paired_seeds: NotRequired[int]
    verdict: NotRequired[str]


class RunName(TypedDict):
    path: str
    seed: int | None


class Method(TypedDict):
    runs: list[RunName]
    metrics: dict[str, MetricSummary]


@dataclass(frozen=True, repr=False)
class Comparison:
    data: str
    split: str
    rows: int
    baseline: str
    methods: dict[str, Method]  # the baseline comes first
    models: ModelComparison | None  # given exactly two audits
    compared: list[Measurement]  # one run's measurement of each thing compared, which says what its key means

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Writes comparison.html, .json, .csv and .png."""
        from biasaudit.reporting.comparison import write_comparison

        write_comparison(self, Path(folder), overwrite)

    def __repr__(self) -> str:
        from biasaudit.reporting.comparison import summary

        return summary(self)


def compare(
    *runs: RunSource | Iterable[RunSource], split: str | None = None, baseline: str | None = None
) -> Comparison:
    """Compares run folders, multirun folders, audit files or audit results.

    The baseline is the first method with no mitigation, unless named.
    """
    sources = [own for run in runs for own in ([run] if isinstance(run, str) or not isinstance(run, Iterable) else run)]
    found = read_runs(sources, split)
    methods = group_methods(found)
    if baseline is None:
        baseline = min(methods, key=lambda name: bool(mitigations_of(methods[name][0].method)))
    elif baseline not in methods:
        raise InputError(f"There is no method {baseline!r}. Set --baseline to one of {listed(methods)}.")
    usable = {own.key: own for run in found for own in run.result.measured if own.metric.compared and _usable(own)}
    compared, base = list(usable.values()), methods[baseline]
    return Comparison(
        data=found[0].result.provenance["data"],
        split=found[0].result.settings["split"],
        rows=found[0].result.measured.count(ROWS),
        baseline=baseline,
        methods={
            name: Method(
                runs=[RunName(path=run.path, seed=run.seed) for run in methods[name]],
                metrics={own.key: _summarise(own, methods[name], base) for own in compared},
            )
            for name in sorted(methods, key=lambda name: name != baseline)
        },
        models=compare_models(*sorted(found, key=lambda run: run is not base[0])) if len(found) == 2 else None,
        compared=compared,
    )


def _usable(measurement: Measurement) -> bool:
    return measurement.value is not None and not measurement.too_few


def _value(run: Run, like: Measurement) -> float | None:
    own = run.result.measured.get(like.metric, *like.subject, dataset=like.dataset)
    return own.value if _usable(own) else None


def _by_seed(runs: Sequence[Run], like: Measurement) -> dict[int | None, float]:
    return {run.seed: value for run in runs if (value := _value(run, like)) is not None}


def _summarise(like: Measurement, runs: Sequence[Run], baseline: Sequence[Run]) -> MetricSummary:
    own, base = _by_seed(runs, like), _by_seed(baseline, like)
    mean = as_interval(mean_over_seeds(list(own.values())))
    summary = MetricSummary(value=mean["value"], interval=mean["interval"], by_run=[_value(run, like) for run in runs])
    if runs is baseline:
        return summary
    changes = [own[seed] - base[seed] for seed in own if seed in base]
    change = mean_over_seeds(changes)
    if not changes and own and base:
        change = Estimate(float(np.mean([*own.values()]) - np.mean([*base.values()])))
    summary["change"], summary["paired_seeds"] = as_interval(change), len(changes)
    summary["verdict"] = verdict(change, like.metric.better)
    return summary
