"""From a name, a folder, a checkpoint or an object in memory to a classifier."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.data.labels import infer_positive_labels
from biasaudit.errors import InputError, first_line, listed, require_range
from biasaudit.models.checkpoint import find_checkpoint, is_rule_file, rebuild
from biasaudit.models.classifier import Classifier, FunctionClassifier
from biasaudit.models.hardware import choose_device
from biasaudit.models.head import Head
from biasaudit.models.tokens import position_limit
from biasaudit.models.transformer import TransformerClassifier


def load(
    source: str | PathLike[str], *, positive_labels: object = None, device: str | None = None, parser: str | None = None
) -> Classifier:
    """A `.ckpt`, a run folder, a Hugging Face folder or name, or a rule file; on a GPU if there is one.

    `parser` names the spaCy model for a rule file.
    """
    name = str(source)
    classifier = _load_rules(name, parser) if is_rule_file(name) else _load_transformer(name, choose_device(device))
    classifier.head = classifier.head.with_positive(positive_labels)
    return classifier


def _load_rules(name: str, parser: str | None) -> Classifier:
    try:
        from biasaudit.models.rule_system import RuleSystem
    except ModuleNotFoundError as error:
        raise InputError(
            f'Rule files need {error.name}. In a checkout of biasaudit, run: pip install ".[rules]"'
        ) from error
    return RuleSystem(Path(name).expanduser(), parser)


def _load_transformer(name: str, target: torch.device) -> Classifier:
    if path := find_checkpoint(name):
        model, tokenizer = rebuild(path)
        torch.nn.Module.to(model, target)
    else:
        model, tokenizer = load_trained(AutoModelForSequenceClassification, name, "checkpoint", target)
    return TransformerClassifier(model, tokenizer, name)


def wrap(
    model: PreTrainedModel | Callable[[list[str]], ArrayLike],
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    labels: Sequence[str] | None = None,
    positive_labels: object = None,
    multi_label: bool = False,
) -> Classifier:
    """A copy of a Hugging Face model with its `tokenizer`, or a function from texts to `labels`' probabilities."""
    classifier: Classifier
    if isinstance(model, PreTrainedModel):
        if tokenizer is None or labels is not None or multi_label:
            raise InputError("A Hugging Face model takes its labels from its config. Call wrap(model, tokenizer).")
        classifier = TransformerClassifier(model, tokenizer)
    elif labels is None:
        raise InputError('A function needs the names of its outputs, as in wrap(function, labels=["normal", "toxic"]).')
    else:
        names = tuple(map(str, labels))
        inferred = () if multi_label or positive_labels is not None else infer_positive_labels(names)
        classifier = FunctionClassifier(model, Head(names, inferred, multi_label))
    classifier.head = classifier.head.with_positive(positive_labels)
    return classifier


def load_trained(
    auto_class: Any, name: str, setting: str, device: torch.device
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Refuses a model that lacks some of its weights: they would be random, and so would every result."""
    model, tokenizer, untrained = _from_pretrained(auto_class, str(name), setting)
    if untrained:
        raise InputError(
            f"{name} is not a trained {type(model).__name__}: it has no weights for {listed(sorted(untrained), 2)}. "
            f"Set {setting} to a model that is, or fine-tune this one first."
        )
    return torch.nn.Module.to(model, device), tokenizer


def load_for_training(
    name: str, labels: Sequence[str], positive_labels: Sequence[str], max_length: int | None = None
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """An encoder with a head for `labels`. A head that it already has is kept if it has as many outputs."""
    model, tokenizer, _ = _from_pretrained(
        AutoModelForSequenceClassification,
        name,
        "model.name",
        id2label=dict(enumerate(labels)),
        label2id={label: output for output, label in enumerate(labels)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    model.config.positive_labels = list(positive_labels)
    if max_length is not None:
        require_range("model.max_length", max_length, 8, position_limit(model), whole=True)
    # Kept by the tokenizer, so that audits and the saved model cut texts where training did.
    tokenizer.model_max_length = max_length or min(tokenizer.model_max_length, position_limit(model))
    return model, tokenizer


def _from_pretrained(
    auto_class: Any, name: str, setting: str, **config: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase, set[str]]:
    path = Path(name).expanduser()
    if path.is_dir() and not (path / "config.json").is_file():
        raise InputError(f"The folder {name} holds no model: it has no config.json. Check {setting}.")
    # A mistyped path must not go to the Hub as a name.
    if not path.is_dir() and (name.startswith((".", "~")) or name.count("/") > 1 or Path(path.parts[0]).exists()):
        raise InputError(f"There is no model folder {name}. Check {setting}.")
    source = str(path) if path.is_dir() else name
    try:
        # On a GPU, transformers would otherwise download kernels from the Hub and run them.
        model, report = auto_class.from_pretrained(
            source, dtype=torch.float32, use_kernels=False, trust_remote_code=False, output_loading_info=True, **config
        )
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # The Hub, safetensors and tokenizers each have their own types.
        raise InputError(
            f"Cannot load {name}: {first_line(error)}.\nSet {setting} to a Hugging Face name or a whole model folder."
        ) from error
    # With no tokenizer files, transformers builds one that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained.")
    return model, tokenizer, set(report["missing_keys"])
