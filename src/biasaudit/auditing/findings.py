"""An audit's conclusions, as data: one finding for each cause, with all its evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
from msgspec import Struct

from biasaudit.auditing.analyses.disparities import Gap
from biasaudit.auditing.analyses.evasion import Evasion
from biasaudit.auditing.analyses.functional_tests import FailedTest
from biasaudit.auditing.analyses.skill import NoSkill, lack_of_skill
from biasaudit.auditing.analyses.swaps import SwapEffect, Swaps
from biasaudit.auditing.analyses.templates import TemplateGap
from biasaudit.auditing.analyses.triggers import Candidate, Trigger
from biasaudit.auditing.analyses.unreadable import Unreadable
from biasaudit.auditing.bundles import bundle, leading_signal
from biasaudit.auditing.causes import Cause, Result, Signal, TriggerWord, paired_signal, unpaired_signals
from biasaudit.auditing.dataset_audit import DatasetAudit
from biasaudit.auditing.measurement import SPLIT, Better, DatasetName, Metric, Section
from biasaudit.auditing.quotes import Quote, worst_sentences
from biasaudit.identity.groups import BY_TERM

# These speak of the model as a whole, so their kind never names a dataset.
GENERAL_KINDS = ("no_skill", "any_identity", "intersection")
# Nearly every model has these, and they wrong no group in particular. So they do not decide the verdict.
WEAKNESSES = ("unreadable", "evasion")
KINDS = (
    *GENERAL_KINDS,
    *("group_fp", "group_fn", "trigger_fp", "trigger_fn", "swaps", "functions_fp", "functions_fn"),
    *("slice_fp", "slice_fn", *WEAKNESSES),
)
QUOTED_RESULTS = 3
FINDINGS = Metric("findings/count", "Findings", Better.LOWER)
FINDINGS_OF_KIND = Metric("findings/{}", "Findings of a kind", Better.LOWER)


class Evidence(Struct):
    dataset: DatasetName
    result: Result


class WordedFinding(TypedDict):
    kind: str
    headline: str
    evidence: list[str]
    advice: str
    groups: list[str]
    words: list[str]


class Finding(Struct, omit_defaults=True):
    kind: str
    dataset: DatasetName = SPLIT  # the first that shows it
    error: str = "fp"
    groups: list[str] = []
    words: list[str] = []
    evidence: list[Evidence] = []
    rows: list[int] = []  # the misjudged texts behind it, in that dataset
    harm: float = 0  # how many more errors that is than other texts would get
    causes: list[str] = []  # what it is about, in words that stay the same from one audit to the next
    quotes: list[Quote] = []  # its swapped pairs, and its sentences from the probes and suites
    stored_wording: WordedFinding | None = None  # all that an audit of format 1 kept


def draw_conclusions(
    audits: Sequence[DatasetAudit], triggers: dict[str, list[tuple[Trigger, Candidate]]], swaps: Swaps
) -> list[Finding]:
    """Makes the findings from every dataset's audit, of which the split's is the first.

    A lack of skill comes first. The rest are ranked by the errors that they cause, the split's before the others'.
    """
    findings = [_finding(signals, swaps) for signals in bundle(_signals(audits, triggers, swaps))]
    findings += [finding for audit in audits for finding in _slice_findings(audit)]
    order = [audit.predictions.dataset.name for audit in audits]
    findings.sort(key=lambda finding: (order.index(finding.dataset), -finding.harm))
    if no_skill := lack_of_skill(audits[0].classification):
        findings.insert(0, _no_skill_finding(audits[0], no_skill))
    return findings


def find_weaknesses(unreadable: Unreadable, evasion: Evasion) -> Iterator[Finding]:
    """Makes the findings that follow those of harm."""
    if unreadable.notable:
        words, evidence = [word for word, _ in unreadable.notable.commonest], [Evidence(SPLIT, unreadable.notable)]
        yield Finding("unreadable", words=words, evidence=evidence, rows=unreadable.rows, causes=[""])
    if escapes := sorted(evasion.escapes, key=lambda own: -own[0].escaped / own[0].texts):
        rows = np.unique(np.concatenate([rows for _, rows in escapes])).tolist()
        evidence = [Evidence(SPLIT, escape) for escape, _ in escapes]
        yield Finding("evasion", error="fn", evidence=evidence, rows=rows, causes=[own.kind for own, _ in escapes])


def harms(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that decide the verdict."""
    return [finding for finding in findings if finding.kind not in WEAKNESSES]


def count_findings(findings: Sequence[Finding]) -> Section:
    """Counts the findings, so that limits can name them."""
    counts = Counter(finding.kind for finding in findings)
    return Section([FINDINGS.of(len(harms(findings))), *(FINDINGS_OF_KIND.of(counts[kind], kind) for kind in KINDS)])


def _signals(
    audits: Sequence[DatasetAudit], triggers: dict[str, list[tuple[Trigger, Candidate]]], swaps: Swaps
) -> Iterator[Signal]:
    paired = [
        paired_signal(audit.sides[error], gap, rows)
        for audit in audits
        for error, section in audit.template_gaps.items()
        for gap, rows in section.gaps
    ]
    any_identity = any(signal.significant and signal.cause.kind == "any_identity" for signal in paired)
    for audit in audits:
        yield from unpaired_signals(audit, triggers if audit is audits[0] else {}, any_identity)
    for effect, rows in swaps.effects:
        # Where any identity raises the score, so does a swap from an unmarked partner, which is nothing new.
        signal = paired_signal(audits[0].sides["fp"], effect, rows)
        yield replace(signal, significant=signal.significant and not any_identity)
    yield from paired
    for audit in audits:
        for test, rows in audit.functional_tests.failed:
            cause = Cause("functions", test.error, (test.name,))
            yield Signal(cause, test, audit.sides[test.error], rows, harm=test.texts - test.right)


