"""Errors by slice: the texts that share a value of some metadata, such as a country or a dialect."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Ints
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.sides import MIN_TESTED, Side, level
from biasaudit.data.tables.annotators import ANNOTATORS
from biasaudit.metrics.contrasts import Contrast

# A subject is a column, and one of its values.
SLICE_TEXTS = {
    "fp": Metric("slices/harmless/{}/{}", "Harmless", form=",", table="slices"),
    "fn": Metric("slices/toxic/{}/{}", "Toxic", form=",", table="slices"),
}
SLICE_RATES = {
    name: Metric(f"slices/{name}/{{}}/{{}}", name.upper(), Better.LOWER, ".1%", table="slices", compared=True)
    for name in ("fpr", "fnr")
}


class SliceGap(Struct, tag=True):
    """How the texts with one value differ from those with the column's other values."""

    column: str
    value: str
    contrast: Contrast


@dataclass(frozen=True)
class Slices(Section):
    gaps: list[tuple[SliceGap, Ints]] = field(default_factory=list)  # the significant ones, each with its rows


def slice_errors(side: Side, min_texts: int = 10) -> Slices:
    """Measures one kind of error in each slice, and tests whether any fares worse than the rest."""
    return Slices(list(_measure(side, min_texts)), list(_significant_gaps(side)))


def _measure(side: Side, min_texts: int) -> Iterator[Measurement]:
    dataset, metric = side.predictions.dataset, SLICE_RATES[f"{side.error}r"]
    for name, rows in dataset.slices.items():
        own = rows[side.has_label[rows]]
        yield SLICE_TEXTS[side.error].of(len(own), *name)
        yield rate(metric, side.wrong[own], dataset.clusters[own], *name, min_texts=min_texts)


def _significant_gaps(side: Side) -> Iterator[tuple[SliceGap, Ints]]:
    # A model errs more where people disagree too, and that harms nobody in particular.
    slices = {name: rows for name, rows in side.predictions.dataset.slices.items() if name[0] != ANNOTATORS}
    tested = {name: rows for name, rows in slices.items() if side.distinct[rows].sum() >= MIN_TESTED}
    for column in dict.fromkeys(column for column, _ in tested):
        with_value = side.mask(np.concatenate([rows for name, rows in slices.items() if name[0] == column]))
        values = {value: rows for (own, value), rows in tested.items() if own == column}
        for (value, rows), contrast in zip(values.items(), side.contrast([*values.values()], with_value), strict=True):
            if contrast.chance < level(len(tested)):
                yield SliceGap(column, value, contrast), rows
