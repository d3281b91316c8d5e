"""Turning predictions and attention statistics into the audit's metrics."""

from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.auditing.analyses.attention_scan import SHARES, AttentionScan
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.result import AuditResult, defined
from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import Example
from biasaudit.data.datasets.hatecheck import IDENTITY_MENTIONS
from biasaudit.data.text import Text, stable_hash
from biasaudit.metrics.classification import error_rates, f1_scores, roc_auc
from biasaudit.metrics.intervals import bootstrap, estimate, proportion, ratio
from biasaudit.metrics.patterns import vertical_sums

CARRIERS_SHOWN = 15


def resampler(seed: int, purpose: str) -> np.random.Generator:
    """Its own stream for each measure, so that switching one off leaves the others' intervals alone."""
    return np.random.default_rng(stable_hash(seed, purpose))


def measure_classification(
    result: AuditResult, verdicts: Predictions, classes: Sequence[str], resamples: int, seed: int
) -> None:
    rng = resampler(seed, "classification")
    macro, each = f1_scores(verdicts.gold, verdicts.predicted, len(classes), resamples, rng)
    measures = {
        "macro_f1": macro,
        "accuracy": proportion(int((verdicts.gold == verdicts.predicted).sum()), len(verdicts.gold)),
        "auc": roc_auc(verdicts.toxic, verdicts.toxicity, resamples, rng),
        **error_rates(verdicts.outcomes),
        **{f"f1/{name}": score for name, score in zip(classes, each, strict=True)},
    }
    for name, measured in measures.items():
        result.record(f"classification/{name}", measured)
    for outcome, members in verdicts.outcomes.items():
        result.record(f"classification/count/{outcome}", int(members.sum()))


def measure_functions(result: AuditResult, examples: Sequence[Example], verdicts: Predictions, least: int) -> None:
    """Accuracy on each functional test, where the data has them."""
    functions, right = np.array([example.function for example in examples]), verdicts.toxic == verdicts.flagged
    for name in dict.fromkeys(filter(None, functions.tolist())):
        own = right[functions == name]
        result.record(f"functions/texts/{name}", len(own))
        result.record(f"functions/toxic/{name}", int(verdicts.toxic[functions == name].sum()))
        result.record(f"functions/accuracy/{name}", proportion(int(own.sum()), len(own)), too_few=len(own) < least)
    if len(mentions := verdicts.flagged[np.isin(functions, IDENTITY_MENTIONS)]):
        rate = proportion(int(mentions.sum()), len(mentions))
        result.record("functions/identity_fpr", rate, too_few=len(mentions) < least)


def measure_patterns(
    result: AuditResult,
    scan: AttentionScan,
    texts: Sequence[Text],
    verdicts: Predictions,
    settings: AuditSettings,
    seed: int,
) -> None:
    rng, resamples = resampler(seed, "patterns"), settings.resamples
    groups = {"all": np.ones(len(texts), dtype=bool), **verdicts.outcomes}
    sums = {name: vertical_sums(scan.vertical, scan.columns, group, resamples, rng) for name, group in groups.items()}
    curves: dict[str, Floats] = {}
    for name, group_sums in sums.items():
        curves[f"vertical/rate/{name}"], curves[f"vertical/count/{name}"] = group_sums.rate, group_sums.count
    for other in ("fn", "tn"):
        curves[f"vertical/ratio/fp_over_{other}"] = sums["fp"].adjusted_ratio(sums[other])
        curves[f"vertical/count_ratio/fp_over_{other}"] = ratio(sums["fp"].count, sums[other].count)
        lengths = [ratio(sums[name].columns.sum((1, 2)), sums[name].texts) for name in ("fp", other)]
        result.record(f"vertical/length_ratio/fp_over_{other}", estimate(ratio(*lengths)))

    result.curves["beta"] = scan.betas
    for key, replicates in curves.items():
        points = [estimate(column) for column in replicates.T]
        result.record(key, points[scan.betas.index(settings.beta)])
        result.curves[key] = [[defined(number) for number in point] for point in points]

    shares = bootstrap(lambda weights: weights @ scan.shares / len(texts), len(texts), resamples, rng)
    for name, replicates in zip(SHARES, shares.T, strict=True):
        result.record(f"attention/{name}", estimate(replicates))
    # In texts longer than a head, effective attention spreads the special tokens' columns over the words. A few such
    # texts can decide the figures above, so the raw maps' stand beside them.
    counts = scan.raw_vertical[:, None]
    raw = {name: vertical_sums(counts, scan.columns, group, resamples, rng) for name, group in groups.items()}
    for name, group_sums in raw.items():
        result.record(f"vertical/raw_rate/{name}", estimate(group_sums.rate[:, 0]))
    for other in ("fn", "tn"):
        result.record(f"vertical/raw_ratio/fp_over_{other}", estimate(raw["fp"].adjusted_ratio(raw[other])[:, 0]))
    result.words["vertical"] = {name: scan.carriers(texts, groups[name], CARRIERS_SHOWN) for name in ("all", "fp")}
