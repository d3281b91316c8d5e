"""Two audits' scores on the same texts, resampled alike, so that their figures can be compared in pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.auditing.analyses.classification import AUC, FNR, FPR
from biasaudit.auditing.analyses.functional_tests import IDENTITY_FPR, TEST_ACCURACY
from biasaudit.auditing.analyses.groups import (
    GROUP_AUCS,
    GROUP_DIFFERENCES,
    GROUP_FPR,
    GROUP_RATES,
    HELD_OUT_DIFFERENCES,
    POWER_MEANS,
    SEEN_DIFFERENCES,
)
from biasaudit.auditing.analyses.slices import SLICE_RATES
from biasaudit.auditing.measurement import SPLIT, DatasetName, Metric
from biasaudit.auditing.provenance import DatasetRecord, Layout, Scores
from biasaudit.data.datasets.hatecheck import IDENTITY_MENTIONS
from biasaudit.identity.groups import membership_matrix, rows_by_name
from biasaudit.metrics.bootstrap import resampled_weights
from biasaudit.metrics.classification import are_hard_labels, auc_replicates
from biasaudit.metrics.fairness import auc_sides, group_replicates, power_mean
from biasaudit.metrics.intervals import ratio
from biasaudit.metrics.thresholds import matched_thresholds
from biasaudit.models.head import is_flagged

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

# Enough for a standard error, which is all that is taken from them.
RESAMPLES = 300


class Figure(NamedTuple):
    metric: Metric
    subject: tuple[str, ...] = ()


@dataclass(frozen=True)
class StoredScores:
    """One dataset of one audit. Its resamples depend on the clusters alone, so another model's are the same."""

    toxic: Bools
    toxicity: Floats
    threshold: float
    clusters: Ints
    groups: dict[str, Ints]
    summed_groups: list[str]
    layout: Layout
    min_texts: int
    known: Bools  # the rows to count

    @classmethod
    def of(cls, result: "AuditResult", name: DatasetName) -> Self | None:
        """None if the audit lacks the dataset or, being of format 1, kept no scores for it."""
        if name == SPLIT:
            return cls.of_split(result)
        record = next((own for own in result.datasets if own.name == name), None)
        return cls._of_record(result, record, record.scores) if record and record.scores else None

    @classmethod
    def of_split(cls, result: "AuditResult") -> Self:
        """Every audit keeps its split's scores."""
        table = result.predictions
        scores = Scores(list(map(bool, table["toxic"])), table["toxicity"], table["groups"])
        return cls._of_record(result, result.datasets[0], scores)

    @classmethod
    def _of_record(cls, result: "AuditResult", record: DatasetRecord, scores: Scores) -> Self:
        layout = record.layout or Layout(list(range(len(scores.toxic))))
        return cls(
            np.array(scores.toxic),
            np.array(scores.toxicity),
            result.settings["threshold"],
            np.array(layout.clusters),
            rows_by_name(scores.groups),
            [own.subject[0] for own in result.measured.each(GROUP_FPR, record.name) if not own.left_out],
            layout,
            result.settings["min_group_size"],
            np.ones(len(scores.toxic), dtype=bool),
        )

    def with_scores(self, other: Self) -> Self:
        """The same texts and groups, as the other audit's model scored them."""
        return replace(self, toxicity=other.toxicity, threshold=other.threshold)

    @cached_property
    def rates(self) -> dict[Figure, Ints]:
        """The rows of each figure that is a share of misjudged texts, or for an accuracy of the others."""
        everything, functions = np.arange(len(self.toxic)), self.layout.functions
        rates = {Figure(FPR): self._side(everything, "fpr"), Figure(FNR): self._side(everything, "fnr")}
        for name, rows in self.groups.items():
            rates |= {Figure(metric, (name,)): self._side(rows, rate) for rate, metric in GROUP_RATES.items()}
        for column, value, own in self.layout.slices:
            sides = {metric: self._side(np.array(own), rate) for rate, metric in SLICE_RATES.items()}
            rates |= {Figure(metric, (column, value)): rows for metric, rows in sides.items()}
        rates |= {Figure(TEST_ACCURACY, (name,)): np.array(rows) for name, rows in functions.items()}
        rates[Figure(IDENTITY_FPR)] = np.array(
            [row for name in IDENTITY_MENTIONS for row in functions.get(name, [])], int
        )
        return {figure: rows[self.known[rows]] for figure, rows in rates.items() if self.known[rows].any()}

    def own_thresholds(self) -> Floats:
        """The deployed threshold, in the shape that `matching` gives."""
        return np.full((RESAMPLES + 1, 2), self.threshold)

    def matching(self, other: Self) -> Floats:
        """In each resample, the thresholds that equal the other's FNR and its FPR.

        They are its own where there is nothing to match: with one label, or with decisions for scores.
        """
        if self.toxic.all() or not self.toxic.any() or are_hard_labels(self.toxicity):
            return self.own_thresholds()
        theirs = is_flagged(other.toxicity, other.threshold)
        return matched_thresholds(self.toxic, theirs, self.toxicity, self.threshold, self.clusters, RESAMPLES, _rng())

    def wrong(self, thresholds: Floats) -> Bools:
        """[rows, texts]: harmless texts are judged at each row's first threshold, and toxic ones at its second."""
        return np.asarray(is_flagged(self.toxicity, thresholds[:, self.toxic.astype(int)]) != self.toxic)

    def error_rates(self, thresholds: Floats) -> dict[Figure, Floats]:
        """The share of misjudged texts for each of `rates`, on the sample and on each resample."""
        return dict(zip(self.rates, self._error_rates([*self.rates.values()], thresholds).T, strict=True))

    def resample(self, thresholds: Floats) -> dict[Figure, Floats]:
        """Every figure that the scores decide, on the sample and on each resample."""
        figures = self.error_rates(thresholds)
        figures |= {figure: 1 - errors for figure, errors in figures.items() if figure.metric is TEST_ACCURACY}
        return figures | dict(self._equality_differences(figures, thresholds)) | dict(self._aucs())

    def _side(self, rows: Ints, rate: str) -> Ints:
        return rows.compress(self.known[rows] & (self.toxic[rows] == (rate == "fnr")))

    def _error_rates(self, sets: list[Ints], thresholds: Floats) -> Floats:
        members, done, rates = membership_matrix(sets, len(self.toxic))[:, self.known].T, 0, []
        for weights in resampled_weights(self.clusters[self.known], RESAMPLES, _rng()):
            wrong = self.wrong(thresholds[done : done + len(weights)])[:, self.known]
            done += len(weights)
            rates.append(ratio((weights * wrong) @ members, weights @ members))
        return np.concatenate(rates)

    def _equality_differences(self, rates: dict[Figure, Floats], thresholds: Floats) -> Iterator[tuple[Figure, Floats]]:
        for metrics, members in [
            (GROUP_DIFFERENCES, [self.groups[name] for name in self.summed_groups]),
            (SEEN_DIFFERENCES, list(map(np.array, self.layout.seen_terms))),
            (HELD_OUT_DIFFERENCES, list(map(np.array, self.layout.held_out_terms))),
        ]:
            for rate, overall in [("fpr", Figure(FPR)), ("fnr", Figure(FNR))]:
                sets = [own for rows in members if len(own := self._side(rows, rate)) >= self.min_texts]
                if sets:
                    total = np.abs(self._error_rates(sets, thresholds) - rates[overall][:, None]).sum(1)
                    yield from [(Figure(metrics[rate].total), total), (Figure(metrics[rate].mean), total / len(sets))]

    def _aucs(self) -> Iterator[tuple[Figure, Floats]]:
        toxic, scores, clusters = self.toxic[self.known], self.toxicity[self.known], self.clusters[self.known]
        yield Figure(AUC), auc_replicates(toxic, scores, clusters, RESAMPLES, _rng())
        place = self.known.cumsum() - 1
        groups = [place[rows[self.known[rows]]] for rows in self.groups.values()]
        each = group_replicates(toxic, toxic, scores, groups, clusters, RESAMPLES, _rng()).each
        own_toxic, own_harmless = (
            np.array([side[rows].sum() for rows in groups], dtype=int) for side in (toxic, ~toxic)
        )
        sizes = auc_sides(own_toxic, own_harmless, toxic.sum() - own_toxic, (~toxic).sum() - own_harmless)
        summed = np.isin([*self.groups], self.summed_groups)
        for auc, metric in GROUP_AUCS.items():
            yield from (
                (Figure(metric, (name,)), column) for name, column in zip(self.groups, each[auc].T, strict=True)
            )
            enough = np.minimum(*sizes[auc]) >= self.min_texts
            yield Figure(POWER_MEANS[auc]), power_mean(each[auc][:, summed & enough])


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)
