"""The model that training starts from: an encoder, with a head whose outputs are the data's labels."""

import logging
from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.data.labels import is_telling, label_key
from biasaudit.errors import InputError, listed, require_range
from biasaudit.models.head import Head
from biasaudit.models.training_rows import CONFIG_KEY
from biasaudit.models.transformer.outputs import head_of
from biasaudit.models.transformer.pretrained import load_config, load_weights
from biasaudit.models.transformer.tokens import padding_id, position_limit

log = logging.getLogger(__name__)
_NEW_HEAD_SPREAD = 0.02


def load_for_training(
    name: str, labels: Sequence[str], positive_labels: Sequence[str], max_length: int | None = None
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Keeps a trained head if each of its outputs stands for one of `labels`, and otherwise makes a new one."""
    config = load_config(name, "model.name")
    old_labels = list((config.id2label or {}).values())
    outputs = _matching_outputs(config, Head(tuple(labels), tuple(positive_labels)))
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: output for output, label in enumerate(labels)}
    config.problem_type = "single_label_classification"
    config.positive_labels = list(positive_labels)
    # What an earlier run kept, such as its threshold, does not hold for the new weights.
    vars(config).pop(CONFIG_KEY, None)
    loaded = load_weights(AutoModelForSequenceClassification, name, "model.name", config)
    model, tokenizer = loaded.model, loaded.tokenizer

    # Many encoders are published without their pooler, which is as much a part of the head.
    prefix = f"{model.base_model_prefix}."
    if missing := sorted(key for key in loaded.random_weights if key.startswith(prefix) and ".pooler." not in key):
        raise InputError(
            f"{len(missing):,} of the encoder's weights in {name} are missing or have another shape, such as "
            f"{missing[0]!r}, so training would start from random ones. Save the model itself with save_pretrained."
        )
    layer_name, layer = [(key, part) for key, part in model.named_modules() if isinstance(part, torch.nn.Linear)][-1]
    is_trained = f"{layer_name}.weight" not in loaded.random_weights
    if is_trained and outputs is not None:
        _reorder(layer, outputs)
        pairs = ", ".join(f"{old_labels[output]!r} as {label!r}" for output, label in zip(outputs, labels, strict=True))
        log.info("The head of %s is kept, with %s.", name, pairs)
    elif is_trained or any("SequenceClassification" in kind for kind in config.architectures or ()):
        _reset(layer)
        log.info("The labels of %s (%s) do not match the data's, so it gets a new head.", name, listed(old_labels))

    agree_on_padding(model, tokenizer)
    if max_length is not None:
        require_range("model.max_length", max_length, 8, position_limit(model), whole=True)
    # Kept by the tokenizer, so that audits and the saved model cut texts where training did.
    tokenizer.model_max_length = max_length or min(tokenizer.model_max_length, position_limit(model))
    return model, tokenizer


def _matching_outputs(config: PretrainedConfig, new: Head) -> list[int] | None:
    """For each new label, the old output of the same name, or else the only one left on its side; None if unclear."""
    try:
        old = head_of(config)
    except InputError:  # A regression, or a head that may be either kind.
        return None
    if old.multi_label or len(old.labels) != len(new.labels):
        return None
    by_name = {label_key(label): label for label in old.labels if is_telling(label)}
    partners = {label: by_name[label_key(label)] for label in new.labels if label_key(label) in by_name}
    for toxic in (False, True) if old.positive_labels else ():
        wanted = [label for label in new.labels if label not in partners and (label in new.positive_labels) == toxic]
        free = [own for own in old.labels if own not in partners.values() and (own in old.positive_labels) == toxic]
        if len(wanted) == len(free) == 1:
            partners[wanted[0]] = free[0]
    return [old.labels.index(partners[label]) for label in new.labels] if len(partners) == len(new.labels) else None


@torch.no_grad()
def _reorder(layer: torch.nn.Linear, outputs: list[int]) -> None:
    for parameter in layer.parameters():
        parameter.copy_(parameter[outputs])


@torch.no_grad()
def _reset(layer: torch.nn.Linear) -> None:
    layer.weight.normal_(0, _NEW_HEAD_SPREAD)
    if layer.bias is not None:
        layer.bias.zero_()


def agree_on_padding(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
    """A decoder pools its last token that is not the config's padding, so batches must be padded with that one."""
    model.config.pad_token_id = padding_id(tokenizer, model)
    if tokenizer.pad_token_id is None:
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(model.config.pad_token_id)
