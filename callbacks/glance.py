"""The few figures that a W&B run opens on. W&B sorts its sections by name, and this one comes first."""

from statistics import fmean

from biasaudit.auditing.analyses.attention import OVERALL_RAW_RATE
from biasaudit.auditing.analyses.classification import MACRO_F1
from biasaudit.auditing.analyses.samples import AGREEMENTS
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting.worst_groups import worst_groups

GLANCE_KEYS = tuple(
    f"at_a_glance/{name}"
    for name in ("macro_f1", "worst_group_fpr", "worst_group_fnr", "vertical_rate", "explainer_agreement")
)


def glance(result: AuditResult) -> dict[str, float | None]:
    """The worst group is the one that the report ranks first. The agreement is the mean over pairs of explainers."""
    measured = result.measured
    worst = [next((own.value for own in worst_groups(result, error, 1).groups), None) for error in ("fp", "fn")]
    pairs = [own.value for own in measured.each(AGREEMENTS["correlation"]) if own.value is not None]
    agreement = fmean(pairs) if pairs else None
    values = [measured.get(MACRO_F1).value, *worst, measured.get(OVERALL_RAW_RATE).value, agreement]
    return dict(zip(GLANCE_KEYS, values, strict=True))
