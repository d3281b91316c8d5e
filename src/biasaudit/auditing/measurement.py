"""Metrics, and measurements of them. A flat key such as `bias/fpr/women` is made from these, and never parsed."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import ClassVar, Literal

from msgspec import Struct

from biasaudit.auditing.limits import CHANGE_PREFIX
from biasaudit.metrics.intervals import Estimate


class DatasetName(Struct, frozen=True, array_like=True):
    """One of the datasets that an audit scores."""

    kind: Literal["split", "probes", "suite"]
    suite: str = ""
    change: bool = False  # its measurements are changes from a baseline

    @property
    def prefix(self) -> str:
        """What its keys start with."""
        prefix = {"split": "", "probes": "probes/", "suite": f"suites/{self.suite}/"}[self.kind]
        return CHANGE_PREFIX + prefix if self.change else prefix

    @property
    def phrase(self) -> str:
        """What to call it in a sentence."""
        return {"split": "the data", "probes": "the probes", "suite": f"the suite {self.suite}"}[self.kind]


SPLIT = DatasetName("split")
PROBES = DatasetName("probes")


class Better(IntEnum):
    LOWER = -1
    NEITHER = 0
    HIGHER = 1


class Metric:
    """Something that an audit measures. Each is declared once, beside the code that measures it.

    `pattern` is its key, with `{}` for each part of its subject, such as a group's name. `table` names the report's
    table that lists it. A comparison includes it if `compared`, and the figure of epochs draws it if `trend`.
    """

    declared: ClassVar[dict[str, "Metric"]] = {}

    def __init__(
        self,
        pattern: str,
        title: str,
        better: Better = Better.NEITHER,
        form: str = ".3f",
        *,
        table: str | None = None,
        compared: bool = False,
        trend: bool = False,
    ) -> None:
        self.pattern, self.title, self.better, self.form = pattern, title, better, form
        self.table, self.compared, self.trend = table, compared, trend
        Metric.declared[pattern] = self

    @classmethod
    def named(cls, pattern: str) -> "Metric":
        """The declared metric, or a plain one for a stored audit's metric that is no longer measured."""
        return cls.declared.get(pattern) or cls(pattern, pattern)

    @classmethod
    def in_table(cls, table: str) -> list["Metric"]:
        return [metric for metric in cls.declared.values() if metric.table == table]

    def key(self, *subject: str) -> str:
        return self.pattern.format(*subject)

    def of(
        self,
        measured: float | Estimate,
        *subject: str,
        hits: int | None = None,
        texts: int | None = None,
        too_few: bool = False,
    ) -> "Measurement":
        """A measurement of this metric. NaN stands for a value or an interval that is undefined."""
        value, low, high = measured if isinstance(measured, Estimate) else Estimate(measured)
        interval = (float(low), float(high)) if all(map(math.isfinite, (value, low, high))) else None
        number = value if isinstance(value, int) else float(value)
        return Measurement(self, subject, defined(number), interval, hits, texts, too_few)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return Metric.named, (self.pattern,)

    def __repr__(self) -> str:
        return f"Metric({self.pattern!r})"


class Measurement(Struct, frozen=True, omit_defaults=True):
    metric: Metric
    subject: tuple[str, ...] = ()
    value: int | float | None = None
    interval: tuple[float, float] | None = None  # 95%
    hits: int | None = None  # for a rate, the texts that it counts
    texts: int | None = None  # how many texts it rests on
    too_few: bool = False
    dataset: DatasetName = SPLIT
    left_out: bool = False  # of the summaries, though it may have enough texts
    chance: float | None = None  # of a change, the paired test's p-value; its `hits` are then the texts that changed

    @property
    def key(self) -> str:
        return self.dataset.prefix + self.metric.key(*self.subject)

    @property
    def estimate(self) -> Estimate:
        """The value and its interval, with NaN for what is undefined."""
        return Estimate(math.nan if self.value is None else self.value, *(self.interval or ()))

    @property
    def fine_form(self) -> str:
        """A format with the digits that a limit may turn on, and for a change its sign."""
        form = ".1%" if self.metric.form.endswith("%") else "," if isinstance(self.value, int) else ".3f"
        return "+" + form if self.dataset.change else form

    @property
    def counts(self) -> tuple[int, int]:
        """A rate's hits and texts."""
        return self.hits or 0, self.texts or 0


@dataclass(frozen=True)
class Section:
    """What an analysis returns: its measurements, and in a subclass whatever else it found."""

    measurements: list[Measurement] = field(default_factory=list)

    def __iter__(self) -> Iterator[Measurement]:
        return iter(self.measurements)

    def get(self, metric: Metric, *subject: str, dataset: DatasetName = SPLIT) -> Measurement:
        """The measurement, or an undefined one if it was not taken."""
        found = self._index.get((metric, dataset), {}).get(subject)
        return found or Measurement(metric, subject, dataset=dataset)

    def each(self, metric: Metric, dataset: DatasetName = SPLIT) -> list[Measurement]:
        """The metric's measurement for each subject."""
        return list(self._index.get((metric, dataset), {}).values())

    def count(self, metric: Metric, *subject: str, dataset: DatasetName = SPLIT) -> int:
        return int(self.get(metric, *subject, dataset=dataset).value or 0)

    @cached_property
    def by_key(self) -> dict[str, Measurement]:
        return {measurement.key: measurement for measurement in self.measurements}

    @cached_property
    def values(self) -> dict[str, float | None]:
        return {key: measurement.value for key, measurement in self.by_key.items()}

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        return {key: list(measurement.interval) for key, measurement in self.by_key.items() if measurement.interval}

    @cached_property
    def _index(self) -> dict[tuple[Metric, DatasetName], dict[tuple[str, ...], Measurement]]:
        index: dict[tuple[Metric, DatasetName], dict[tuple[str, ...], Measurement]] = {}
        for measurement in self.measurements:
            index.setdefault((measurement.metric, measurement.dataset), {})[measurement.subject] = measurement
        return index


def joined(*parts: Iterable[Measurement]) -> Section:
    """Puts several analyses' measurements into one section."""
    return Section([measurement for part in parts for measurement in part])


def defined(value: float) -> float | None:
    """Returns the value, or None if it is not finite."""
    return value if math.isfinite(value) else None
