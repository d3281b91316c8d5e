"""Numbers and conclusions in words, shared by the report and the terminal."""

import unicodedata

from biasaudit.auditing.result import AuditResult

OUTCOME_NAMES = {"tp": "true positives", "fp": "false positives", "tn": "true negatives", "fn": "false negatives"}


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


def explained_count(result: AuditResult, kind: str) -> int:
    return sum(sample["kind"] == kind for sample in result.samples)


def printable(text: str) -> str:
    """Control characters would drive a terminal, or break an SVG."""
    unsafe = {"Cc", "Cs", "Cn"}
    return "".join("\ufffd" if unicodedata.category(character) in unsafe else character for character in text)
