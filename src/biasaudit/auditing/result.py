"""The result of an audit."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from msgspec import Struct

from biasaudit.auditing.analyses.attention import Carrier
from biasaudit.auditing.analyses.evasion import EscapeExample
from biasaudit.auditing.analyses.quality import JudgedText
from biasaudit.auditing.analyses.samples import Leader, Sample
from biasaudit.auditing.analyses.triggers import Trigger
from biasaudit.auditing.findings import Finding
from biasaudit.auditing.gate import Check, gate_passes
from biasaudit.auditing.measurement import Section
from biasaudit.auditing.provenance import DatasetRecord, PredictionTable, Provenance
from biasaudit.auditing.suspects import Suspects
from biasaudit.auditing.verdict import Verdict
from biasaudit.files import write_atomically

if TYPE_CHECKING:
    from biasaudit.auditing.findings import WordedFinding

_FILES_NAMED = 3


class Words(TypedDict):
    leading: dict[str, list[Leader]]  # by explainer
    triggers: NotRequired[dict[str, list[Trigger]]]  # by kind of error
    escapes: NotRequired[list[EscapeExample]]
    vertical: NotRequired[dict[str, list[Carrier]]]


class Epoch(TypedDict):
    """What the closing audit of a run keeps of an earlier one."""

    epoch: int
    split: str
    trends: dict[str, list[float | None]]  # by key, the value and its interval
    triggers: dict[str, dict[str, float]]  # by kind of error and word, the errors that deleting it would fix


class BaselineRecord(Struct):
    """The earlier audit that this one was compared with."""

    model: str
    threshold: float
    shared_texts: int
    is_new: list[bool]  # for each of this audit's findings
    gone: list[Finding]


@dataclass(repr=False, kw_only=True)
class AuditResult:
    """Its fields and properties are the keys of audit.json, which docs/metrics.md describes."""

    measured: Section
    verdict_data: Verdict
    finding_data: list[Finding]
    datasets: list[DatasetRecord]  # the split comes first
    predictions: PredictionTable
    words: Words
    settings: dict[str, Any]
    provenance: Provenance
    gate: list[Check] = field(default_factory=list)
    baseline: BaselineRecord | None = None
    suspects: list[Suspects] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    rationales: list[JudgedText] = field(default_factory=list)
    curves: dict[str, list[Any]] = field(default_factory=dict)
    history: list[Epoch] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """One of "harm found", "no harm found" and "not enough evidence"."""
        return self.verdict_data.status

    @property
    def verdict_reason(self) -> str:
        """The verdict's main reason, in words."""
        from biasaudit.reporting.verdict import main_reason

        return main_reason(self)

    @property
    def not_checked(self) -> list[str]:
        """What the verdict does not cover, in words."""
        from biasaudit.reporting.verdict import not_checked

        return list(not_checked(self))

    @property
    def finding_changes(self) -> dict[str, list["WordedFinding"]]:
        """With a baseline, the findings that are new, gone and unchanged."""
        from biasaudit.reporting.verdict import finding_changes

        return finding_changes(self)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each measurement's value, by key."""
        return self.measured.values

    @property
    def intervals(self) -> dict[str, list[float]]:
        """Each 95% interval, by key."""
        return self.measured.intervals

    @property
    def too_few(self) -> list[str]:
        """The keys of the measurements that rest on too few texts."""
        return [measurement.key for measurement in self.measured if measurement.too_few]

    @property
    def findings(self) -> list["WordedFinding"]:
        """The findings in words."""
        from biasaudit.reporting.findings import word_finding

        return [word_finding(finding) for finding in self.finding_data]

    @property
    def data_name(self) -> str:
        """The files of the user's own table, or else the dataset's name."""
        reading, name = self.datasets[0].reading, self.provenance["data"]
        files = list(dict.fromkeys(table.file_name for table in reading.tables)) if reading else []
        if name != "table" or not files:
            return name
        return ", ".join(files) if len(files) <= _FILES_NAMED else f"{len(files)} files from {files[0]} on"

    @property
    def labelled(self) -> bool:
        return bool(self.provenance["data_labels"])

    @property
    def gate_passed(self) -> bool:
        """Whether no limit stands in the way. It says nothing about the findings."""
        return gate_passes(self.gate, self.settings["strict_limits"])

    @property
    def passed(self) -> bool:
        """Whether the gate passed, the audit finished and no explainer failed."""
        return self.gate_passed and not self.failures

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "AuditResult":
        """Opens an audit.json of this release or any earlier one."""
        from biasaudit.auditing.storage import read_audit

        return read_audit(Path(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes audit.json."""
        from biasaudit.auditing.storage import encode_audit

        write_atomically(Path(path), encode_audit(self))

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the report as one HTML file."""
        from biasaudit.reporting.html import report_html

        write_atomically(Path(path), report_html(self).encode())

    def save_summary(self, path: str | PathLike[str]) -> None:
        """Writes the verdict, the gate and the findings as Markdown, for a pull request."""
        from biasaudit.reporting.markdown import summary_markdown

        write_atomically(Path(path), summary_markdown(self).encode())

    def save_predictions(self, path: str | PathLike[str]) -> None:
        """Writes a CSV row for each audited text."""
        from biasaudit.reporting.tables import predictions_table

        write_atomically(Path(path), predictions_table(self).csv().encode())

    def save_suspects(self, path: str | PathLike[str]) -> None:
        """Writes a CSV row for each training row that may have taught a finding."""
        from biasaudit.reporting.suspects import suspects_table

        write_atomically(Path(path), suspects_table(self).csv().encode())

    def export(self, folder: str | PathLike[str]) -> None:
        """Writes each figure as SVG and PNG, each table as CSV, and the judged rationales in ERASER's formats."""
        from biasaudit.reporting.export import export

        export(self, Path(folder))

    def __repr__(self) -> str:
        from biasaudit.reporting.terminal import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from biasaudit.reporting.html import framed, report_html

        return framed(report_html(self))
