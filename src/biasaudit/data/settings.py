"""Which data to read, and how."""

from dataclasses import dataclass
from typing import Any


@dataclass
class DataSettings:
    """The `data.*` overrides; docs/data.md describes each."""

    name: str | None = None
    path: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    group_columns: Any = None  # a column for each identity; None recognises Civil Comments' columns
    slice_columns: Any = None
    annotator_column: str | None = None
    score_column: str | None = None
    rationale_column: str | None = None
    header: bool = True
    encoding: str = "utf-8"
    sheet: str | None = None
    positive_labels: Any = None
    ignore_labels: Any = None  # None refuses labels that look undecided, and [] keeps them
    label_threshold: float | None = None
    target: str | None = None
    max_rows: int | None = None
    shortcut: bool = True
    # For the probes:
    lexicon: str | None = None
    language: str = "auto"
    # Apart from the run's seed, so that runs with different seeds are audited on the same rows.
    seed: int = 0
    # 1 holds out and samples the rows that version 0.1.0 did, which its checkpoints need.
    split_version: int = 2
