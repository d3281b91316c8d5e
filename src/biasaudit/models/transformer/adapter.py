"""A PEFT adapter, merged into its base model so that every explainer serves it."""

import re
import warnings
from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils.hub import cached_file

from biasaudit.errors import InputError
from biasaudit.models.transformer.pretrained import (
    Pretrained,
    hub_source,
    load_config,
    load_weights,
    loading,
    require_trained,
)

_SETTING = "checkpoint"
_OUTPUT_LAYER = re.compile(r"\.(classifier|score)(\.out_proj)?\.weight")


def is_adapter(name: str, revision: str | None) -> bool:
    """Whether a folder or a name on the Hub holds an adapter."""
    return _has_file(name, "adapter_config.json", revision)


def load_adapter(
    auto_class: Any, name: str, device: torch.device, revision: str | None = None, dtype: str = "float32"
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Loads the base model that the adapter names. A config or a tokenizer that was saved with the adapter wins."""
    try:
        import peft
    except ModuleNotFoundError as error:
        raise InputError('An adapter needs peft. In a checkout of biasaudit, run: pip install ".[peft]"') from error
    source = hub_source(name, _SETTING)
    with loading(name, _SETTING):
        adapter = peft.PeftConfig.from_pretrained(source, revision=revision)
        saved = peft.load_peft_weights(source, device="cpu", revision=revision)
    # For Megatron's layers, peft would import whichever module the adapter's file names.
    if adapter.is_prompt_learning or getattr(adapter, "megatron_config", None):
        raise InputError(f"{name} cannot be merged into plain weights. Audit it as checkpoint=module:function.")
    base, setting = str(adapter.base_model_name_or_path), f"base_model_name_or_path in the adapter {name}"
    has_config = _has_file(name, "config.json", revision)
    config = load_config(name, _SETTING, revision) if has_config else load_config(base, setting, adapter.revision)
    for outputs in {len(weight) for key, weight in saved.items() if _OUTPUT_LAYER.search(key)} - {config.num_labels}:
        config.num_labels = outputs
    loaded = load_weights(auto_class, base, setting, config, adapter.revision, dtype)
    with loading(name, _SETTING), warnings.catch_warnings():
        warnings.filterwarnings("error", "Found missing adapter keys")
        merged = peft.PeftModel.from_pretrained(loaded.model, source, revision=revision).merge_and_unload()
        tokenizer = loaded.tokenizer
        if _has_file(name, "tokenizer_config.json", revision):
            tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, trust_remote_code=False)
    random_weights = loaded.random_weights - {key.removeprefix("base_model.model.") for key in saved}
    return require_trained(Pretrained(merged, tokenizer, random_weights), name, _SETTING, device)


def _has_file(name: str, file: str, revision: str | None) -> bool:
    source = hub_source(name, _SETTING)
    try:
        return cached_file(source, file, revision=revision) is not None
    except OSError:  # If the whole model is out of reach, loading it says so.
        return False
