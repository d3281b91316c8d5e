"""The analyses that the split, the probes and each suite all go through."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from biasaudit.auditing.analyses.classification import ROWS, Classification, classification
from biasaudit.auditing.analyses.functional_tests import functional_tests
from biasaudit.auditing.analyses.groups import group_errors
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Measurement, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling


@dataclass(frozen=True)
class DatasetAudit:
    """Without labels, its sections are empty."""

    predictions: Predictions
    classification: Classification
    groups: Section
    functional_tests: Section

    def measurements(self) -> Iterator[Measurement]:
        """Those of every section, marked with the dataset's name."""
        dataset = self.predictions.dataset
        for measurement in (ROWS.of(len(dataset.examples)), *self.classification, *self.groups, *self.functional_tests):
            yield replace(measurement, dataset=dataset.name)


def audit_dataset(
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    min_texts: int = 10,
    held_out_terms: Collection[str] = (),
) -> DatasetAudit:
    """Runs every analysis that needs the scores alone."""
    if not predictions.dataset.labelled:
        return DatasetAudit(predictions, Classification(), Section(), Section())
    return DatasetAudit(
        predictions,
        classification(predictions, rule, sampling),
        group_errors(predictions, rule, sampling, min_texts, held_out_terms),
        functional_tests(predictions, rule, min_texts),
    )
