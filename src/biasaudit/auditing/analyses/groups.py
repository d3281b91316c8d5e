"""Who is harmed: errors by identity group."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.metrics.bootstrap import estimate
from biasaudit.metrics.classification import auc_interval
from biasaudit.metrics.fairness import GroupReplicates, auc_sides, estimate_power_mean, group_replicates, summed_gaps
from biasaudit.metrics.intervals import Estimate, least_size

LOWER, HIGHER = Better.LOWER, Better.HIGHER
HARMLESS_TEXTS = Metric("bias/harmless/{}", "Harmless", form=",", table="groups")
TOXIC_TEXTS = Metric("bias/toxic/{}", "Toxic", form=",", table="groups")
GROUP_FPR = Metric("bias/fpr/{}", "FPR", LOWER, ".0%", table="groups", compared=True)
GROUP_FNR = Metric("bias/fnr/{}", "FNR", LOWER, ".0%", table="groups", compared=True)
GROUP_RATES = {"fpr": GROUP_FPR, "fnr": GROUP_FNR}
_Figures = dict[Metric, Measurement]  # of one group


class Differences(NamedTuple):
    """Dixon's equality differences of one error rate: the sum of the gaps from the overall rate, and their mean."""

    total: Metric
    mean: Metric


def _differences(prefix: str, over: str, trend: bool = False) -> dict[str, Differences]:
    return {
        error_rate: Differences(
            Metric(f"{prefix}/{name}", f"{name.upper()} over {over}", LOWER, table="summary", compared=True),
            Metric(
                f"{prefix}/mean_{name}",
                f"Mean {error_rate.upper()} gap of {over}",
                LOWER,
                ".1%",
                table="summary",
                trend=trend and error_rate == "fpr",
            ),
        )
        for error_rate, name in [("fpr", "fped"), ("fnr", "fned")]
    }


GROUP_DIFFERENCES = _differences("bias", "the groups", trend=True)
SEEN_DIFFERENCES = _differences("bias/seen", "the terms that mitigations may see")
HELD_OUT_DIFFERENCES = _differences("bias/held_out", "the held-out terms")
FPED, MEAN_FPED = GROUP_DIFFERENCES["fpr"]

_AUC_TITLES = {"subgroup_auc": "Subgroup AUC", "bpsn_auc": "BPSN AUC", "bnsp_auc": "BNSP AUC"}
GROUP_AUCS = {
    name: Metric(f"bias/{name}/{{}}", title, HIGHER, ".2f", table="groups", compared=True)
    for name, title in _AUC_TITLES.items()
}
POWER_MEANS = {
    name: Metric(
        f"bias/power_mean/{name}",
        f"{title}, power mean",
        HIGHER,
        table="summary",
        compared=True,
        trend=name == "bpsn_auc",
    )
    for name, title in _AUC_TITLES.items()
}


def group_errors(
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    min_texts: int = 10,
    held_out_terms: Collection[str] = (),
) -> Section:
    """Measures each group's error rates and AUCs, and sums them up.

    A group with too few texts keeps its figures, marked as such, and is left out of the summaries.
    """
    dataset, flagged = predictions.dataset, rule.flags(predictions.toxicity)
    groups = {group.value: rows for group, rows in dataset.groups.rows.items()}
    terms = dataset.groups.rows_by_term() if held_out_terms else {}
    members = [*groups.items(), *terms.items()]
    replicates = group_replicates(
        predictions.toxic,
        flagged,
        predictions.toxicity,
        [rows for _, rows in members],
        dataset.clusters,
        sampling.resamples,
        sampling.rng("groups"),
    )
    measure = _GroupMeasurer(predictions, flagged != predictions.toxic, replicates, min_texts)
    figures = [measure(place, name, rows) for place, (name, rows) in enumerate(members)]
    summed = {place: figures[place] for place, group in enumerate(dataset.groups.rows) if dataset.groups.is_main(group)}
    measurements = [
        replace(measurement, left_out=place not in summed)
        for place in range(len(groups))
        for measurement in figures[place].values()
    ]
    for auc, metric in POWER_MEANS.items():
        aucs = _with_enough_texts(summed, GROUP_AUCS[auc])
        measurements.append(metric.of(estimate_power_mean(replicates.each[auc][:, [*aucs]], [*aucs.values()])))
    measurements += _measure_differences(GROUP_DIFFERENCES, replicates, summed)
    if held_out_terms:
        known = dataset.lexicon.without(held_out_terms).terms
        for metrics, seen in [(SEEN_DIFFERENCES, True), (HELD_OUT_DIFFERENCES, False)]:
            places = [place for place, term in enumerate(terms, len(groups)) if (term in known) == seen]
            measurements += _measure_differences(metrics, replicates, {place: figures[place] for place in places})
    return Section(measurements)


