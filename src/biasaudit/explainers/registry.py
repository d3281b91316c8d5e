"""Explainers by name. Their modules load on first use, so that a mistyped name is refused at once."""

import inspect
import re
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasaudit.errors import InputError, require_choice

if TYPE_CHECKING:
    from biasaudit.explainers.base import Explainer

CLASSES = {
    "attention": "Attention",
    "effective_attention": "EffectiveAttention",
    "attention_norm": "AttentionNorm",
    "hta": "HiddenTokenAttribution",
    "gradient_x_input": "GradientXInput",
    "integrated_gradients": "IntegratedGradients",
    "deep_shap": "DeepShap",
    "kernel_shap": "KernelShap",
    "lime": "Lime",
    "occlusion": "Occlusion",
    "soc": "SamplingAndOcclusion",
    "mice": "Mice",
    "random": "RandomScores",
    "rules": "MatchedWords",
}


def name_of(method: "str | Explainer") -> str:
    """Returns an explainer's name, and refuses an unknown one."""
    if isinstance(method, str):
        require_choice("explainer", method, CLASSES)
        return method
    if not callable(method) or isinstance(method, type):
        raise InputError(f"{method!r} is not an explainer. Give a name, or an object to call with (classifier, tasks).")
    own = {class_name: name for name, class_name in CLASSES.items()}
    fallback = getattr(method, "__name__", type(method).__name__)
    name = getattr(method, "name", None) or own.get(fallback) or re.sub("(?<=[a-z])(?=[A-Z])", "_", fallback).lower()
    # Names become parts of metric keys.
    return re.sub(r"\W+", "_", name).strip("_")


def build(method: "str | Explainer", options: Mapping[str, Any]) -> "Explainer":
    """Makes the named explainer with its options. An object is returned as it is."""
    name = name_of(method)
    if not isinstance(method, str):
        if options:
            raise InputError(f"{name} is already an object. Give it its options when you make it.")
        return method
    explainer_class = getattr(import_module(f"biasaudit.explainers.{name}"), CLASSES[name])
    known = inspect.signature(explainer_class).parameters
    if options and not known:
        raise InputError(f"{name} takes no options. Leave them out.")
    for option in options:
        require_choice(f"{name} option", option, known)
    explainer: Explainer = explainer_class(**options)
    return explainer
