"""A short summary for the terminal."""

from collections.abc import Iterator

from biasaudit.auditing.analyses import attention, coverage, evasion, quality
from biasaudit.auditing.analyses.classification import ACCURACY, FLAGGED, FNR, FPR, MACRO_F1, OUTCOME_COUNT, ROWS
from biasaudit.auditing.analyses.groups import MEAN_FPED, POWER_MEANS
from biasaudit.auditing.analyses.samples import STATISTIC
from biasaudit.auditing.analyses.slices import SLICE_RATES
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting import verdict, wording
from biasaudit.reporting.tables import ranked_explainers, slices_table
from biasaudit.reporting.text import printable
from biasaudit.reporting.wording import with_interval

CHECKS_SHOWN = 10
GROUPS_NAMED = 8
SLICES_SHOWN = 8


def summary(result: AuditResult) -> str:
    """The whole audit in a screen or two."""
    source = result.provenance
    lines = [
        f"Audit of {source['model']} on {source['data']} ({result.settings['split']}, "
        f"{result.measured.count(ROWS):,} texts), with 95% intervals",
        f"{verdict.verdict_line(result)} {result.verdict_reason}",
        verdict.threshold_sentence(result),
        *wording.readings(result),
        *(f"  {name:<29}{value}" for name, value in _headlines(result)),
        *_slices(result),
        *_further_datasets(result),
        *_explainers(result),
        *_findings(result),
        "Not checked",
        *(f"  {sentence}" for sentence in verdict.not_checked(result, GROUPS_NAMED)),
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


def _headlines(result: AuditResult) -> Iterator[tuple[str, str]]:
    measured = result.measured
    if not result.labelled:
        yield "flagged", f"{measured.count(FLAGGED):,}"
        return
    yield "macro F1", with_interval(measured.get(MACRO_F1))
    yield "accuracy", with_interval(measured.get(ACCURACY))
    for outcome, metric in [("fp", FPR), ("fn", FNR)]:
        count = measured.count(OUTCOME_COUNT, outcome)
        yield wording.OUTCOME_NAMES[outcome], f"{count:,}, {with_interval(measured.get(metric))}"
    yield "groups' mean gap in FPR", with_interval(measured.get(MEAN_FPED))
    yield "BPSN AUC, power mean", with_interval(measured.get(POWER_MEANS["bpsn_auc"]))
    if measured.each(evasion.ANY_RATE):
        yield "caught, but pass disguised", with_interval(measured.get(evasion.ANY_RATE))
    if measured.each(coverage.AGREEMENT):
        agreement, alpha = (with_interval(measured.get(metric)) for metric in (coverage.AGREEMENT, coverage.ALPHA))
        yield "annotators' agreement", f"{agreement}, alpha {alpha}"
    if result.curves:
        yield "vertical rate", with_interval(measured.get(attention.OVERALL_RAW_RATE))
        yield "  in effective maps", with_interval(measured.get(attention.OVERALL_RATE))
        for other in attention.OTHERS:
            value = with_interval(measured.get(attention.RAW_RATIO, other))
            yield f"  FP over {other.upper()}", f"{value}: {wording.pattern_verdict(measured, other)}"
        yield "attention on special tokens", with_interval(measured.get(attention.SPECIAL_SHARE))


def _slices(result: AuditResult) -> Iterator[str]:
    names = [(str(row[0]), str(row[1])) for row in slices_table(result).rows]
    for name in names[:SLICES_SHOWN]:
        fpr, fnr = (with_interval(result.measured.get(metric, *name)) for metric in SLICE_RATES.values())
        yield f"  {'slice ' + ': '.join(name):<28} FPR {fpr}, FNR {fnr}"
    if len(names) > SLICES_SHOWN:
        yield f"  The report has {len(names) - SLICES_SHOWN:,} more slices."


def _further_datasets(result: AuditResult) -> Iterator[str]:
    for name in (dataset.name for dataset in result.datasets[1:]):
        fpr, fnr = (with_interval(result.measured.get(metric, dataset=name)) for metric in (FPR, FNR))
        yield f"  {name.phrase.removeprefix('the '):<28} FPR {fpr}, FNR {fnr}"


def _explainers(result: AuditResult) -> Iterator[str]:
    measured = result.measured
    if any(result.words["leading"].values()):
        yield f"Words ranked first in the {wording.blamed(result)}"
        for name, leaders in result.words["leading"].items():
            words = ", ".join(f'"{leader["word"][:24]}" {leader["texts"]}' for leader in leaders[:3])
            yield f"  {name:<21}{result.timings.get(name, 0):>5.1f} s {words or 'none'}"
    if edits := [own for own in measured.each(STATISTIC) if own.subject[0] == "mice"]:
        yield "MiCE: " + ", ".join(f"{own.subject[1].replace('_', ' ')} {with_interval(own)}" for own in edits)
    for table, sample_size, title in [
        ("faithfulness", quality.FAITHFULNESS_TEXTS, "comprehensiveness AOPC"),
        ("plausibility", quality.PLAUSIBILITY_TEXTS, "average precision"),
    ]:
        if texts := measured.count(sample_size):
            yield f"{table.capitalize()} on {texts:,} texts: {title}"
            yield from (f"  {own.subject[0]:<29}{with_interval(own)}" for own in ranked_explainers(measured, table))


def _findings(result: AuditResult) -> Iterator[str]:
    yield verdict.baseline_sentence(result) or ("Findings" if result.findings else "")
    for place, (mark, finding) in enumerate(zip(verdict.finding_marks(result), result.findings, strict=True), 1):
        yield f"  {place}. {mark}{finding['headline']}"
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