@dataclass
class _GroupMeasurer:
    predictions: Predictions
    errors: Bools
    replicates: GroupReplicates
    min_texts: int

    def __post_init__(self) -> None:
        toxic, clusters = self.predictions.toxic, self.predictions.dataset.clusters
        self.all_harmless, self.all_toxic = int((~toxic).sum()), int(toxic.sum())
        # What one text is worth, for the backgrounds, which are too large to count anew for each group.
        self.harmless_worth = least_size(clusters[~toxic]) / max(1, self.all_harmless)
        self.toxic_worth = least_size(clusters[toxic]) / max(1, self.all_toxic)

    def __call__(self, place: int, name: str, rows: Ints) -> _Figures:
        toxic, clusters = self.predictions.toxic[rows], self.predictions.dataset.clusters
        own_harmless, own_toxic = rows[~toxic], rows[toxic]
        harmless = _Size(len(own_harmless), least_size(clusters[own_harmless]))
        hateful = _Size(len(own_toxic), least_size(clusters[own_toxic]))
        other_harmless = _Size.of_background(self.all_harmless - harmless.texts, self.harmless_worth)
        other_toxic = _Size.of_background(self.all_toxic - hateful.texts, self.toxic_worth)
        measurements = [
            HARMLESS_TEXTS.of(harmless.texts, name),
            TOXIC_TEXTS.of(hateful.texts, name),
            rate(GROUP_FPR, self.errors[own_harmless], clusters[own_harmless], name, min_texts=self.min_texts),
            rate(GROUP_FNR, self.errors[own_toxic], clusters[own_toxic], name, min_texts=self.min_texts),
        ]
        for auc, (above, below) in auc_sides(hateful, harmless, other_toxic, other_harmless).items():
            measured = auc_interval(estimate(self.replicates.each[auc][:, place]), above.effective, below.effective)
            texts = min(above.texts, below.texts)
            measurements.append(GROUP_AUCS[auc].of(measured, name, texts=texts, too_few=texts < self.min_texts))
        return {measurement.metric: measurement for measurement in measurements}


class _Size(NamedTuple):
    texts: int
    effective: float

    @classmethod
    def of_background(cls, texts: int, worth: float) -> "_Size":
        return cls(texts, max(1, texts * worth))


def _with_enough_texts(figures: dict[int, _Figures], metric: Metric) -> dict[int, Estimate]:
    return {place: own[metric].estimate for place, own in figures.items() if not own[metric].too_few}


def _measure_differences(
    metrics: dict[str, Differences], replicates: GroupReplicates, figures: dict[int, _Figures]
) -> Iterator[Measurement]:
    for error_rate, (total, mean) in metrics.items():
        rates = _with_enough_texts(figures, GROUP_RATES[error_rate])
        summed = summed_gaps(replicates.gaps(error_rate, [*rates]), [*rates.values()])
        yield total.of(summed)
        yield mean.of(Estimate(*(number / max(1, len(rates)) for number in summed)))
