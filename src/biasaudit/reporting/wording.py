"""Numbers and conclusions in words, shared by the report and the terminal."""

from collections import Counter

from biasaudit.auditing.analyses.attention import RATIO, RAW_RATIO
from biasaudit.auditing.analyses.classification import FLAGGED, FNR, FPR, ROWS
from biasaudit.auditing.analyses.coverage import LANGUAGE_SHARE, NAMING_SHARE
from biasaudit.auditing.measurement import DatasetName, Measurement, Section
from biasaudit.auditing.result import AuditResult
from biasaudit.data.corpus import UNSPLIT
from biasaudit.reporting.reading import describe_reading

OUTCOME_NAMES = {"tp": "true positives", "fp": "false positives", "tn": "true negatives", "fn": "false negatives"}
KIND_NAMES = {
    **{outcome: name.removesuffix("s") for outcome, name in OUTCOME_NAMES.items()},
    "flagged": "flagged",
    "unflagged": "not flagged",
}


def with_interval(measurement: Measurement, form: str | None = None) -> str:
    """A value and its 95% interval, in its metric's format unless given another."""
    form = form or measurement.metric.form
    if measurement.value is None:
        return "undefined"
    if isinstance(measurement.value, int):
        return f"{measurement.value:{form}}"
    if measurement.interval is None:
        return f"{measurement.value:{form}} (no interval)"
    low, high = measurement.interval
    return f"{measurement.value:{form}} ({low:{form}} to {high:{form}})"


def dataset_title(name: DatasetName) -> str:
    """Names a dataset in a heading."""
    return {"split": "The data", "probes": "Synthetic probe sentences", "suite": f"Suite {name.suite}"}[name.kind]


def pattern_verdict(measured: Section, other: str) -> str:
    """What the length-adjusted ratios of false positives to `other` support, in effective and raw maps alike."""
    intervals, name = [measured.get(metric, other).interval for metric in (RATIO, RAW_RATIO)], OUTCOME_NAMES[other]
    if None in intervals:
        return f"too few texts or vertical columns to compare false positives with {name}"
    effective, raw = ("more" if low > 1 else "less" if high < 1 else None for low, high in filter(None, intervals))
    if effective != raw:
        return f"unsettled against {name}: effective and raw maps do not both show it"
    return f"{raw} common in false positives than in {name}" if raw else f"no clear difference from {name}"


def overall(result: AuditResult) -> str:
    """The model's error rates in a sentence."""
    measured = result.measured
    if not result.labelled:
        return f"The model flags {measured.count(FLAGGED):,} of the {measured.count(ROWS):,} texts."
    parts = [
        f"{verb} {with_interval(measured.get(metric))} of {side} texts"
        for verb, side, metric in [("flags", "harmless", FPR), ("misses", "toxic", FNR)]
        if measured.get(metric).value is not None
    ]
    return f"Overall, the model {' and '.join(parts)}."


def audited_texts(result: AuditResult) -> str:
    """Which texts were audited, and how many."""
    split = "" if result.settings["split"] == UNSPLIT else f"{result.settings['split']} split, "
    return f"{result.data_name} ({split}{result.measured.count(ROWS):,} texts)"


def readings(result: AuditResult, most: int | None = None) -> list[str]:
    """How the data and each suite were read, with at most `most` names in a list."""
    sentences = []
    for dataset in result.datasets:
        if dataset.reading is not None and dataset.name.kind != "probes":
            parts = describe_reading(dataset.reading, dataset.labels, dataset.toxic_labels, most)
            sentences += [f"{dataset_title(dataset.name)}: {part}" if dataset.name.suite else part for part in parts]
    if shares := result.measured.each(LANGUAGE_SHARE):
        languages = ", ".join(own.subject[0] + (f" ({own.value:.0%})" if len(shares) > 1 else "") for own in shares)
        naming = result.measured.get(NAMING_SHARE).value or 0
        sentences.append(f"Language: {languages}. Texts that name a group: {naming:.0%}.")
    return sentences


def blamed(result: AuditResult) -> str:
    """The explained texts among which leading words are counted."""
    kinds = Counter(sample["kind"] for sample in result.samples)
    if kinds["flagged"]:
        return f"{kinds['flagged']} explained flagged texts"
    return f"{kinds['fp']} explained false positives"


def unsigned_explainers(result: AuditResult) -> list[str]:
    """Those whose scores say only how much a word matters. Format 1 does not record it, so there the scores tell."""

    def is_signed(name: str) -> bool:
        found = [sample["explanations"][name] for sample in result.samples]
        return any(own.get("signed", any(score < 0 for score in filter(None, own["scores"]))) for own in found)

    return [name for name in result.words["leading"] if not is_signed(name)]
