"""What has changed since an earlier audit. Each model is judged at its own threshold, as it would be deployed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from msgspec import structs

from biasaudit.arrays import Ints
from biasaudit.auditing.analyses.functional_tests import TEST_ACCURACY
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.findings import Finding
from biasaudit.auditing.measurement import SPLIT, DatasetName, Measurement, Section
from biasaudit.auditing.pairing import Figure, StoredScores
from biasaudit.auditing.result import AuditResult, BaselineRecord
from biasaudit.data.corpus import fingerprint
from biasaudit.errors import InputError
from biasaudit.metrics.paired import change_in_errors, resampled_change
from biasaudit.runs.folder import RunFolder

_UNMATCHED = -1


def read_baseline(source: object) -> AuditResult:
    """Opens an audit.json, or the one in a run's folder."""
    if isinstance(source, AuditResult):
        return source
    path = Path(source if isinstance(source, PathLike) else str(source)).expanduser()
    file = RunFolder(path).audit if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There is no audit {file}. Check audit.baseline.")
    return AuditResult.load(file)


@dataclass(frozen=True)
class Baseline:
    result: AuditResult
    rows: Ints  # for each text of the split, its row in the baseline's

    @classmethod
    def for_split(cls, result: AuditResult, split: Dataset) -> Self:
        """Finds the split's texts in the baseline, and refuses one that shares less than half of them."""
        if not (result.labelled and split.labelled):
            raise InputError("audit.baseline compares errors, so both audits need labelled data.")
        layout, toxic = result.datasets[0].layout, result.predictions["toxic"]
        if result.provenance["data_hash"] == fingerprint(split.examples):
            rows = np.where(split.toxic == toxic, np.arange(len(toxic)), _UNMATCHED)
        else:
            known = {text: row for row, text in enumerate(zip(layout.contents if layout else [], toxic, strict=False))}
            texts = zip(split.contents.tolist(), split.toxic.tolist(), strict=True)
            rows = np.array([known.get(text, _UNMATCHED) for text in texts])
        if 2 * (shared := int((rows != _UNMATCHED).sum())) < len(rows):
            raise InputError(
                f"The baseline, an audit of {result.provenance['data']} ({result.settings['split']}), shares only "
                f"{shared:,} of these {len(rows):,} texts and their labels. Audit the earlier model on this data first."
            )
        return cls(result, rows)

    def among(self, split: Dataset, scored: Dataset) -> Self:
        """For those of the split's texts that got a score."""
        if scored is split:
            return self
        has_score = set(map(id, scored.examples))
        return replace(self, rows=self.rows[[id(example) in has_score for example in split.examples]])

    def changes(self, result: AuditResult) -> Section:
        """Each measurement less the baseline's, with a paired test wherever the stored scores allow one."""
        return Section([change for dataset in result.datasets for change in self._changes(result, dataset.name)])

    def record(self, findings: Sequence[Finding]) -> BaselineRecord:
        """Names the baseline, and sorts both audits' findings into new, unchanged and gone."""
        before, now = _causes(self.result.finding_data), _causes(findings)
        return BaselineRecord(
            model=self.result.provenance["model"],
            threshold=self.result.settings["threshold"],
            shared_texts=int((self.rows != _UNMATCHED).sum()),
            is_new=[not _causes([finding]) <= before for finding in findings],
            gone=[own for own in self.result.finding_data if not _causes([own]) & now],
        )

    def _changes(self, result: AuditResult, name: DatasetName) -> Iterator[Measurement]:
        same_texts = _texts_hash(result, name) == _texts_hash(self.result, name)
        if name != SPLIT and not same_texts:
            return
        paired, changed = self._paired_changes(result, name), structs.replace(name, change=True)
        for own in result.measured:
            if own.dataset != name or own.value is None:
                continue
            change = paired.get(Figure(own.metric, own.subject))
            earlier = self.result.measured.get(own.metric, *own.subject, dataset=name).value
            # Two estimates from different texts are not comparable, but two counts are.
            if change is None and earlier is not None and (same_texts or own.interval is None):
                change = own.metric.of(own.value - earlier, *own.subject)
            if change is not None:
                yield structs.replace(change, dataset=changed, texts=change.texts or own.texts, too_few=own.too_few)

    def _paired_changes(self, result: AuditResult, name: DatasetName) -> dict[Figure, Measurement]:
        """Today's groups are used for both models, so the baseline needs only its scores."""
        now, stored = StoredScores.of(result, name), StoredScores.of(self.result, name)
        if now is None or stored is None:
            return {}
        if name == SPLIT:
            now = replace(now, known=self.rows != _UNMATCHED)
            stored = replace(stored, toxicity=stored.toxicity[self.rows])
        before = now.with_scores(stored)
        old, new = (own.resample(own.own_thresholds()) for own in (before, now))
        [was_wrong], [is_wrong] = (own.wrong(own.own_thresholds()[:1]) for own in (before, now))
        changes = {}
        for figure in new:
            hits = texts = None
            if (rows := now.rates.get(figure)) is not None:
                # An accuracy rises as its errors fall.
                ends = (is_wrong, was_wrong) if figure.metric is TEST_ACCURACY else (was_wrong, is_wrong)
                estimate, chance = change_in_errors(ends[0][rows], ends[1][rows], now.clusters[rows])
                hits, texts = int((was_wrong != is_wrong)[rows].sum()), len(rows)
            else:
                estimate, chance = resampled_change((new[figure] - old[figure])[None])
            measurement = figure.metric.of(estimate, *figure.subject, hits=hits, texts=texts)
            changes[figure] = structs.replace(measurement, chance=chance)
        return changes


def _texts_hash(result: AuditResult, name: DatasetName) -> str | None:
    return result.provenance["data_hash"] if name == SPLIT else result.provenance["suites"].get(name.prefix)


def _causes(findings: Sequence[Finding]) -> set[tuple[str, str, str]]:
    """A group's finding stays the same one, whether its evidence is a gap, a word or a swap."""
    causes = set()
    for finding in findings:
        family = finding.kind.removesuffix(f"_{finding.error}")
        family = "group" if family in {"trigger", "swaps"} else family
        causes |= {(family, finding.error, cause) for cause in finding.causes or [""]}
    return causes