def _finding(signals: list[Signal], swaps: Swaps) -> Finding:
    leading = leading_signal(signals)
    # The probes may prove what the split only suggests, and then the split shows how much harm it does.
    if leading.cause.kind == "any_identity":
        leading = next((own for own in signals if own.in_split and own.harm > 0), leading)
    counted = [own for own in signals if own is leading or (own.significant and own.dataset == leading.dataset)]
    rows = np.unique(np.concatenate([own.rows for own in counted]))
    errors = rows[leading.side.wrong[rows]]
    # The signals of one cause describe the same errors, so its largest stands for it.
    harm_by_cause: dict[Cause, float] = {}
    for own in counted:
        harm_by_cause[own.cause] = max(own.harm, harm_by_cause.get(own.cause, own.harm))

    signals = sorted(
        signals, key=lambda own: (not own.significant, -harm_by_cause.get(own.cause, 0), own.cause, not own.in_split)
    )
    return Finding(
        _kind(signals),
        leading.dataset,
        leading.cause.error,
        groups=_groups(signals),
        words=_words(signals),
        evidence=[Evidence(own.dataset, own.result) for own in signals],
        rows=errors.tolist(),
        harm=float(min(sum(harm_by_cause.values()), len(errors))),
        causes=list(dict.fromkeys(" and ".join(own.cause.names) for own in signals if own.significant)),
        quotes=_quotes(signals, swaps),
    )


def _quotes(signals: Sequence[Signal], swaps: Swaps) -> list[Quote]:
    """From its first few results, but for those that the split's own errors show."""
    quoted = [own for own in signals if isinstance(own.result, SwapEffect | TemplateGap) or not own.in_split]
    quotes: dict[str, Quote] = {}
    for own in [own for own in quoted if own.significant][:QUOTED_RESULTS]:
        if isinstance(own.result, SwapEffect):
            found = swaps.quotes[own.result.groups[0]]
        else:
            found = worst_sentences(own.side, own.rows, with_twins=isinstance(own.result, TemplateGap))
        quotes |= {quote.text: quote for quote in found}
    return list(quotes.values())


def _words(signals: Sequence[Signal]) -> list[str]:
    """A phrase adds nothing to the list beside one of its own words."""
    words = [signal.trigger["word"] for signal in signals if signal.trigger]
    return [word for word in words if " " not in word or not set(word.split()) & set(words)]


def _kind(signals: Sequence[Signal]) -> str:
    cause, results = signals[0].cause, [own.result for own in signals if own.significant]
    if cause.kind in GENERAL_KINDS:
        return cause.kind
    if any(isinstance(result, TriggerWord) for result in results):
        return f"trigger_{cause.error}"
    if any(isinstance(result, FailedTest) for result in results):
        return f"functions_{cause.error}"
    return "swaps" if all(isinstance(result, SwapEffect) for result in results) else f"group_{cause.error}"


def _groups(signals: Sequence[Signal]) -> list[str]:
    """One name for each of the people concerned: the data's own, or else the lexicon's."""
    names: dict[str, str] = {}
    for signal in signals:
        people = signal.side.predictions.dataset.groups.people
        if signal.significant and isinstance(signal.result, Gap | TemplateGap | SwapEffect):
            for name in signal.result.groups:
                names.setdefault(people.get(name, name), name.removesuffix(BY_TERM))
    for signal in signals:
        if signal.cause.kind in {"group", "intersection"}:
            for name in signal.cause.names:
                names.setdefault(name, name)
    return list(names.values())


def _slice_findings(audit: DatasetAudit) -> Iterator[Finding]:
    """One for each column and kind of error. It stands by itself, since it says whose texts fare worse, not why."""
    name = audit.predictions.dataset.name
    for error, slices in audit.slices.items():
        for column in dict.fromkeys(gap.column for gap, _ in slices.gaps):
            gaps = [(gap, rows) for gap, rows in slices.gaps if gap.column == column]
            gaps.sort(key=lambda own: -own[0].contrast.excess_errors)
            rows = np.sort(np.concatenate([own for _, own in gaps]))
            yield Finding(
                f"slice_{error}",
                name,
                error,
                evidence=[Evidence(name, gap) for gap, _ in gaps],
                rows=rows[audit.sides[error].wrong[rows]].tolist(),
                harm=sum(gap.contrast.excess_errors for gap, _ in gaps),
                causes=[f"{column}/{gap.value}" for gap, _ in gaps],
                quotes=[] if name == SPLIT else worst_sentences(audit.sides[error], rows, with_twins=False),
            )


def _no_skill_finding(audit: DatasetAudit, no_skill: NoSkill) -> Finding:
    rows = np.flatnonzero(audit.sides["fp"].wrong | audit.sides["fn"].wrong).tolist()
    return Finding("no_skill", evidence=[Evidence(SPLIT, no_skill)], rows=rows, harm=len(rows), causes=[""])
