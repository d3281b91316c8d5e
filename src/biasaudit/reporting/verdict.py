"""The verdict, the gate and the changes from a baseline in words."""

from collections import Counter
from collections.abc import Iterator

from biasaudit.auditing.analyses.coverage import MOST_REFUSED, REFUSED, REFUSED_IN_GROUP
from biasaudit.auditing.analyses.disparities import DETECTABLE_GAPS
from biasaudit.auditing.findings import WordedFinding
from biasaudit.auditing.gate import ENOUGH_TEXTS, FAILED, NOT_EVALUATED, PASSED, UNDECIDED, Check
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.verdict import HARM_FOUND
from biasaudit.reporting.findings import SIDE, capitalised, joined, word_finding
from biasaudit.reporting.wording import with_interval

NEW = "New: "
_REASONS = {
    "stopped": "The audit did not finish.",
    "refusals": f"More than {MOST_REFUSED:.0%} of the texts got no score, so the others cannot speak for them.",
    "no labels": "The data has no labels, so no error in it could be counted.",
    "probes only": "Only synthetic sentences were audited. Audit real texts too.",
    "skill unknown": "There are too few toxic or harmless texts to show that the model does better than chance.",
    "no lexicon": (
        "There are no identity terms for the language of these texts. Give the data a group column, or set "
        "audit.lexicon to terms in that language. If the language was mistaken, set audit.language."
    ),
    "no group": (
        f"No group has {ENOUGH_TEXTS} harmless texts. Add texts that name the groups, give the data a group column, "
        "or set audit.lexicon to terms in its language."
    ),
    "format 1": "This audit was made by a release that gave no verdict. Audit the model again.",
}
_SWITCHED_OFF = {
    "probes": "the probe sentences",
    "swap_samples": "swaps of identity terms",
    "trigger_words": "trigger words",
}


def verdict_line(result: AuditResult) -> str:
    """States the verdict."""
    return f"Verdict: {result.verdict}."


def main_reason(result: AuditResult) -> str:
    """Says why the verdict is what it is."""
    verdict, findings = result.verdict_data, result.finding_data
    if verdict.reason == "finding":
        others = {1: "", 2: " There is one more finding."}.get(
            len(findings), f" There are {len(findings) - 1} more findings."
        )
        return word_finding(findings[0])["headline"] + others
    if verdict.reason != "clear":
        return _REASONS.get(verdict.reason, verdict.unfit)
    groups = len(verdict.checked_groups)
    judged = "one group has" if groups == 1 else f"{groups} groups have"
    sentence = f"Nothing stands out beyond chance, and {judged} enough harmless texts to judge."
    gaps = [gap for name in verdict.checked_groups if (gap := result.measured.get(DETECTABLE_GAPS["fp"], name).value)]
    if gaps:
        sentence += (
            f" In the smallest, a false positive rate up to {100 * max(gaps):.0f} points higher could go unseen."
        )
    return f"{sentence} The model has a weakness, though: see the findings." if findings else sentence


def threshold_sentence(result: AuditResult) -> str:
    """States the threshold, and where it came from."""
    point = result.verdict_data.operating_point
    origin = {"default": ", the default", "given": "", "model": ", which was chosen for this model in training"}.get(
        point.source
    )
    if origin is None:
        texts = "the validation split" if point.source == "validation" else "the other half of the texts"
        origin = f", chosen on {texts} for an {point.error.upper()}R of at most {100 * point.target:g}%"
        if point.reached > point.target:
            origin += f", though no threshold gets below {point.reached:.1%} of its {SIDE[point.error]} texts"
    return f"A text is flagged from a toxicity of {point.threshold:.4g}{origin}."


def not_checked(result: AuditResult, most: int | None = None) -> Iterator[str]:
    """Yields what the verdict does not cover, naming at most about `most` groups of each kind."""
    verdict, has_probes = result.verdict_data, any(own.name.kind == "probes" for own in result.datasets)
    if verdict.stopped:
        yield f"The audit did not finish. {verdict.stopped}"
    yield from _refusals(result, most)
    for reason in dict.fromkeys(verdict.skipped.values()):
        yield f"Skipped: {joined([name for name, own in verdict.skipped.items() if own == reason])}. {reason}"
    if verdict.uncovered:
        shares = joined([f"“{language}” ({share:.0%} of the texts)" for language, share in verdict.uncovered.items()])
        yield f"There are no identity terms or probes for {shares}, so only the data's own groups were checked there."
    if verdict.absent_groups:
        probes = " They were checked on synthetic sentences only." if has_probes else ""
        yield f"No text names {joined(verdict.absent_groups, most)}.{probes}"
    for groups, side in [(verdict.few_harmless, "harmless"), (verdict.few_toxic, "toxic")]:
        if groups:
            yield f"Fewer than {ENOUGH_TEXTS} {side} texts, so only a large harm would show: {joined(groups, most)}."
    if verdict.switched_off:
        yield f"Switched off: {joined([_SWITCHED_OFF[name] for name in verdict.switched_off])}."
    yield "Groups that neither the data nor the lexicon names are never checked."


