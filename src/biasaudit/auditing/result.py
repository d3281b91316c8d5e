"""The audit result, and its file format."""

import json
import math
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

from biasaudit.errors import InputError
from biasaudit.files import parse_json, read_text, write_atomically
from biasaudit.metrics.intervals import Estimate

FORMAT_VERSION = 1


@dataclass(repr=False)
class AuditResult:
    """Plain values only: its fields are the keys of audit.json, which docs/metrics.md describes."""

    metrics: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    words: dict[str, Any] = field(default_factory=dict)
    samples: list[dict[str, Any]] = field(default_factory=list)
    too_few: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    gate: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    rationales: list[dict[str, Any]] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether every limit was met and no explainer failed."""
        return not self.failures and all(check["status"] == "passed" for check in self.gate)

    def names_under(self, prefix: str) -> list[str]:
        """The rest of each key that starts with `prefix`: for "bias/fpr/", the groups."""
        return [key.removeprefix(prefix) for key in self.metrics if key.startswith(prefix)]

    def count(self, key: str) -> int:
        return int(self.metrics.get(key) or 0)

    def include(self, other: "AuditResult", prefix: str) -> None:
        self.metrics |= {prefix + key: value for key, value in other.metrics.items()}
        self.intervals |= {prefix + key: interval for key, interval in other.intervals.items()}
        self.notes += [f"In {prefix.rstrip('/')}: {note}" for note in other.notes]
        self.too_few += [prefix + key for key in other.too_few]

    def record(self, key: str, measured: float | Estimate, *, too_few: bool = False) -> None:
        if too_few:
            self.too_few.append(key)
        value, low, high = measured if isinstance(measured, Estimate) else Estimate(measured)
        self.metrics[key] = defined(value)
        if math.isfinite(low):
            self.intervals[key] = [low, high]

    def save(self, path: str | PathLike[str]) -> None:
        content = {"format_version": FORMAT_VERSION, **vars(self)}
        text = json.dumps(content, allow_nan=False, ensure_ascii=False, default=_plain)
        write_atomically(Path(path), text.encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        content = parse_json(read_text(Path(path)), path)
        if not isinstance(content, dict) or "format_version" not in content:
            raise InputError(f"{path} is not an audit. Give a run's audit.json.")
        if content["format_version"] != FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer biasaudit. Upgrade biasaudit to open it.")
        return cls(**{part.name: content[part.name] for part in fields(cls) if part.name in content})

    def save_report(self, path: str | PathLike[str]) -> None:
        write_atomically(Path(path), self._report().encode())

    def save_predictions(self, path: str | PathLike[str]) -> None:
        """A CSV row for each audited text."""
        from biasaudit.reporting.tables import predictions_table

        write_atomically(Path(path), predictions_table(self).csv().encode())

    def export(self, folder: str | PathLike[str]) -> None:
        """Writes each figure as SVG and PNG, each table as CSV, and the judged rationales in ERASER's formats."""
        from biasaudit.reporting.export import export

        export(self, Path(folder))

    def __repr__(self) -> str:
        from biasaudit.reporting.terminal import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from biasaudit.reporting.html import framed

        return framed(self._report())

    def _report(self) -> str:
        from biasaudit.reporting.html import report_html

        return report_html(self)


def _plain(value: Any) -> Any:
    """Options and a user's own explainer may hold arrays or paths."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def defined(value: float) -> float | None:
    return value if math.isfinite(value) else None
