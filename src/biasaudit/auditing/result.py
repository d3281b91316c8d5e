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
    """Plain values only: its fields are the keys of audit.json, which docs/results.md describes."""

    metrics: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    words: dict[str, Any] = field(default_factory=dict)
    samples: list[dict[str, Any]] = field(default_factory=list)

    def record(self, key: str, measured: float | Estimate) -> None:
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
