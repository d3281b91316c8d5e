"""Choosing the classifier for a Hugging Face model, on disk or in memory."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from biasaudit.errors import InputError, listed
from biasaudit.models.classifier import Classifier
from biasaudit.models.guard.local import LocalGuard
from biasaudit.models.guard.prompt import GuardSettings
from biasaudit.models.training_rows import TrainingRows
from biasaudit.models.transformer.adapter import is_adapter, load_adapter
from biasaudit.models.transformer.checkpoint import (
    KEY,
    find_checkpoint,
    find_training_checkpoint,
    read_checkpoint,
    rebuild,
)
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.hardware import choose_device
from biasaudit.models.transformer.pretrained import load_trained
from biasaudit.models.transformer.python_tokenizer import PythonTokenizerClassifier


def load_classifier(
    name: str, device: str | None, revision: str | None, labels: Sequence[str] | None, multi_label: bool | None
) -> Classifier:
    """Opens a checkpoint of ours, or a model or an adapter in a folder or on the Hub."""
    if path := find_checkpoint(name):
        model, tokenizer = rebuild(path)
        torch.nn.Module.to(model, choose_device(device))
    else:
        model, tokenizer = _load(AutoModelForSequenceClassification, name, device, revision)
    if labels is not None:
        if len(labels) != model.config.num_labels:
            raise InputError(f"{name} has {model.config.num_labels} outputs, and model.labels names {listed(labels)}.")
        model.config.id2label = dict(enumerate(map(str, labels)))
    classifier = _classifier(model, tokenizer, _shown(name, revision), multi_label)
    if path := find_training_checkpoint(name):
        ours = read_checkpoint(path)[KEY]
        classifier.training_rows = TrainingRows.of_run(ours["run"], ours.get("contents"))
    return classifier


def load_guard(name: str, device: str | None, revision: str | None, guard: GuardSettings) -> Classifier:
    """Opens a causal language model as a guard."""
    return LocalGuard(*_load(AutoModelForCausalLM, name, device, revision, guard.dtype), guard, _shown(name, revision))


def wrap_model(model: Any, tokenizer: Any, multi_label: bool | None, guard: GuardSettings | None) -> Classifier:
    """Makes a classifier of a model in memory, with any adapter, or of a pipeline."""
    if hasattr(model, "postprocess"):
        # A pipeline may have been told to use another function than its model's config implies.
        function = model._postprocess_params.get("function_to_apply")
        if multi_label is None and function is not None:
            multi_label = {"sigmoid": True, "softmax": False}.get(getattr(function, "value", function))
        model, tokenizer = model.model, model.tokenizer
    if tokenizer is None:
        raise InputError("A Hugging Face model needs its tokenizer. Call wrap(model, tokenizer).")
    if guard:
        return LocalGuard(model, tokenizer, guard)
    if hasattr(model, "merge_and_unload"):
        model = copy.deepcopy(model).merge_and_unload()
    if model.can_generate() and "SequenceClassification" not in type(model).__name__:
        raise InputError(f"{type(model).__name__} writes text. To ask it about each post, give it a guard.")
    return _classifier(model, tokenizer, None, multi_label)


def _load(
    auto_class: Any, name: str, device: str | None, revision: str | None, dtype: str = "float32"
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    if is_adapter(name, revision):
        return load_adapter(auto_class, name, choose_device(device), revision, dtype)
    return load_trained(auto_class, name, "checkpoint", choose_device(device), revision, dtype)


def _classifier(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, name: str | None, multi_label: bool | None
) -> Classifier:
    kind = TransformerClassifier if hasattr(tokenizer, "backend_tokenizer") else PythonTokenizerClassifier
    return kind(model, tokenizer, name, multi_label)


def _shown(name: str, revision: str | None) -> str:
    return f"{name}@{revision}" if revision else name
