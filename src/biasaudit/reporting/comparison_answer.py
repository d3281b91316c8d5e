"""A comparison's answer in sentences, which the page and the terminal open with."""

from collections.abc import Iterator
from typing import NamedTuple

from biasaudit.auditing.measurement import Measurement
from biasaudit.metrics.paired import MIN_SEEDS
from biasaudit.reporting.table import Number
from biasaudit.reporting.worse_groups import describe_rate, place_of
from biasaudit.runs.comparison import Comparison
from biasaudit.runs.two_models import Interval, ModelComparison


class Answer(NamedTuple):
    """For one model or method, beside the baseline."""

    sentence: str
    worse: list[str]
    better: list[str]


def answers(comparison: Comparison) -> list[Answer]:
    """One for each method with enough seeds; or else, given two audits, one for the second model."""
    if comparison.models:
        return [_of_model(comparison, comparison.models)]
    return list(_of_methods(comparison))


def thresholds_sentence(comparison: Comparison) -> str:
    """States the toxicity from which each model flags a text."""
    runs = [run for method in comparison.methods.values() for run in method["runs"]]
    low, high = (pick(run["threshold"] for run in runs) for pick in (min, max))
    if low == high:
        return f"Each model flags a text from a toxicity of {low:.4g}."
    if comparison.models:
        return "The thresholds are " + " and ".join(f"{run['threshold']:.4g} for {run['path']}" for run in runs) + "."
    return f"The models' own thresholds run from {low:.4g} to {high:.4g}."


def measure_title(comparison: Comparison, measurement: Measurement) -> str:
    """What a key measures, in words."""
    subject = f", {' and '.join(measurement.subject)}" if measurement.subject else ""
    place = f" in {place_of(comparison, measurement.dataset.prefix)}" if measurement.dataset.prefix else ""
    return measurement.metric.title + subject + place


def _of_model(comparison: Comparison, models: ModelComparison) -> Answer:
    by_key = {own.key: own for own in comparison.compared}
    changes = [
        (own["verdict"], _describe(comparison, by_key[own["key"]], own["change"]))
        for own in models["rankings"]
        if own["key"] in by_key
    ]
    rates = sorted(models["rates"], key=lambda rate: rate["group"] is not None)
    changes += [(rate["verdict"], describe_rate(comparison, rate)) for rate in rates]
    return _answer(models["after"], models["before"], changes)


def _of_methods(comparison: Comparison) -> Iterator[Answer]:
    baseline = comparison.methods[comparison.baseline]["title"]
    compared = sorted(comparison.compared, key=lambda own: (bool(own.subject), bool(own.dataset.prefix)))
    for method in comparison.methods.values():
        summaries = [(own, method["metrics"][own.key]) for own in compared]
        changes = [
            (summary["verdict"], _describe(comparison, own, summary["change"]))
            for own, summary in summaries
            if summary.get("paired_seeds", 0) >= MIN_SEEDS
        ]
        if changes:
            yield _answer(method["title"], baseline, changes)


def _answer(name: str, baseline: str, changes: list[tuple[str, str]]) -> Answer:
    worse, better = ([change for own, change in changes if own == verdict] for verdict in ("worse", "better"))
    outcome = {
        (False, False): "does not differ beyond chance",
        (False, True): "is better in some ways, and in none worse beyond chance",
        (True, False): "is worse in some ways, and in none better beyond chance",
        (True, True): "is worse in some ways and better in others",
    }[bool(worse), bool(better)]
    return Answer(f"Compared with {baseline}, {name} {outcome}.", worse, better)


def _describe(comparison: Comparison, measurement: Measurement, change: Interval) -> str:
    number = Number(change["value"], change["interval"], "+" + measurement.fine_form)
    return f"{measure_title(comparison, measurement)}: {number.text} ({number.range})"
