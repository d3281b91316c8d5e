"""What a reader must know to interpret an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasaudit.auditing.analyses.classification import TRUNCATED
from biasaudit.auditing.analyses.unreadable import UNREADABLE
from biasaudit.auditing.dataset_audit import DatasetAudit
from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.auditing.measurement import Section
from biasaudit.auditing.plan import Plan
from biasaudit.errors import listed
from biasaudit.metrics.classification import are_hard_labels
from biasaudit.models.head import BINARY


def audit_notes(
    plan: Plan, audits: Sequence[DatasetAudit], coverage: Section, runner: ExplainerRunner
) -> Iterator[str]:
    """The data's own notes, and the caveats that the audit adds. The split's audit is the first."""
    split, label_map = plan.split, plan.split.label_map
    yield from split.corpus.notes
    if split.corpus.unfit:
        yield split.corpus.unfit
    for audit in audits:
        if audit.classification.worse_than_chance:
            yield (
                f"In {audit.predictions.dataset.name.phrase}, the model scores harmless texts higher than toxic ones, "
                "clearly beyond chance, so the labels may be reversed. "
                "Check data.positive_labels and model.positive_labels."
            )
    if split.labelled and not label_map.by_name and label_map.head != BINARY:
        yield (
            "The model's labels differ from the data's, so the audit is toxic against not toxic: the model's "
            f"{listed(label_map.head.positive_labels)} against the data's {listed(label_map.data_positive) or 'none'}."
        )
    yield from plan.classifier.notes()
    toxicity = audits[0].predictions.toxicity
    if are_hard_labels(toxicity):
        yield "The scores are decisions alone, 0 or 1, so there is no AUC, and no other threshold to choose."
    elif len(toxicity) > 1 and np.ptp(toxicity) == 0:
        yield "Every text got the same score. Check that the texts reach the model: a chat template can drop them."
    if split.labelled and np.ptp(audits[0].predictions.toxic.astype(int)) == 0:
        yield "The audited texts are all toxic or all harmless, so some measures are undefined."
    if truncated := coverage.count(TRUNCATED):
        yield f"Texts longer than the model's limit: {truncated:,}. The model saw only a part of each."
    if unreadable := coverage.count(UNREADABLE):
        yield f"Texts with a word that is unreadable to the model, which sees the unknown token: {unreadable:,}."
    if too_long := len(split.examples) - len(runner.explainable(split.examples, range(len(split.examples)))):
        yield f"Texts that were scored, but have too many words to explain: {too_long:,}."
    if plan.settings.effort == "frugal":
        yield (
            "To score few texts, the audit used one term of each group in each probe, tested only the likeliest "
            "trigger words, and explained a few short texts. For more, set audit.effort=full."
        )
    elif plan.explainers and plan.settings.sizes != replace(plan.settings, effort="full").sizes:
        yield "As after each training epoch, only a few texts were explained. For more, set audit.effort=full."
    for name, reason in plan.skipped.items():
        yield f"Skipped: {name}. {reason}"
    for name, failure in runner.failures.items():
        yield f"The explainer {name} failed, and is left out. {failure}"