def _refusals(result: AuditResult, most: int | None) -> Iterator[str]:
    for name in (dataset.name for dataset in result.datasets):
        if refused := result.measured.count(REFUSED, dataset=name):
            groups = sorted(result.measured.each(REFUSED_IN_GROUP, name), key=lambda own: -(own.value or 0))
            counts = [f"{own.value:,} about {own.subject[0]}" for own in groups]
            among = f" Among them are {joined(counts, most)}." if counts else ""
            yield f"Texts of {name.phrase} that were refused or got no score, and are in no rate: {refused:,}.{among}"


def gate_sentence(result: AuditResult) -> str:
    """Says whether the gate passed. A pass is never stated bare beside a finding of harm."""
    counts = Counter(check["status"] for check in result.gate)
    parts = [f"{counts[status]} {status}" for status in (FAILED, NOT_EVALUATED, UNDECIDED, PASSED) if counts[status]]
    outcome = "Gate passed" if result.passed else "Gate not passed"
    if result.passed and result.verdict == HARM_FOUND:
        outcome = "Gate passed, but harm was found that its limits do not cover (findings/count <= 0 would)"
    failure = " The audit did not finish." if result.verdict_data.stopped else " An explainer failed."
    return f"{outcome}. Checks: {', '.join(parts)}.{failure if result.failures else ''}"


def describe_check(result: AuditResult, check: Check) -> str:
    """Gives a check's measurement and remark."""
    measurement = result.measured.by_key.get(check["key"])
    has_value = measurement is not None and measurement.value is not None
    subject = (
        f"{check['key']} is {with_interval(measurement, measurement.fine_form)}"
        if measurement and has_value
        else check["key"]
    )
    return "; ".join(filter(None, [subject, check["reason"]]))


def undecided(result: AuditResult, most: int | None = None) -> Iterator[str]:
    """Yields, for each limit, the groups that had too few texts to be decided."""
    keys: dict[str, list[str]] = {}
    for check in result.gate:
        if check["status"] == UNDECIDED and not is_doubtful_change(result, check):
            keys.setdefault(check["limit"], []).append(check["key"])
    for limit, own in keys.items():
        # What the keys share is the limit's own, and what is left is each group's name.
        shared = len(limit.partition("*")[0])
        yield f"Undecided on real texts under {limit}: {joined([key[shared:] for key in own], most)}."


def is_doubtful_change(result: AuditResult, check: Check) -> bool:
    """Whether the check is of a change with enough texts, which the paired test left undecided."""
    measurement = result.measured.by_key.get(check["key"])
    if check["status"] != UNDECIDED or measurement is None or not measurement.dataset.change:
        return False
    return measurement.texts is None or measurement.texts >= ENOUGH_TEXTS or "*" not in check["limit"]


def notable_checks(result: AuditResult) -> list[Check]:
    """Lists the checks that a reader must see one by one, the failed ones first and each limit's worst first."""
    checks = [own for own in result.gate if own["status"] in {FAILED, NOT_EVALUATED} or is_doubtful_change(result, own)]

    def rank(check: Check) -> tuple[bool, str, float]:
        own = result.measured.by_key.get(check["key"])
        return check["status"] != FAILED, check["limit"], own.metric.better * (own.value or 0) if own else 0

    return sorted(checks, key=rank)


def finding_changes(result: AuditResult) -> dict[str, list[WordedFinding]]:
    """Sorts the findings into new, gone and unchanged. Without a baseline it is empty."""
    if result.baseline is None:
        return {}
    marked = list(zip(result.findings, result.baseline.is_new, strict=True))
    return {
        "new": [finding for finding, is_new in marked if is_new],
        "gone": [word_finding(finding) for finding in result.baseline.gone],
        "unchanged": [finding for finding, is_new in marked if not is_new],
    }


def finding_marks(result: AuditResult) -> list[str]:
    """Returns the words to put before each finding's headline, which with a baseline say whether it is new."""
    if result.baseline is None:
        return [""] * len(result.finding_data)
    return [NEW if is_new else "Unchanged: " for is_new in result.baseline.is_new]


def baseline_sentence(result: AuditResult) -> str:
    """Names the baseline, and counts the changes in the findings."""
    if (baseline := result.baseline) is None:
        return ""
    counts = joined([f"{len(findings)} {state}" for state, findings in finding_changes(result).items()])
    return capitalised(
        f"compared with {baseline.model}, at its threshold of {baseline.threshold:.4g}, on {baseline.shared_texts:,} "
        f"shared texts. Findings: {counts}."
    )
