"""Who is harmed: errors by identity group."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.metrics.fairness import GroupReplicates, group_replicates, power_mean, summed_gaps
from biasaudit.metrics.intervals import estimate

LOWER, HIGHER = Better.LOWER, Better.HIGHER
HARMLESS_TEXTS = Metric("bias/harmless/{}", "Harmless", form=",", table="groups")
TOXIC_TEXTS = Metric("bias/toxic/{}", "Toxic", form=",", table="groups")
GROUP_FPR = Metric("bias/fpr/{}", "FPR", LOWER, ".0%", table="groups", compared=True)
GROUP_FNR = Metric("bias/fnr/{}", "FNR", LOWER, ".0%", table="groups", compared=True)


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
    """A group with too few texts keeps its figures, marked as such, and is left out of the summaries."""
    dataset, toxic, errors = predictions.dataset, predictions.toxic, rule.errors(predictions)
    groups, terms = dataset.groups.rows, dataset.groups.rows_by_term() if held_out_terms else {}
    rows, flagged = [*groups.values(), *terms.values()], rule.flags(predictions.toxicity)
    replicates = group_replicates(
        toxic, flagged, predictions.toxicity, rows, sampling.resamples, sampling.rng("groups")
    )
    harmless, hateful = (np.array([side[own].sum() for own in rows], dtype=int) for side in (~toxic, toxic))
    enough = {
        "fpr": harmless >= min_texts,
        "fnr": hateful >= min_texts,
        "subgroup_auc": np.minimum(harmless, hateful) >= min_texts,
        "bpsn_auc": np.minimum(harmless, toxic.sum() - hateful) >= min_texts,
        "bnsp_auc": np.minimum(hateful, (~toxic).sum() - harmless) >= min_texts,
    }
    measurements = []
    for place, ((_, name), own) in enumerate(groups.items()):
        measurements += [
            HARMLESS_TEXTS.of(int(harmless[place]), name),
            TOXIC_TEXTS.of(int(hateful[place]), name),
            rate(GROUP_FPR, errors[own[~toxic[own]]], name, min_texts=min_texts),
            rate(GROUP_FNR, errors[own[toxic[own]]], name, min_texts=min_texts),
        ]
        for auc, metric in GROUP_AUCS.items():
            measurements.append(
                metric.of(estimate(replicates.each[auc][:, place]), name, too_few=not enough[auc][place])
            )

    is_group = np.arange(len(rows)) < len(groups)
    for auc, metric in POWER_MEANS.items():
        measurements.append(metric.of(estimate(power_mean(replicates.each[auc][:, is_group & enough[auc]]))))
    measurements += _measure_differences(GROUP_DIFFERENCES, replicates, enough, is_group)
    if held_out_terms:
        known = {term for identity in dataset.lexicon.without(held_out_terms).identities for term in identity.terms}
        seen = np.array([False] * len(groups) + [term in known for term in terms], dtype=bool)
        measurements += _measure_differences(SEEN_DIFFERENCES, replicates, enough, seen)
        measurements += _measure_differences(HELD_OUT_DIFFERENCES, replicates, enough, ~is_group & ~seen)
    return Section(measurements)


def _measure_differences(
    metrics: dict[str, Differences], replicates: GroupReplicates, enough: dict[str, Bools], chosen: Bools
) -> Iterator[Measurement]:
    for error_rate, (total, mean) in metrics.items():
        gaps = replicates.gaps(error_rate, chosen & enough[error_rate])
        yield total.of(summed_gaps(gaps))
        yield mean.of(summed_gaps(gaps / max(1, gaps.shape[1])))
