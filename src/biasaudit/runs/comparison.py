"""Comparing methods over seeds, and two models text by text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NotRequired, TypedDict

from biasaudit.auditing.analyses.classification import ROWS
from biasaudit.auditing.measurement import Measurement
from biasaudit.errors import InputError, listed
from biasaudit.metrics.paired import mean_over_seeds
from biasaudit.runs.changes import JudgedChange, is_primary, judge_changes, value_in
from biasaudit.runs.methods import group_methods, mitigations_of, title_of
from biasaudit.runs.reading import Run, RunSource, read_runs
from biasaudit.runs.two_models import Interval, ModelComparison, as_interval, compare_models


class MetricSummary(Interval):
    """A method's mean of one metric at its own threshold, and its change at the baseline's operating point."""

    by_run: list[float | None]
    primary: bool
    change: NotRequired[Interval]
    paired_seeds: NotRequired[int]
    verdict: NotRequired[str]


class RunName(TypedDict):
    path: str
    threshold: float
    seed: int | None


class Method(TypedDict):
    title: str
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
    return compare_runs(read_runs(sources, split), baseline)


def compare_runs(found: Sequence[Run], baseline: str | None = None) -> Comparison:
    """Compares runs that were audited alike."""
    methods = group_methods(found)
    if baseline is None:
        baseline = min(methods, key=lambda name: bool(mitigations_of(methods[name][0].method)))
    elif baseline not in methods:
        raise InputError(f"There is no method {baseline!r}. Set --baseline to one of {listed(methods)}.")
    usable = {own.key: own for run in found for own in run.result.measured if _is_compared(own)}
    compared, base = list(usable.values()), methods[baseline]
    changes = judge_changes({name: runs for name, runs in methods.items() if name != baseline}, base, compared)
    return Comparison(
        data=found[0].result.data_name,
        split=found[0].result.settings["split"],
        rows=found[0].result.measured.count(ROWS),
        baseline=baseline,
        methods={
            name: Method(
                title=title_of(name, methods[name]),
                runs=[
                    RunName(path=run.path, threshold=run.result.settings["threshold"], seed=run.seed)
                    for run in methods[name]
                ],
                metrics={own.key: _summarise(own, methods[name], changes.get((name, own.key))) for own in compared},
            )
            for name in sorted(methods, key=lambda name: name != baseline)
        },
        models=compare_models(*sorted(found, key=lambda run: run is not base[0])) if len(found) == 2 else None,
        compared=compared,
    )


def _is_compared(measurement: Measurement) -> bool:
    usable = measurement.value is not None and not measurement.too_few
    return usable and measurement.metric.compared and not measurement.dataset.change


def _summarise(like: Measurement, runs: Sequence[Run], change: JudgedChange | None) -> MetricSummary:
    by_run = [value_in(run, like) for run in runs]
    mean = as_interval(mean_over_seeds([value for value in by_run if value is not None]))
    summary = MetricSummary(value=mean["value"], interval=mean["interval"], by_run=by_run, primary=is_primary(like))
    if change:
        summary["change"], summary["paired_seeds"] = as_interval(change.estimate), change.paired_seeds
        summary["verdict"] = change.verdict
    return summary
