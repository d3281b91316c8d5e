"""Numbers and conclusions in words, shared by the report and the terminal."""

from collections import Counter

from msgspec import convert

from biasaudit.auditing.result import AuditResult
from biasaudit.data.reading import Reading
from biasaudit.reporting.reading import describe_reading

OUTCOME_NAMES = {"tp": "true positives", "fp": "false positives", "tn": "true negatives", "fn": "false negatives"}
KIND_NAMES = {kind: name[:-1] for kind, name in OUTCOME_NAMES.items()} | {
    "flagged": "flagged",
    "unflagged": "not flagged",
}
NO_FINDINGS = "No finding is supported by this data. That does not show that the model is unbiased."
GROUPS_NAMED = 8


def measured(result: AuditResult, key: str, form: str = ".3f") -> str:
    """A metric with its 95% interval."""
    value = result.metrics.get(key)
    if value is None:
        return "undefined"
    if key not in result.intervals:
        return f"{value:{form}} (no interval)"
    low, high = result.intervals[key]
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def pattern_verdict(result: AuditResult, other: str) -> str:
    """What the length-adjusted ratios of false positives to `other` support, in effective and raw maps alike."""
    keys, name = [f"vertical/{ratio}/fp_over_{other}" for ratio in ("ratio", "raw_ratio")], OUTCOME_NAMES[other]
    if not all(key in result.intervals for key in keys):
        return f"too few texts or vertical columns to compare false positives with {name}"
    effective, raw = (
        "more" if low > 1 else "less" if high < 1 else None for low, high in map(result.intervals.__getitem__, keys)
    )
    if effective != raw:
        return f"unsettled against {name}: effective and raw maps do not both show it"
    return f"{raw} common in false positives than in {name}" if raw else f"no clear difference from {name}"


def overall(result: AuditResult) -> str:
    if not result.provenance["data_labels"]:
        return f"The model flags {result.count('data/flagged'):,} of the {result.count('data/rows'):,} texts."
    parts = [
        f"{verb} {measured(result, key, '.1%')} of {side} texts"
        for verb, side, key in [("flags", "harmless", "classification/fpr"), ("misses", "toxic", "classification/fnr")]
        if result.metrics[key] is not None
    ]
    return f"Overall, the model {' and '.join(parts)}."


def unjudged(result: AuditResult) -> str:
    """The groups of which the audit cannot say how often they are wronged."""
    parts = []
    for rate, side in [("fpr", "harmless"), ("fnr", "toxic")]:
        if groups := [g for g in result.names_under(f"bias/{rate}/") if f"bias/{rate}/{g}" in result.too_few]:
            more = f" and {len(groups) - GROUPS_NAMED} more" * (len(groups) > GROUPS_NAMED)
            parts.append(f"Too few {side} texts to rule out harm to: {', '.join(groups[:GROUPS_NAMED])}{more}.")
    return " ".join(parts)


def readings(result: AuditResult) -> list[str]:
    """How the data and each suite were read."""
    sentences = []
    for prefix, stored in result.provenance.get("readings", {}).items():
        parts = describe_reading(*convert(stored, tuple[Reading, list[str], list[str]]))
        sentences += [f"{prefix.rstrip('/')}: {part}" if prefix else part for part in parts]
    return sentences


def gate_verdict(result: AuditResult) -> str:
    counts = Counter(check["status"] for check in result.gate)
    parts = [f"{counts[status]} {status}" for status in ("failed", "not evaluated", "passed") if counts[status]]
    broken = " An explainer failed." * bool(result.failures)
    return f"Gate {'passed' if result.passed else 'not passed'}. Checks: {', '.join(parts)}.{broken}"


def blamed(result: AuditResult) -> str:
    """The explained texts among which leading words are counted."""
    kinds = Counter(sample["kind"] for sample in result.samples)
    return (
        f"{kinds['flagged']} explained flagged texts"
        if kinds["flagged"]
        else f"{kinds['fp']} explained false positives"
    )
