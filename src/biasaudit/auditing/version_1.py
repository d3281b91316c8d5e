"""Audits of format 1, which kept flat keys and sentences alone. No other code parses a key."""

import re
from importlib import import_module
from typing import Any

from msgspec.structs import replace

from biasaudit.auditing.analyses.classification import FNR, FPR, OUTCOME_COUNT
from biasaudit.auditing.analyses.functional_tests import TEST_ACCURACY, TEST_TEXTS
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR, HARMLESS_TEXTS, TOXIC_TEXTS
from biasaudit.auditing.findings import Finding
from biasaudit.auditing.measurement import PROBES, SPLIT, DatasetName, Measurement, Metric, Section
from biasaudit.auditing.operating_point import OperatingPoint
from biasaudit.auditing.provenance import DatasetRecord
from biasaudit.auditing.verdict import Verdict

_DATASET = re.compile(r"(?:(probes)/|suites/(\w+)/)?(.*)", re.DOTALL)
# The count that each rate is a share of.
_TEXTS = {GROUP_FPR: HARMLESS_TEXTS, GROUP_FNR: TOXIC_TEXTS, TEST_ACCURACY: TEST_TEXTS}
_OUTCOMES = {FPR: ("fp", "tn"), FNR: ("fn", "tp")}


def upgrade_from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Adds the typed parts that format 2 has."""
    # Every analysis must have declared its metrics.
    import_module("biasaudit.auditing.run")
    provenance, too_few, patterns = content["provenance"], set(content["too_few"]), _patterns()
    measurements = []
    for key, value in content["metrics"].items():
        dataset, rest = _split_key(key)
        metric, found = next((metric, match) for metric, pattern in patterns if (match := pattern.fullmatch(rest)))
        interval = content["intervals"].get(key)
        measurements.append(
            Measurement(metric, found.groups(), value, interval, too_few=key in too_few, dataset=dataset)
        )
    uncounted = Section(measurements)
    split = DatasetRecord(SPLIT, provenance["data_labels"], provenance["data_positive_labels"])
    return {
        **content,
        "measured": Section([_with_counts(measurement, uncounted) for measurement in measurements]),
        "datasets": [split, *(DatasetRecord(_split_key(prefix)[0]) for prefix in provenance["suites"])],
        "verdict_data": Verdict(
            "finding" if content["findings"] else "format 1", OperatingPoint(content["settings"]["threshold"], "given")
        ),
        "finding_data": [_finding(stored) for stored in content["findings"]],
    }


def _patterns() -> list[tuple[Metric, re.Pattern[str]]]:
    """The most literal first, since an explainer's own statistic matches any key."""
    metrics = sorted(Metric.declared.values(), key=lambda metric: -len(metric.pattern.replace("{}", "")))
    return [(own, re.compile("(.*?)".join(map(re.escape, own.pattern.split("{}"))), re.DOTALL)) for own in metrics]


def _split_key(key: str) -> tuple[DatasetName, str]:
    parts = _DATASET.fullmatch(key)
    assert parts
    probes, suite, rest = parts.groups()
    return PROBES if probes else DatasetName("suite", suite) if suite else SPLIT, rest


def _with_counts(measurement: Measurement, others: Section) -> Measurement:
    metric, dataset = measurement.metric, measurement.dataset
    if metric in _TEXTS:
        texts = others.count(_TEXTS[metric], *measurement.subject, dataset=dataset)
    elif metric in _OUTCOMES:
        texts = sum(others.count(OUTCOME_COUNT, outcome, dataset=dataset) for outcome in _OUTCOMES[metric])
    else:
        return measurement
    return replace(measurement, hits=round((measurement.value or 0) * texts), texts=texts)


def _finding(stored: Any) -> Finding:
    dataset, kind = _split_key(stored["kind"])
    groups, words, error = stored["groups"], stored["words"], "fn" if kind.endswith("_fn") else "fp"
    return Finding(kind, dataset, error, groups, words, causes=groups or words, stored_wording=stored)
