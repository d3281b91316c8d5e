"""From a name, a folder, a checkpoint or an object in memory to a classifier."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from numpy.typing import ArrayLike

from biasaudit.data.labels import infer_positive_labels
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier
from biasaudit.models.function import FunctionClassifier
from biasaudit.models.head import Head
from biasaudit.models.rules import is_rule_file
from biasaudit.models.training_rows import TrainingRows

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


def load(
    source: str | PathLike[str],
    *,
    positive_labels: object = None,
    multi_label: bool | None = None,
    device: str | None = None,
    parser: str | None = None,
) -> Classifier:
    """Opens a `.ckpt`, a run folder, a Hugging Face folder or name, or a rule file; on a GPU if there is one.

    `multi_label` says whether each output has a sigmoid of its own, where the model's config does not. `parser` names
    the spaCy model for a rule file.
    """
    name = str(source)
    classifier = _load_rules(name, parser) if is_rule_file(name) else _load_transformer(name, device, multi_label)
    classifier.head = classifier.head.with_positive(positive_labels)
    return classifier


def _load_rules(name: str, parser: str | None) -> Classifier:
    try:
        from biasaudit.models.rules.system import RuleSystem
    except ModuleNotFoundError as error:
        raise InputError(
            f'Rule files need {error.name}. In a checkout of biasaudit, run: pip install ".[rules]"'
        ) from error
    return RuleSystem(Path(name).expanduser(), parser)


def _load_transformer(name: str, device: str | None, multi_label: bool | None) -> Classifier:
    import torch
    from transformers import AutoModelForSequenceClassification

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

    target = choose_device(device)
    if path := find_checkpoint(name):
        model, tokenizer = rebuild(path)
        torch.nn.Module.to(model, target)
    else:
        model, tokenizer = load_trained(AutoModelForSequenceClassification, name, "checkpoint", target)
    classifier = TransformerClassifier(model, tokenizer, name, multi_label)
    if path := find_training_checkpoint(name):
        ours = read_checkpoint(path)[KEY]
        classifier.training_rows = TrainingRows.of_run(ours["run"], ours.get("contents"))
    return classifier


def wrap(
    model: "PreTrainedModel | Callable[[list[str]], ArrayLike]",
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    *,
    labels: Sequence[str] | None = None,
    positive_labels: object = None,
    multi_label: bool | None = None,
) -> Classifier:
    """Makes a classifier of a Hugging Face model and its `tokenizer`, or of a function from texts to probabilities."""
    classifier: Classifier
    if hasattr(model, "save_pretrained") and hasattr(model, "config"):
        from biasaudit.models.transformer.classifier import TransformerClassifier

        if tokenizer is None or labels is not None:
            raise InputError("A Hugging Face model takes its labels from its config. Call wrap(model, tokenizer).")
        classifier = TransformerClassifier(cast("PreTrainedModel", model), tokenizer, multi_label=multi_label)
    elif labels is None:
        raise InputError('A function needs the names of its outputs, as in wrap(function, labels=["normal", "toxic"]).')
    else:
        names = tuple(map(str, labels))
        inferred = () if multi_label or positive_labels is not None else infer_positive_labels(names)
        classifier = FunctionClassifier(model, Head(names, inferred, bool(multi_label)))
    classifier.head = classifier.head.with_positive(positive_labels)
    return classifier
