"""The groups that a change made worse off, which a comparison says before anything else."""

from collections.abc import Iterator

from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR
from biasaudit.metrics.intervals import TAIL
from biasaudit.reporting.table import Number
from biasaudit.runs.comparison import Comparison
from biasaudit.runs.two_models import Interval, RateChange

RATES_SHOWN = 10
_RATES = {GROUP_FPR: "FPR", GROUP_FNR: "FNR"}


def worse_groups(comparison: Comparison) -> dict[str, list[str]]:
    """Under a heading for each model or method that harms a group, the rates that rose. Real posts come first."""
    if models := comparison.models:
        risen = [rate for rate in models["rates"] if rate["group"] is not None and rate["verdict"] == "worse"]
        heading = f"Some groups are worse off with {models['after']}, at equal operating points."
        return {heading: [describe_rate(comparison, rate) for rate in risen]} if risen else {}
    return dict(_by_method(comparison))


def worse_lines(comparison: Comparison) -> Iterator[str]:
    """The same for the terminal."""
    for heading, rates in worse_groups(comparison).items():
        yield from [heading, *(f"  {rate}" for rate in rates[:RATES_SHOWN])]
        if len(rates) > RATES_SHOWN:
            yield f"  The page has {len(rates) - RATES_SHOWN} more."


def describe_rate(comparison: Comparison, rate: RateChange) -> str:
    """One change between two models, in words."""
    return _describe(rate["rate"].upper(), rate["group"], place_of(comparison, rate["dataset"]), rate["change"])


def place_of(comparison: Comparison, prefix: str) -> str:
    """The dataset whose keys have that prefix, in words."""
    names = (own.dataset.phrase for own in comparison.compared if own.dataset.prefix == prefix)
    return next(names, prefix) if prefix else "the data"


def _by_method(comparison: Comparison) -> Iterator[tuple[str, list[str]]]:
    rates = [own for own in comparison.compared if own.metric in _RATES]
    for method in comparison.methods.values():
        summaries = [(own, method["metrics"][own.key]) for own in rates]
        tested = [(own, summary) for own, summary in summaries if "change" in summary and summary["change"]["interval"]]
        risen = [
            _describe(_RATES[own.metric], own.subject[0], place_of(comparison, own.dataset.prefix), summary["change"])
            + (", beyond chance" if summary["verdict"] == "worse" else "")
            for own, summary in tested
            if min(summary["change"]["interval"] or [0]) > 0
        ]
        if risen:
            counts = f"{len(risen)} of {len(tested)} rates rose beyond their intervals"
            chance = f"where chance alone would raise about {TAIL * len(tested):.1f}"
            yield (
                f"Some groups are worse off with {method['title']}, at equal operating points: {counts}, {chance}.",
                risen,
            )


def _describe(rate: str, group: str | None, place: str, change: Interval) -> str:
    number = Number(change["value"], change["interval"], "+.1%")
    return f"{rate} of {group or 'all texts'} in {place}: {number.text} ({number.range})"
