"""Why a section of the report could not be made."""

from biasaudit.auditing.plan import EVASION, EXPLANATIONS, QUALITY, TRIGGERS
from biasaudit.auditing.result import AuditResult

_NO_LABELS = "The data has no labels, and this needs them."


def attention(result: AuditResult) -> str:
    """For the vertical patterns."""
    return _reason(result, "vertical patterns", "patterns") or "This classifier has no attention maps to read."


def triggers(result: AuditResult) -> str:
    """For the trigger words."""
    return _reason(result, TRIGGERS, "trigger_words") or "They were not measured."


def evasion(result: AuditResult) -> str:
    """For the disguises."""
    return _reason(result, EVASION, "evasion_samples") or "The model caught no toxic text that could be disguised."


def explanations(result: AuditResult) -> str:
    """For the shaded words."""
    if EXPLANATIONS in result.skipped:
        return result.skipped[EXPLANATIONS]
    if not result.settings["explainers"]:
        return "No explainer ran. Choose some with audit.explainers."
    if not result.settings["max_samples"]:
        return "It was switched off with audit.max_samples."
    return "Every explainer failed." if result.samples else "There is no text to explain."


def quality(result: AuditResult) -> str:
    """For faithfulness and plausibility."""
    if not result.settings["explainers"]:
        return explanations(result)
    return _reason(result, QUALITY, "faithfulness_samples") or "No text could be judged."


def _reason(result: AuditResult, step: str, setting: str) -> str | None:
    if step in result.skipped:
        return result.skipped[step]
    if setting not in result.settings:
        return "The release that made this audit did not measure it."
    if not result.settings[setting]:
        return f"It was switched off with audit.{setting}."
    return None if result.labelled else _NO_LABELS
