"""The result of explaining one text."""

from dataclasses import dataclass, field
from itertools import compress, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.text import Span
from biasaudit.models.head import is_flagged

if TYPE_CHECKING:
    import shap
    from matplotlib.figure import Figure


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
    signed: bool = True  # whether a score says which way its word pushes, and not only how much
    unreadable: list[int] = field(default_factory=list)  # the words that the model sees as the unknown token
    probability: float | None = None  # of the target, for the whole text
    threshold: float | None = None  # from which the text is flagged, if the target is the toxicity

    @property
    def flagged(self) -> bool | None:
        """The model's decision; None unless the target is the toxicity."""
        if self.probability is None or self.threshold is None:
            return None
        return bool(is_flagged(np.array(self.probability), self.threshold))

    @property
    def truncated(self) -> int:
        """How many words the model never saw."""
        return int(np.isnan(self.scores).sum())

    def to_json(self) -> dict[str, Any]:
        scores = [None if np.isnan(score) else score for score in self.scores.tolist()]
        return {
            "scores": scores,
            "target": self.target,
            "quantity": self.quantity,
            "signed": self.signed,
            **self.details,
        }

    def to_shap(self) -> "shap.Explanation":
        """For shap's text, bar, waterfall and force plots. Words past the model's limit are left out."""
        import shap

        seen = ~np.isnan(self.scores)
        scores, starts = self.scores[seen], [start for start, _ in self.spans]
        # shap's text plot joins the words as they are, so each takes the space that follows it.
        spaced = [self.text[start:end] for start, end in pairwise([*starts, len(self.text)])]
        base = self.details.get("base_value", self.details["value"] - scores.sum() if "value" in self.details else 0.0)
        data, names = np.array(spaced, dtype=object)[seen], list(compress(self.words, seen))
        return shap.Explanation(scores, float(base), data, feature_names=names)

    def figure(self) -> "Figure":
        """The shaded words, under which SOC has a row for each level of its hierarchy."""
        from biasaudit.reporting.figures import hierarchy_figure

        return hierarchy_figure(self.words, self.to_json())

    def _repr_html_(self) -> str:
        from biasaudit.reporting.html import explanation_html

        return explanation_html(self)
