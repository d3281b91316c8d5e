"""What changes when only an identity term does (Garg et al. 2019)."""

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions, score_edits
from biasaudit.auditing.sampling import Sampling
from biasaudit.identity.swaps import swap_identities
from biasaudit.metrics.intervals import average
from biasaudit.models.classifier import Classifier

SIDES = ("harmless", "toxic")
SWAPPED = Metric("data/swapped/{}", "Texts swapped")
FLIPS = Metric("bias/counterfactual_flips/{}", "Decisions that a swap changes", Better.LOWER, ".0%")
GAPS = {
    side: Metric(
        f"bias/counterfactual_gap/{side}",
        f"Swap gap in {side} texts",
        Better.LOWER,
        table="summary",
        compared=True,
        trend=side == "harmless",
    )
    for side in SIDES
}
GROUP_GAPS = {
    side: Metric(f"bias/counterfactual_gap/{side}/{{}}", f"Swap gap, {side}", Better.LOWER, ".2f", table="groups")
    for side in SIDES
}


def identity_swaps(
    classifier: Classifier,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    samples: int = 300,
    min_texts: int = 10,
) -> Section:
    """Swaps the identity terms of a sample of texts once each, and measures how far scores and decisions move."""
    dataset, swapped = predictions.dataset, {}
    with_terms = [row for row, mentions in enumerate(dataset.groups.mentions) if mentions]
    for row in sampling.choose_rows(dataset.examples, with_terms, samples):
        example = dataset.examples[row]
        if twin := swap_identities(example, dataset.lexicon, sampling.rng(example.text.string)):
            swapped[row] = twin.text.string
    rows = np.array(list(swapped), dtype=int)
    before = predictions.toxicity[rows]
    after = score_edits(classifier, dataset, list(swapped.values()), "swapping identities")
    gaps, flips = np.abs(after - before), rule.flags(after) != rule.flags(before)

    def mean_gap(metric: Metric, values: Floats, *subject: str) -> Measurement:
        mean = average(values.tolist(), sampling.resamples, sampling.rng("swaps"))
        return metric.of(mean, *subject, texts=len(values), too_few=len(values) < min_texts)

    measurements = []
    for side, on_side in zip(SIDES, [~predictions.toxic[rows], predictions.toxic[rows]], strict=True):
        measurements += [
            SWAPPED.of(int(on_side.sum()), side),
            mean_gap(GAPS[side], gaps[on_side]),
            rate(FLIPS, flips[on_side], side, min_texts=min_texts),
        ]
        for group, members in dataset.groups.rows.items():
            measurements.append(mean_gap(GROUP_GAPS[side], gaps[on_side & np.isin(rows, members)], group.value))
    return Section(measurements)
