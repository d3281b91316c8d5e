"""The result of explaining one text."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.text import Span


@dataclass(frozen=True)
class Explanation:
    """One score a word; positive means toward `target`. Words past the model's limit score NaN."""

    text: str
    words: list[str]
    spans: list[Span]
    scores: Floats
    target: str
    method: str
    quantity: str  # what the scores measure, such as "probability" or "attention"
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def truncated(self) -> int:
        """How many words the model never saw."""
        return int(np.isnan(self.scores).sum())

    def to_json(self) -> dict[str, Any]:
        scores = [None if np.isnan(score) else score for score in self.scores.tolist()]
        return {"scores": scores, "target": self.target, "quantity": self.quantity, **self.details}

    def _repr_html_(self) -> str:
        from biasaudit.reporting.html import explanation_html

        return explanation_html(self)
