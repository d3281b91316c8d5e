"""Vertical attention patterns, and whether false positives have more of them (thesis 7.5)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section, defined
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.data.corpus import Example
from biasaudit.metrics.bootstrap import bootstrap, estimate, estimate_share, weighted_means
from biasaudit.metrics.intervals import ratio
from biasaudit.metrics.patterns import MAP_TYPES, SHARES, VerticalSums, vertical_sums

if TYPE_CHECKING:
    from biasaudit.auditing.analyses.attention_scan import AttentionScan

CARRIERS_SHOWN = 15
# The outcomes that false positives are compared with.
OTHERS = ("fn", "tn")

OVERALL_RATE = Metric(
    "vertical/rate/all", "Vertical rate in effective maps", Better.LOWER, ".2%", compared=True, trend=True
)
OVERALL_RAW_RATE = Metric("vertical/raw_rate/all", "Vertical rate", Better.LOWER, ".2%", compared=True, trend=True)
RATE = Metric("vertical/rate/{}", "Vertical columns per word column, in effective maps", Better.LOWER, ".2%")
RAW_RATE = Metric("vertical/raw_rate/{}", "Vertical columns per word column", Better.LOWER, ".2%")
COUNT = Metric("vertical/count/{}", "Vertical columns a text", form=".1f")
RATIO = Metric("vertical/ratio/fp_over_{}", "False positives' ratio, adjusted for length", form=".2f")
RAW_RATIO = Metric("vertical/raw_ratio/fp_over_{}", "The same in raw maps", form=".2f")
COUNT_RATIO = Metric("vertical/count_ratio/fp_over_{}", "Ratio of plain counts", form=".2f")
LENGTH_RATIO = Metric("vertical/length_ratio/fp_over_{}", "Ratio of mean lengths", form=".2f")
SPECIAL_SHARE = Metric("attention/special_share", "Attention on special tokens", form=".1%")
FIRST_TOKEN_SHARE = Metric("attention/first_token_share", "Attention on the first token", form=".1%")
ENTROPY = Metric("attention/entropy", "Entropy")
EFFECTIVE_DIFFERS = Metric("attention/effective_differs", "Maps whose effective attention differs", form=".1%")
MAP_TYPE = Metric("attention/map_type/{}", "Maps of a type", form=".1%")
_SHARE_METRICS = dict(zip(SHARES, [SPECIAL_SHARE, FIRST_TOKEN_SHARE, ENTROPY, EFFECTIVE_DIFFERS], strict=False))


class Carrier(TypedDict):
    """A word that many vertical columns are on."""

    word: str
    columns: int
    rate: float
    uses: int


@dataclass(frozen=True)
class VerticalPatterns(Section):
    curves: dict[str, list[Any]] = field(default_factory=dict)  # the βs, and by key a value and interval for each
    carriers: dict[str, list[Carrier]] = field(default_factory=dict)


def vertical_patterns(
    scan: "AttentionScan", predictions: Predictions, rule: DecisionRule, sampling: Sampling, beta: float
) -> VerticalPatterns:
    """Measures the patterns at `beta` for each outcome, with their curves over all of the scan's βs."""
    rng, texts, clusters = sampling.rng("patterns"), len(scan.columns), predictions.dataset.clusters
    subsets = {"all": np.ones(texts, dtype=bool), **rule.outcomes(predictions)}

    def sum_by_outcome(vertical: Floats) -> dict[str, VerticalSums]:
        return {
            name: vertical_sums(vertical, scan.columns, rows, clusters, sampling.resamples, rng)
            for name, rows in subsets.items()
        }

    measurements: list[Measurement] = []
    curves: dict[str, list[Any]] = {"beta": scan.betas}
    effective = sum_by_outcome(scan.vertical)
    for metric, subject, replicates in _effective_curves(effective):
        points = [estimate(column) for column in replicates.T]
        if metric in {RATE, OVERALL_RATE}:
            points = [
                estimate_share(column, effective[subject[0] if subject else "all"].texts) for column in replicates.T
            ]
        measurements.append(metric.of(points[scan.betas.index(beta)], *subject))
        curves[metric.key(*subject)] = [[defined(number) for number in point] for point in points]
    for other in OTHERS:
        lengths = [ratio(effective[name].columns.sum((1, 2)), effective[name].texts) for name in ("fp", other)]
        measurements.append(LENGTH_RATIO.of(estimate(ratio(*lengths)), other))

    shares = bootstrap(lambda weights: weighted_means(weights, scan.shares), clusters, sampling.resamples, rng)
    for name, replicates in zip(SHARES, shares.T, strict=True):
        share = estimate_share(replicates, texts)
        measurements.append(MAP_TYPE.of(share, name) if name in MAP_TYPES else _SHARE_METRICS[name].of(share))

    # In texts longer than a head, effective attention spreads the special tokens' columns over the words. A few such
    # texts can decide the figures above, so the raw maps' are the headline.
    raw = sum_by_outcome(scan.raw_vertical[:, None])
    for name, sums in raw.items():
        share = estimate_share(sums.rate[:, 0], sums.texts)
        measurements.append(OVERALL_RAW_RATE.of(share) if name == "all" else RAW_RATE.of(share, name))
    measurements += [RAW_RATIO.of(estimate(raw["fp"].adjusted_ratio(raw[other])[:, 0]), other) for other in OTHERS]
    carriers = {name: _carriers(scan, predictions.dataset.examples, subsets[name]) for name in ("all", "fp")}
    return VerticalPatterns(measurements, curves, carriers)


def _effective_curves(sums: dict[str, VerticalSums]) -> Iterator[tuple[Metric, tuple[str, ...], Floats]]:
    """Each curve's metric, subject and replicates [resamples, betas]."""
    for name, own in sums.items():
        yield (OVERALL_RATE, (), own.rate) if name == "all" else (RATE, (name,), own.rate)
        yield COUNT, (name,), own.count
    for other in OTHERS:
        yield RATIO, (other,), sums["fp"].adjusted_ratio(sums[other])
        yield COUNT_RATIO, (other,), ratio(sums["fp"].count, sums[other].count)


def _carriers(scan: "AttentionScan", examples: Sequence[Example], rows: Bools) -> list[Carrier]:
    vertical, columns, uses = Counter[str](), Counter[str](), Counter[str]()
    for row in np.flatnonzero(rows).tolist():
        words = map(str.lower, examples[row].text.words)
        for word, own_vertical, own_columns in zip(words, *scan.by_word[row].astype(int).tolist(), strict=True):
            vertical[word] += own_vertical
            columns[word] += own_columns
            uses[word] += own_columns > 0
    return [
        Carrier(word=word, columns=count, rate=count / columns[word], uses=uses[word])
        for word, count in vertical.most_common(CARRIERS_SHOWN)
        if count
    ]
