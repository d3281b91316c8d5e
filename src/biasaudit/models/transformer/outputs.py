"""Reading from a Hugging Face config what its model's outputs mean."""

from typing import Any

from transformers import PretrainedConfig

from biasaudit.errors import InputError, require_choice
from biasaudit.models.head import Head, named_head, require_known_activation


def head_of(config: PretrainedConfig, multi_label: bool | None = None) -> Head:
    """What the outputs mean. `multi_label` overrules the config's problem type."""
    require_choice("model.multi_label", multi_label, [True, False, None])
    names: dict[Any, str] = config.id2label or {}
    labels = tuple(str(names[output]) for output in range(len(names)))
    if config.problem_type == "regression":
        raise InputError("This is a regression model: its output is no probability. Audit a classifier.")
    if multi_label is None:
        if config.problem_type is None:
            require_known_activation(labels)
        multi_label = config.problem_type == "multi_label_classification"
    return named_head(labels, multi_label or len(labels) == 1).with_positive(getattr(config, "positive_labels", None))
