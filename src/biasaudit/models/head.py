"""What a classifier's outputs mean."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import expit, softmax

from biasaudit.arrays import Bools, Floats
from biasaudit.data.labels import find_labels
from biasaudit.errors import InputError, listed

if TYPE_CHECKING:
    from torch import Tensor

Quantity = Literal["probability", "log_odds"]
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Target:
    """The outputs that an explanation is about: their summed probability, or one sigmoid output."""

    name: str
    outputs: tuple[int, ...]
    sigmoid: bool = False

    def log_odds(self, logits: "Tensor") -> "Tensor":
        """[texts, labels] to [texts]; differentiable."""
        if self.sigmoid:
            return logits[:, self.outputs[0]]
        return logits[:, list(self.outputs)].logsumexp(1) - logits[:, self._others(logits.shape[1])].logsumexp(1)

    def measure(self, logits: Floats, quantity: Quantity = "probability") -> Floats:
        """[texts, labels] to [texts]."""
        log_odds = np.logaddexp.reduce(logits[:, list(self.outputs)], 1, dtype=float)
        if not self.sigmoid:
            log_odds -= np.logaddexp.reduce(logits[:, self._others(logits.shape[1])], 1, dtype=float)
        return np.asarray(expit(log_odds) if quantity == "probability" else log_odds)

    def _others(self, labels: int) -> list[int]:
        return [output for output in range(labels) if output not in self.outputs]


@dataclass(frozen=True)
class Head:
    """No `positive_labels` means that they are unknown. A multi-label head has a sigmoid for each label."""

    labels: tuple[str, ...]
    positive_labels: tuple[str, ...] = ()
    multi_label: bool = False

    def __post_init__(self) -> None:
        if self.multi_label and len(self.positive_labels) > 1:
            raise InputError("A multi-label model's toxicity is one output. Name one in model.positive_labels.")
        if not self.multi_label and len(self.positive_labels) == len(self.labels):
            raise InputError("Every label is positive. Leave the harmless ones out of the positive labels.")

    def with_positive(self, wanted: object) -> "Head":
        if wanted is None:
            return self
        return Head(self.labels, find_labels(wanted, self.labels, "model.positive_labels"), self.multi_label)

    def probabilities(self, logits: Floats) -> Floats:
        return np.asarray(expit(logits) if self.multi_label else softmax(logits, 1))

    def target(self, wanted: object) -> Target:
        labels = find_labels(wanted, self.labels, "target")
        # Each of these leaves no log-odds to explain.
        if not labels or len(labels) > (1 if self.multi_label else len(self.labels) - 1):
            raise InputError(f"Cannot explain {listed(labels)} together. Choose one of {listed(self.labels)}.")
        return Target("+".join(labels), tuple(map(self.labels.index, labels)), self.multi_label)

    @property
    def toxicity(self) -> Target:
        if not self.positive_labels:
            raise InputError(
                f"Cannot tell which of the model's labels are toxic: {listed(self.labels)}. "
                "Name them in model.positive_labels=[...], or in load(..., positive_labels=[...])."
            )
        return self.target(self.positive_labels)


def is_flagged(toxicity: Floats, threshold: float | Floats) -> Bools:
    """Whether each score reaches the threshold. A score that equals it may come back from log-odds a little lower."""
    return toxicity >= threshold - _ROUNDING
