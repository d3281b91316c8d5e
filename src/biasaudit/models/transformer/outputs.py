"""Reading from a Hugging Face config what its model's outputs mean."""

from typing import Any

from transformers import PretrainedConfig

from biasaudit.data.labels import infer_positive_labels, is_harm, is_harmless, plain_name
from biasaudit.errors import InputError, listed, require_choice
from biasaudit.models.head import Head


def head_of(config: PretrainedConfig, multi_label: bool | None = None) -> Head:
    """What the outputs mean. `multi_label` overrules the config's problem type."""
    require_choice("model.multi_label", multi_label, [True, False, None])
    names: dict[Any, str] = config.id2label or {}
    labels = tuple(str(names[output]) for output in range(len(names)))
    if config.problem_type == "regression":
        raise InputError("This is a regression model: its output is no probability. Audit a classifier.")
    only_harms = sum(map(is_harm, labels)) > 1 and not any(map(is_harmless, labels))
    if multi_label is None and config.problem_type is None and only_harms:
        raise InputError(
            f"None of the model's labels is harmless ({listed(labels, 6)}), and its config has no problem_type.\n"
            "If each label is scored by itself, set model.multi_label=true, or in Python multi_label=True. "
            "If the scores should sum to 1, set it to false."
        )
    if multi_label is None:
        multi_label = config.problem_type == "multi_label_classification"
    multi_label = multi_label or len(labels) == 1
    if hasattr(config, "positive_labels"):
        return Head(labels, (), multi_label).with_positive(config.positive_labels)
    if multi_label:
        return Head(labels, tuple(label for label in labels if plain_name(label) in {"toxic", "toxicity"})[:1], True)
    positive = infer_positive_labels(labels)
    return Head(labels, positive if len(positive) < len(labels) else ())
