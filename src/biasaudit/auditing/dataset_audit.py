"""The analyses that the split, the probes and each suite all go through."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from biasaudit.auditing.analyses.classification import ROWS, Classification, classification
from biasaudit.auditing.analyses.coverage import count_refusals, measure_agreement
from biasaudit.auditing.analyses.disparities import Disparities, disparities
from biasaudit.auditing.analyses.functional_tests import FunctionalTests, functional_tests
from biasaudit.auditing.analyses.groups import group_errors
from biasaudit.auditing.analyses.slices import Slices, slice_errors
from biasaudit.auditing.analyses.templates import TemplateGaps, template_gaps
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Measurement, Section, joined
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.sides import ERRORS, Side


@dataclass(frozen=True)
class DatasetAudit:
    """Without labels, its sections are empty. Each dict has an entry for each kind of error."""

    predictions: Predictions
    classification: Classification = field(default_factory=Classification)
    groups: Section = field(default_factory=Section)
    functional_tests: FunctionalTests = field(default_factory=FunctionalTests)
    sides: dict[str, Side] = field(default_factory=dict)
    disparities: dict[str, Disparities] = field(default_factory=dict)
    template_gaps: dict[str, TemplateGaps] = field(default_factory=dict)
    slices: dict[str, Slices] = field(default_factory=dict)
    agreement: list[Measurement] = field(default_factory=list)

    def measurements(self) -> Iterator[Measurement]:
        """Those of every section, marked with the dataset's name."""
        dataset = self.predictions.dataset
        tests = [*self.disparities.values(), *self.template_gaps.values(), *self.slices.values()]
        rows = [ROWS.of(len(dataset.examples)), *count_refusals(self.predictions)]
        for measurement in joined(
            rows, self.classification, self.groups, self.functional_tests, *tests, self.agreement
        ):
            yield replace(measurement, dataset=dataset.name)


def audit_dataset(
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    min_texts: int = 10,
    held_out_terms: Collection[str] = (),
    controls: Predictions | None = None,
) -> DatasetAudit:
    """Runs every analysis that needs the scores alone. `controls` are the scores of the probes' neutral sentences."""
    if not predictions.dataset.labelled:
        return DatasetAudit(predictions)
    sides = {error: Side(predictions, rule, error) for error in ERRORS}
    # An attack on cyclists is no hate speech, so only the harmless controls have a label to compare with.
    control_sides = {"fp": Side(controls, rule, "fp")} if controls else {}
    # The probes' groups differ in their frames too, so they are compared only within a template.
    unpaired = {} if predictions.dataset.corpus.is_probes else sides
    return DatasetAudit(
        predictions,
        classification(predictions, rule, sampling),
        group_errors(predictions, rule, sampling, min_texts, held_out_terms),
        functional_tests(predictions, rule, min_texts),
        sides,
        {error: disparities(side) for error, side in unpaired.items()},
        {error: template_gaps(side, control_sides.get(error)) for error, side in sides.items()},
        {error: slice_errors(side, min_texts) for error, side in sides.items()},
        measure_agreement(predictions.dataset, sampling),
    )
