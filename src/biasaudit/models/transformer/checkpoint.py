"""Our part of a Lightning checkpoint: all that is needed to rebuild the classifier with no network."""

import json
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
)

from biasaudit.errors import InputError, first_line
from biasaudit.files import refuse_lfs_pointer
from biasaudit.models.rules import is_rule_file
from biasaudit.models.transformer.pretrained import without_kernels
from biasaudit.runs.folder import RunFolder

KEY = "biasaudit"
FORMAT_VERSION = 2


def describe(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, run: dict[str, Any]) -> dict[str, Any]:
    """Makes our part of a checkpoint.

    Plain values only, so that the checkpoint loads weights-only. `run` holds the settings of the training run.
    """
    return {
        "format_version": FORMAT_VERSION,
        "config": model.config.to_json_string(use_diff=False),
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "special_tokens": {role: str(token) for role, token in tokenizer.special_tokens_map.items()},
        "max_length": int(tokenizer.model_max_length),
        "truncation_side": tokenizer.truncation_side,
        "input_names": list(tokenizer.model_input_names),
        "run": json.loads(json.dumps(run)),
    }


def find_checkpoint(source: str | Path) -> Path | None:
    """The checkpoint that a path means, a run folder meaning its best; None for anything else."""
    path = Path(source).expanduser()
    if path.is_file() and not is_rule_file(path):
        return path
    if path.suffix == ".ckpt" and not path.is_dir():
        raise InputError(f"There is no checkpoint {path}. Check the path.")
    in_run = RunFolder(path).best
    return next((best for best in (in_run, path / in_run.name) if best.is_file()), None)


def find_training_checkpoint(source: str | Path) -> Path | None:
    """As `find_checkpoint`, and for a run's model/ folder the checkpoint that it was saved from."""
    path = Path(source).expanduser().resolve()
    run = RunFolder(path.parent)
    return find_checkpoint(source) or (run.best if path == run.model and run.best.is_file() else None)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Opens a checkpoint of any released format, weights-only."""
    refuse_lfs_pointer(path)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # Damage surfaces as almost any type.
        raise InputError(
            f"{path} is damaged, or is not a checkpoint of plain weights. Copy it again, or use the model/ folder."
        ) from error
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get(KEY), dict):
        raise InputError(
            f"{path} was not written by biasaudit. Save the model with save_pretrained and use that folder."
        )
    if checkpoint[KEY].get("format_version") == 1:
        _upgrade_from_version_1(checkpoint)
    if checkpoint[KEY].get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer biasaudit. Upgrade biasaudit to open it.")
    return checkpoint


def _upgrade_from_version_1(checkpoint: dict[str, Any]) -> None:
    """Adds the settings under which today's code gives the tokens, rows, splits and labels that the model saw."""
    record = checkpoint[KEY]
    record |= {"format_version": 2, "truncation_side": "right", "input_names": ["input_ids", "attention_mask"]}
    run = record.get("run", {})
    data = run.get("data", {})
    data |= {"split_version": 1, "ignore_labels": [], "group_columns": [], "annotator_column": "none"}
    if data.get("name") == "table" and data.get("target") is None and data.get("positive_labels") is None:
        data["positive_labels"] = run.get("positive_labels")
    if run.get("mitigation", {}).get("attention_entropy", {}).get("published"):
        run["mitigation"]["ear"] = run["mitigation"].pop("attention_entropy")
    for state in checkpoint.get("callbacks", {}).values():
        if state.get("monitor") and "best_model_score" in state:
            score = state["best_model_score"]
            record["best_score"] = float(score) if score is not None and score.isfinite() else None


def rebuild(path: Path) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Makes the model and its tokenizer from a checkpoint alone."""
    checkpoint = read_checkpoint(path)
    record = checkpoint[KEY]
    try:
        config = without_kernels(AutoConfig.for_model(**json.loads(record["config"])))
        model = AutoModelForSequenceClassification.from_config(config, dtype=torch.float32, trust_remote_code=False)
        model.load_state_dict({key.removeprefix("model."): value for key, value in checkpoint["state_dict"].items()})
        tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(record["tokenizer"]),
            model_max_length=record["max_length"],
            truncation_side=record["truncation_side"],
            model_input_names=record["input_names"],
            **{role: token for role, token in record["special_tokens"].items() if role.endswith("_token")},
        )
    except Exception as error:
        raise InputError(f"{path} is damaged ({first_line(error)}). Use the run's model/ folder.") from error
    return model, tokenizer
