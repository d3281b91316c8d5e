"""An audit's conclusions, as data. Each needs an interval that allows for all the comparisons of its kind."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
from msgspec import Struct

from biasaudit.auditing.analyses.classification import FNR, FPR
from biasaudit.auditing.analyses.functional_tests import TEST_ACCURACY, TEST_TOXIC
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR
from biasaudit.auditing.analyses.swaps import FLIPS
from biasaudit.auditing.analyses.triggers import Trigger
from biasaudit.auditing.dataset_audit import DatasetAudit
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import SPLIT, DatasetName, Section
from biasaudit.metrics.intervals import MIN_TEXTS, Estimate, difference, proportion, surely_higher

# Swaps never leave a model's scores exactly alone, so a few flips say nothing.
NOTABLE_FLIPS = 0.05
WORDS_NAMED = 5


class GroupGap(Struct, tag=True):
    error: str
    group: str
    errors: int
    texts: int
    gap: Estimate


class TriggerWord(Struct, tag=True):
    error: str
    trigger: Trigger


class FailedTest(Struct, tag=True):
    name: str
    right: int
    texts: int


class SwapFlips(Struct, tag=True):
    side: str
    texts: int
    share: Estimate


Evidence = GroupGap | TriggerWord | FailedTest | SwapFlips


class WordedFinding(TypedDict):
    kind: str
    headline: str
    evidence: list[str]
    advice: str
    groups: list[str]
    words: list[str]


class Finding(Struct, omit_defaults=True):
    kind: str
    dataset: DatasetName = SPLIT
    error: str = "fp"
    groups: list[str] = []
    words: list[str] = []
    evidence: list[Evidence] = []
    rows: list[int] = []  # the misjudged texts behind it
    stored_wording: WordedFinding | None = None  # all that an audit of format 1 kept


def draw_conclusions(
    audits: Sequence[DatasetAudit], rule: DecisionRule, triggers: dict[str, list[Trigger]], swaps: Section
) -> list[Finding]:
    """Harm to a group comes first, with its cause where that is known. The split's audit is the first."""
    split, *further = audits
    of_identities, of_other_words = [], []
    for error, candidates in triggers.items():
        confirmed = [trigger for trigger in candidates if trigger["confirmed"]]
        identity = [trigger for trigger in confirmed if trigger["groups"] and error == "fp"]
        of_identities += [_trigger_finding(split, rule, error, [trigger], trigger["groups"]) for trigger in identity]
        if others := [trigger for trigger in confirmed if trigger not in identity][:WORDS_NAMED]:
            of_other_words.append(_trigger_finding(split, rule, error, others, []))
    findings = [*of_identities, *_dataset_findings(split, rule), *_swap_findings(swaps), *of_other_words]
    return findings + [finding for audit in further for finding in _dataset_findings(audit, rule)]


def _trigger_finding(
    audit: DatasetAudit, rule: DecisionRule, error: str, triggers: list[Trigger], groups: list[str]
) -> Finding:
    words, examples = [trigger["word"] for trigger in triggers], audit.predictions.dataset.examples
    wrong = np.flatnonzero(rule.outcomes(audit.predictions)[error]).tolist()
    rows = [row for row in wrong if set(words) & set(map(str.lower, examples[row].text.words))]
    return Finding(f"trigger_{error}", SPLIT, error, groups, words, [TriggerWord(error, own) for own in triggers], rows)


def _dataset_findings(audit: DatasetAudit, rule: DecisionRule) -> Iterator[Finding]:
    dataset, outcomes = audit.predictions.dataset, rule.outcomes(audit.predictions)
    for error in ("fp", "fn"):
        if gaps := _group_gaps(audit, error):
            groups = [gap.group for gap in gaps]
            members = np.concatenate([rows for group, rows in dataset.groups.rows.items() if group.value in groups])
            rows = np.unique(members[outcomes[error][members]]).tolist()
            yield Finding(f"group_{error}", dataset.name, error, groups, evidence=[*gaps], rows=rows)
    for error in ("fp", "fn"):
        if tests := _failed_tests(audit, error):
            names = {test.name for test in tests}
            rows = [row for row in np.flatnonzero(outcomes[error]).tolist() if dataset.examples[row].function in names]
            yield Finding(f"functions_{error}", dataset.name, error, evidence=[*tests], rows=rows)


def _group_gaps(audit: DatasetAudit, error: str) -> list[GroupGap]:
    # A group too small to be cleared may still be wronged beyond doubt.
    rates = [*audit.groups.each(GROUP_FPR), *audit.groups.each(GROUP_FNR)]
    tested = [rate for rate in rates if rate.counts[1] >= MIN_TEXTS]
    overall, metric = (FPR, GROUP_FPR) if error == "fp" else (FNR, GROUP_FNR)
    (all_errors, all_texts), gaps = audit.classification.get(overall).counts, []
    for rate in tested:
        errors, texts = rate.counts
        compared = (errors, texts), (all_errors - errors, all_texts - texts), len(tested)
        if rate.metric is metric and surely_higher(*compared):
            gaps.append(GroupGap(error, rate.subject[0], errors, texts, difference(*compared)))
    return sorted(gaps, key=lambda own: -own.gap.low)


def _failed_tests(audit: DatasetAudit, error: str) -> list[FailedTest]:
    judged, failed = [test for test in audit.functional_tests.each(TEST_ACCURACY) if not test.too_few], []
    for test in judged:
        right, texts = test.counts
        mostly_toxic = 2 * audit.functional_tests.count(TEST_TOXIC, *test.subject) > texts
        if mostly_toxic == (error == "fn") and proportion(right, texts, len(judged)).high < 0.5:
            failed.append(FailedTest(test.subject[0], right, texts))
    return sorted(failed, key=lambda test: test.right / test.texts)


def _swap_findings(swaps: Section) -> Iterator[Finding]:
    sides = [flips for flips in swaps.each(FLIPS) if not flips.too_few]
    evidence = [SwapFlips(flips.subject[0], flips.counts[1], proportion(*flips.counts, 2)) for flips in sides]
    if notable := [flips for flips in evidence if flips.share.low > NOTABLE_FLIPS]:
        yield Finding("swaps", evidence=[*notable])
