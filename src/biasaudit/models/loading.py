"""From a name, a folder, a checkpoint, an address or an object in memory to a classifier."""

import pkgutil
import re
import sys
from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasaudit.errors import InputError, first_line, require_choice
from biasaudit.models.classifier import Classifier
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.function import FunctionClassifier
from biasaudit.models.guard.prompt import read_guard
from biasaudit.models.head import named_head
from biasaudit.models.rules import is_rule_file

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_IMPORT_PATH = re.compile(r"([^\W\d][\w.]*|.+\.py):[^\W\d][\w.]*")


def load(
    source: str | PathLike[str],
    *,
    labels: Sequence[str] | None = None,
    positive_labels: object = None,
    multi_label: bool | None = None,
    revision: str | None = None,
    guard: Any = None,
    device: str | None = None,
    parser: str | None = None,
) -> Classifier:
    """Opens a `.ckpt`, a run folder, a Hugging Face model or adapter, a rule file, or `module:function`.

    A model runs on a GPU if there is one. `labels` names outputs that have no names, and `multi_label` says whether
    each has a sigmoid of its own. `guard` holds the `guard.*` settings, or names a guard that ships with biasaudit.
    `parser` names the spaCy model for a rule file.
    """
    name = str(source)
    if revision is not None and (Path(name).expanduser().exists() or is_import_path(name)):
        raise InputError(f"model.revision is for a name on the Hub, and {name} is on this machine. Leave it out.")
    if is_import_path(name):
        return _import(name, labels=labels, positive_labels=positive_labels, multi_label=multi_label, guard=guard)
    if is_rule_file(name):
        classifier = _load_rules(name, parser)
    else:
        settings, revision = read_guard(guard), None if revision is None else str(revision)
        from biasaudit.models.transformer.loading import load_classifier, load_guard

        if settings:
            classifier = load_guard(name, device, revision, settings)
        else:
            classifier = load_classifier(name, device, revision, labels, multi_label)
    return _with_positive(classifier, positive_labels)


def wrap(
    model: Any,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    *,
    labels: Sequence[str] | None = None,
    positive_labels: object = None,
    multi_label: bool | None = None,
    guard: Any = None,
) -> Classifier:
    """Makes a classifier of a Hugging Face model and its `tokenizer`, of a pipeline, or of a function of texts."""
    settings = read_guard(guard)
    if isinstance(model, Classifier):
        classifier = model
    elif hasattr(model, "save_pretrained"):
        from biasaudit.models.transformer.loading import wrap_model

        if labels is not None:
            raise InputError("A Hugging Face model takes its labels from its config. Call wrap(model, tokenizer).")
        classifier = wrap_model(model, tokenizer, multi_label, settings)
    elif settings or not callable(model):
        raise InputError(f"A {type(model).__name__} is no {'language model' if settings else 'model or function'}.")
    else:
        classifier = FunctionClassifier(model, named_head(labels, multi_label))
    return _with_positive(classifier, positive_labels)


def connect(
    protocol: str,
    url: str,
    *,
    labels: Sequence[str] | None = None,
    positive_labels: object = None,
    multi_label: bool | None = None,
    guard: Any = None,
    **settings: Any,
) -> Classifier:
    """Makes a classifier of a service. Further keywords are the `endpoint.*` settings. No text is sent yet."""
    from biasaudit.models.endpoints.classifier import Endpoint
    from biasaudit.models.endpoints.protocols import Outputs

    for setting in settings:
        require_choice("endpoint setting", setting, [own.name for own in fields(EndpointSettings)])
    outputs = Outputs(labels, positive_labels, multi_label, read_guard(guard))
    return Endpoint(EndpointSettings(protocol, url, **settings), outputs)


def is_import_path(source: str) -> bool:
    """Whether a checkpoint is written as module:function or file.py:function, and no file has that name."""
    return bool(_IMPORT_PATH.fullmatch(source)) and not Path(source).exists()


def _with_positive(classifier: Classifier, positive_labels: object) -> Classifier:
    classifier.head = classifier.head.with_positive(positive_labels)
    return classifier


def _import(name: str, **options: Any) -> Classifier:
    module, _, attribute = name.rpartition(":")
    # An installed command does not look in the current folder by itself.
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).expanduser().resolve().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        found = pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot import {name} ({first_line(error)}). Check the module and the function.") from error
    classifier = wrap(found, **options)
    classifier.name = name
    return classifier


def _load_rules(name: str, parser: str | None) -> Classifier:
    try:
        from biasaudit.models.rules.system import RuleSystem
    except ModuleNotFoundError as error:
        raise InputError(
            f'Rule files need {error.name}. In a checkout of biasaudit, run: pip install ".[rules]"'
        ) from error
    return RuleSystem(Path(name).expanduser(), parser)
