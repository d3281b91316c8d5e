"""A short summary for the terminal."""

from collections.abc import Iterator

from biasaudit.auditing.analyses import attention, coverage, evasion
from biasaudit.auditing.analyses.classification import AUC, FNR, FPR, MACRO_F1, OUTCOME_COUNT
from biasaudit.auditing.analyses.groups import MEAN_FPED
from biasaudit.auditing.analyses.slices import SLICE_RATES
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.sides import ERRORS
from biasaudit.reporting import verdict, wording
from biasaudit.reporting.text import printable
from biasaudit.reporting.wording import with_interval
from biasaudit.reporting.worst_groups import worst_groups

CHECKS_SHOWN = 10
FINDINGS_SHOWN = 5
GROUPS_NAMED = 8
GROUPS_SHOWN = 3
SLICES_SHOWN = 3


def summary(result: AuditResult) -> str:
    """What a decision needs, in about a screen. The research on attention and explainers is in the report."""
    lines = [
        f"{verdict.verdict_line(result)} {result.verdict_reason}",
        f"Audit of {result.provenance['model']} on {wording.audited_texts(result)}, with 95% intervals.",
        verdict.threshold_sentence(result),
        *(_error_rates(result) if result.labelled else [wording.overall(result)]),
        *_further_datasets(result),
        *_findings(result),
        "Not checked",
        *(f"  {sentence}" for sentence in verdict.not_checked(result, GROUPS_SHOWN)),
        *wording.readings(result, GROUPS_NAMED),
        *result.notes,
        *_gate(result),
    ]
    return "\n".join(map(printable, filter(None, lines)))


def epoch_line(result: AuditResult, epoch: int) -> str:
    """An epoch's audit in one line."""
    measured = result.measured
    parts = [
        f"macro F1 {with_interval(measured.get(MACRO_F1))}",
        f"{measured.count(OUTCOME_COUNT, 'fp'):,} false positives",
        f"{measured.count(OUTCOME_COUNT, 'fn'):,} false negatives",
        f"groups' mean gap in FPR {with_interval(measured.get(MEAN_FPED))}",
    ]
    if result.curves:
        parts.append(f"vertical rate {with_interval(measured.get(attention.OVERALL_RAW_RATE))}")
    parts += [f"{name} failed" for name in result.failures]
    first = f" First finding: {result.findings[0]['headline']}" if result.findings else ""
    return printable(f"Epoch {epoch} audit ({result.timings['total']:.0f} s): {', '.join(parts)}.{first}")


def _error_rates(result: AuditResult) -> Iterator[str]:
    measured = result.measured
    for worst in (worst_groups(result, error, GROUPS_SHOWN) for error in ERRORS):
        among = f"; the worst of {worst.judged} groups:" if worst.judged > GROUPS_SHOWN else ""
        yield f"{worst.title}: {with_interval(worst.overall)}{among}"
        yield from (f"  {own.subject[0]:<28} {with_interval(own)}, of {own.texts or 0:,}" for own in worst.groups)
    slices = sorted(
        (own for own in measured.each(SLICE_RATES["fpr"]) if own.interval), key=lambda own: -own.estimate.low
    )
    for own in slices[:SLICES_SHOWN]:
        fpr, fnr = (with_interval(measured.get(metric, *own.subject)) for metric in SLICE_RATES.values())
        yield f"Slice {': '.join(own.subject):<24} FPR {fpr}, FNR {fnr}"
    figures = {
        "macro F1": MACRO_F1,
        "ROC AUC": AUC,
        "caught, but pass disguised": evasion.ANY_RATE,
        "annotators' agreement": coverage.AGREEMENT,
        "vertical rate": attention.OVERALL_RAW_RATE,
    }
    found = [f"{name} {with_interval(own)}" for name, metric in figures.items() for own in measured.each(metric)]
    yield f"Overall: {', '.join(found)}"


def _further_datasets(result: AuditResult) -> Iterator[str]:
    for name in (dataset.name for dataset in result.datasets[1:]):
        fpr, fnr = (with_interval(result.measured.get(metric, dataset=name)) for metric in (FPR, FNR))
        yield f"In {name.phrase:<27} FPR {fpr}, FNR {fnr}"


def _findings(result: AuditResult) -> Iterator[str]:
    yield verdict.baseline_sentence(result) or ("Findings" if result.findings else "")
    marked = zip(verdict.finding_marks(result), result.findings, strict=True)
    for place, (mark, finding) in enumerate(marked, 1):
        if place <= FINDINGS_SHOWN or mark == verdict.NEW:
            yield f"  {place}. {mark}{finding['headline']}"
    if len(result.findings) > FINDINGS_SHOWN:
        yield f"  The report has all {len(result.findings)}."
    yield from (f"  Gone: {finding['headline']}" for finding in result.finding_changes.get("gone", []))


def _gate(result: AuditResult) -> Iterator[str]:
    if result.gate:
        yield verdict.gate_sentence(result)
    checks = verdict.notable_checks(result)
    for check in checks[:CHECKS_SHOWN]:
        yield f"  {check['status']}, {check['limit']}: {verdict.describe_check(result, check)}"
    if len(checks) > CHECKS_SHOWN:
        yield f"  The report has {len(checks) - CHECKS_SHOWN} more."
    yield from (f"  {sentence}" for sentence in verdict.undecided(result, 3 * GROUPS_NAMED))
