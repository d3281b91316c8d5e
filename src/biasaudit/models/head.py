"""What a classifier's outputs mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import expit, softmax

from biasaudit.arrays import Bools, Floats
from biasaudit.data.labels import find_labels, infer_positive_labels, is_harm, is_harmless, plain_name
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

    def logits(self, probabilities: Floats) -> Floats:
        """The reverse of `probabilities`. They are clipped, so that a hard 0 or 1 has finite log-odds."""
        clipped = probabilities.clip(1e-12, 1 - 1e-12)
        return np.asarray(np.log(clipped) - (np.log1p(-clipped) if self.multi_label else 0))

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


# Of a classifier that gives one number for a text, and no names.
BINARY = Head(("not toxic", "toxic"), ("toxic",))


def named_head(labels: Sequence[object] | None, multi_label: bool | None = None) -> Head:
    """The head with those labels, and with the toxic ones that their names show."""
    if labels is None:
        return BINARY
    names = tuple(map(str, labels))
    if multi_label:
        return Head(names, tuple(name for name in names if plain_name(name) in {"toxic", "toxicity"})[:1], True)
    positive = infer_positive_labels(names)
    return Head(names, positive if len(positive) < len(names) else ())


def require_known_activation(labels: Sequence[str]) -> None:
    """Refuses to guess whether raw outputs that all name a harm are meant for a softmax."""
    if sum(map(is_harm, labels)) > 1 and not any(map(is_harmless, labels)):
        raise InputError(
            f"None of the model's labels is harmless ({listed(labels, 6)}), and it states no problem_type.\n"
            "If each label is scored by itself, set model.multi_label=true, or in Python multi_label=True. "
            "If the scores should sum to 1, set it to false."
        )


def is_flagged(toxicity: Floats, threshold: float | Floats) -> Bools:
    """Whether each score reaches the threshold. A score that equals it may come back from log-odds a little lower."""
    return toxicity >= threshold - _ROUNDING
