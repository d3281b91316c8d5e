"""Reading what a function or a service answers for each text."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.labels import label_key, means_toxic
from biasaudit.errors import InputError, listed
from biasaudit.models.head import BINARY, Head


def read_answers(answers: Any, texts: int, head: Head, source: str) -> Floats:
    """Turns an answer for each text into logits [texts, labels].

    An answer is a probability for each label, in order or by name; with two labels, the second's alone; a label; or
    None for a refusal, whose logits are NaN.
    """
    if hasattr(answers, "__array__") and (array := np.asarray(answers)).dtype in {np.dtype("f2"), np.dtype("f4")}:
        answers = array.astype(str).astype(float)
    if isinstance(answers, str | Mapping) or not hasattr(answers, "__len__") or len(answers) != texts:
        raise InputError(f"{source} must return a list with one answer for each text, and here there were {texts:,}.")
    given = {row: answer for row, answer in enumerate(answers) if answer is not None}
    values = np.array([_probabilities(answer, head, source) for answer in given.values()]).reshape(-1, len(head.labels))
    sums_to_one = head.multi_label or np.allclose(values.sum(1), 1, atol=1e-2)
    if not (sums_to_one and ((values >= 0) & (values <= 1)).all()):
        raise InputError(
            f"{source} must return probabilities that sum to 1. If each label is scored by itself, set "
            "model.multi_label=true, or in Python multi_label=True."
        )
    logits = np.full((texts, len(head.labels)), np.nan)
    logits[list(given)] = head.logits(values)
    return logits


def _probabilities(answer: Any, head: Head, source: str) -> Sequence[float]:
    if isinstance(answer, str):
        return _decided(answer, head, source)
    if isinstance(answer, Mapping):
        by_name = {label_key(name): value for name, value in answer.items()}
        if missing := [label for label in head.labels if label_key(label) not in by_name]:
            raise InputError(f"{source} gave no score for {listed(missing)}. Set model.labels from {listed(answer)}.")
        answer = [by_name[label_key(label)] for label in head.labels]
    values = [_number(value, source) for value in (answer if hasattr(answer, "__len__") else [answer])]
    if len(values) == 1 and len(head.labels) == 2 and not head.multi_label:
        return 1 - values[0], values[0]
    if len(values) != len(head.labels):
        raise InputError(
            f"{source} gave a text {len(values)} scores, and must return one for each of {listed(head.labels)}. "
            "Name its outputs in model.labels."
        )
    return values


def _number(value: Any, source: str) -> float:
    if not isinstance(value, float | Real | np.bool_):
        raise InputError(f"{source} returned a {type(value).__name__} where a probability should be.")
    # Widened by its digits, so that 0.9 in float32 is still 0.9, and reaches that threshold.
    return float(str(value)) if isinstance(value, np.float16 | np.float32) else float(value)


def _decided(label: str, head: Head, source: str) -> list[float]:
    chosen = [label_key(label) == label_key(own) for own in head.labels]
    if not any(chosen) and head.labels == BINARY.labels and (toxic := means_toxic(label)) is not None:
        chosen = [not toxic, toxic]
    if not any(chosen):
        raise InputError(
            f"{source} answered {label[:40]!r}, which is not among {listed(head.labels)}. Set model.labels."
        )
    return list(map(float, chosen))
