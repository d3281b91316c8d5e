"""Opening a Hugging Face model so that its files choose no code to run, and start nothing on the Hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.errors import InputError, first_line, listed
from biasaudit.files import refuse_lfs_pointer


@dataclass(frozen=True)
class Pretrained:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    random_weights: set[str]  # those that its files lack, or hold in another shape


def load_trained(
    auto_class: Any, name: str, setting: str, device: torch.device, revision: str | None = None, dtype: str = "float32"
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Refuses a model that lacks some of its weights: they would be random, and so would every result."""
    config = load_config(str(name), setting, revision)
    return require_trained(load_weights(auto_class, str(name), setting, config, revision, dtype), name, setting, device)


def require_trained(
    loaded: Pretrained, name: str, setting: str, device: torch.device
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Returns the model on the device, and its tokenizer, unless any weight is random."""
    if loaded.random_weights:
        raise InputError(
            f"{name} is not a trained {type(loaded.model).__name__}: it has no weights that fit "
            f"{listed(sorted(loaded.random_weights), 2)}. Set {setting} to a model that is, or fine-tune this one."
        )
    return torch.nn.Module.to(loaded.model, device), loaded.tokenizer


def load_config(name: str, setting: str, revision: str | None = None) -> PretrainedConfig:
    """Loads a model's config. `setting` is the one that named the model, for messages."""
    source = hub_source(name, setting)
    with loading(name, setting):
        config = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
    if getattr(config, "quantization_config", None):
        raise InputError(f"{name} is quantised, and needs kernels of its own. Set {setting} to the plain weights.")
    return without_kernels(config)


def without_kernels(config: PretrainedConfig) -> PretrainedConfig:
    """An implementation named in a config may be a repository on the Hub, which transformers would download and run."""
    config._attn_implementation = None
    config._experts_implementation = None
    return config


def load_weights(
    auto_class: Any,
    name: str,
    setting: str,
    config: PretrainedConfig,
    revision: str | None = None,
    dtype: str = "float32",
) -> Pretrained:
    """Loads a model's weights and tokenizer, with no remote code."""
    # For a model with only .bin weights, transformers would ask a service on the Hub to convert it.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    source = hub_source(name, setting)
    with loading(name, setting):
        model, report = auto_class.from_pretrained(
            source,
            config=config,
            revision=revision,
            dtype=dtype,
            use_kernels=False,  # On a GPU they would be downloaded from the Hub.
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, trust_remote_code=False)
    # With no tokenizer files, transformers builds one that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained.")
    if tokenizer.vocab_size > (embedded := len(model.get_input_embeddings().weight)):
        raise InputError(
            f"The tokenizer of {name} has {tokenizer.vocab_size:,} pieces, and its model only {embedded:,}. "
            "Save the model with its own tokenizer."
        )
    return Pretrained(model, tokenizer, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})


def hub_source(name: str, setting: str) -> str:
    """Returns what to give transformers for a folder or a name."""
    path = Path(name).expanduser()
    if path.is_dir():
        if not (path / "config.json").is_file() and not (path / "adapter_config.json").is_file():
            raise InputError(f"The folder {name} holds no model: it has no config.json. Check {setting}.")
        for weights in [*path.glob("*.safetensors")] or path.glob("pytorch_model*.bin"):
            refuse_lfs_pointer(weights)
        return str(path)
    # A mistyped path must not go to the Hub as a name.
    if name.startswith((".", "~")) or name.count("/") > 1 or Path(path.parts[0]).exists():
        raise InputError(f"There is no model folder {name}. Check {setting}.")
    return name


@contextmanager
def loading(name: str, setting: str) -> Iterator[None]:
    """Turns whatever goes wrong within it into advice."""
    try:
        yield
    except Exception as error:  # The Hub, safetensors and tokenizers each have their own types.
        raise InputError(
            f"Cannot load {name}: {first_line(error)}.\nSet {setting} to a Hugging Face name or a whole model folder."
        ) from error
