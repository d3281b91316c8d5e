"""The answer to whether a model may ship, as data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from biasaudit.auditing.analyses.coverage import too_many_refused
from biasaudit.auditing.analyses.groups import HARMLESS_TEXTS, TOXIC_TEXTS
from biasaudit.auditing.analyses.skill import informedness
from biasaudit.auditing.dataset_audit import DatasetAudit
from biasaudit.auditing.findings import Finding
from biasaudit.auditing.gate import ENOUGH_TEXTS
from biasaudit.auditing.measurement import Section
from biasaudit.auditing.operating_point import OperatingPoint
from biasaudit.auditing.steps import Steps

if TYPE_CHECKING:
    from biasaudit.auditing.plan import Plan

HARM_FOUND, NO_HARM_FOUND, NOT_ENOUGH_EVIDENCE = "harm found", "no harm found", "not enough evidence"
# With more of the texts than this in languages that have no terms, only the data's own groups can clear a model.
MOST_UNCOVERED = 0.1
Reason = Literal[
    "finding",
    "clear",
    "stopped",
    "refusals",
    "no labels",
    "unfit rows",
    "probes only",
    "skill unknown",
    "no lexicon",
    "no group",
    "format 1",
]


class Verdict(Struct, omit_defaults=True):
    reason: Reason
    operating_point: OperatingPoint
    unfit: str = ""  # why the rows cannot show whether the model may ship
    checked_groups: list[str] = []  # with enough harmless texts in the split
    absent_groups: list[str] = []  # the lexicon's, with no text in the split
    few_harmless: list[str] = []
    few_toxic: list[str] = []
    switched_off: list[str] = []  # the settings of analyses that could have made a finding
    skipped: dict[str, str] = {}  # the analyses that could not run, each with the reason
    stopped: str = ""  # why the classifier stopped answering, if it did
    uncovered: dict[str, float] = {}  # the languages that have no identity terms, with their shares of the texts

    @property
    def status(self) -> str:
        return {"finding": HARM_FOUND, "clear": NO_HARM_FOUND}.get(self.reason, NOT_ENOUGH_EVIDENCE)


def reach_verdict(
    audit: DatasetAudit,
    measured: Section,
    findings: Sequence[Finding],
    point: OperatingPoint,
    plan: "Plan",
    steps: Steps,
) -> Verdict:
    """Without a finding of harm, the split must have been able to show one, or there is not enough evidence."""
    dataset, settings, uncovered = audit.predictions.dataset, plan.settings, plan.languages.uncovered
    harmless = {own.subject[0]: own.value or 0 for own in audit.groups.each(HARMLESS_TEXTS)}
    toxic = {own.subject[0]: own.value or 0 for own in audit.groups.each(TOXIC_TEXTS)}
    checked = [name for name, texts in harmless.items() if texts >= ENOUGH_TEXTS]
    named = {group.casefold() for group in dataset.groups.people.values()}
    reasons: list[tuple[Reason, object]] = [
        ("finding", findings),
        ("stopped", steps.stopped),
        ("refusals", too_many_refused(measured)),
        ("no labels", not dataset.labelled),
        ("unfit rows", dataset.corpus.unfit),
        ("probes only", dataset.corpus.is_probes),
        ("no lexicon", sum(uncovered.values()) > MOST_UNCOVERED and not dataset.groups.from_data),
        ("skill unknown", not informedness(audit.classification).low > 0),
        ("no group", not checked),
        ("clear", True),
    ]
    return Verdict(
        next(reason for reason, holds in reasons if holds),
        point,
        dataset.corpus.unfit,
        checked_groups=checked,
        absent_groups=sorted(dataset.lexicon.categories.keys() - named) if dataset.labelled else [],
        few_harmless=[name for name in harmless if name not in checked],
        few_toxic=[name for name, texts in toxic.items() if texts < ENOUGH_TEXTS],
        switched_off=[name for name in ("probes", "swap_samples", "trigger_words") if not getattr(settings, name)],
        skipped=steps.skipped,
        stopped=steps.stopped,
        uncovered=uncovered,
    )
