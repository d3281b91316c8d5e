"""Putting a training run together: fit, save the best model, and audit it."""

import logging
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint, TQDMProgressBar

from biasaudit.auditing.run import audit, plan_audit
from biasaudit.auditing.settings import AuditSettings
from biasaudit.callbacks import AuditCallback
from biasaudit.callbacks.logs import log_audit
from biasaudit.callbacks.wandb_run import wandb_logger
from biasaudit.cli.launch import Config, build
from biasaudit.cli.run_folder import RunFolder
from biasaudit.cli.trainer import quieten_lightning, trainer_options
from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint, label_counts
from biasaudit.errors import InputError, listed
from biasaudit.models.checkpoint import KEY, describe, read_checkpoint
from biasaudit.models.loading import load_for_training
from biasaudit.models.tokens import Encoder
from biasaudit.models.transformer import TransformerClassifier, require_attention
from biasaudit.training.batches import TextDataModule
from biasaudit.training.module import FineTuner
from biasaudit.training.optimisation import Optimiser

log = logging.getLogger(__name__)

MONITOR = "validation/macro_f1"
# What a resumed run must share with the run that it continues.
_DEFINING = ("seed", "model", "batch_size", "balance", "optimizer", "mitigation", "data_hash", "positive_labels")


def run_training(config: Config, corpus: Corpus, settings: AuditSettings, folder: RunFolder) -> None:
    quieten_lightning()
    seed, run = config["seed"], _run_record(config, corpus, folder)
    mitigation = build("mitigation", config["mitigation"]) or None
    options = trainer_options(config["trainer"])
    seed_everything(seed, verbose=False)
    name = str(config["model"]["name"])
    model, tokenizer = load_for_training(name, corpus.labels, corpus.positive_labels, config["model"]["max_length"])
    _check_model(TransformerClassifier(model, tokenizer), corpus, settings, config)

    counts = label_counts(corpus.splits["train"])
    balanced = [counts.total() / len(counts) / counts[label] for label in corpus.labels]
    module = FineTuner(
        model,
        Optimiser(**config["optimizer"]),
        seed,
        describe(model, tokenizer, run),
        class_weights=balanced if config["balance"] == "class_weights" else None,
        mitigation=mitigation,
    )
    data = TextDataModule(
        corpus, Encoder(tokenizer, model), config["batch_size"], config["balance"] == "undersample", seed
    )

    wandb_options = dict(config["wandb"])
    log_text = wandb_options.pop("log_text")
    log_text = corpus.name == "demo" if log_text is None else log_text
    callbacks = _standard_callbacks(folder, options["enable_progress_bar"])
    if every := config["audit_every_n_epochs"]:
        audits = folder.path / "audits"
        callbacks.append(
            AuditCallback(
                model, tokenizer, corpus, audits, settings, seed=seed, every_n_epochs=every, log_text=log_text
            )
        )

    folder.path.mkdir(parents=True, exist_ok=True)
    if not config["resume"]:
        folder.clear()
    log.info("Training %s in %s, into %s", name, options["precision"], folder.path)
    with wandb_logger(folder.path, id=run["wandb_id"], config=config, **wandb_options) as logger:
        trainer = Trainer(**options, logger=logger, callbacks=callbacks, default_root_dir=folder.path)
        trainer.fit(module, data, ckpt_path=folder.last if config["resume"] else None, weights_only=True)

        best = read_checkpoint(folder.best)
        module.load_state_dict(best["state_dict"])
        model.save_pretrained(folder.path / "model")
        tokenizer.save_pretrained(folder.path / "model")

        split = corpus.first_split("test", "validation")
        log.info("Auditing the best checkpoint, epoch %d, on the %s split.", best["epoch"], split)
        module.to(trainer.strategy.root_device)
        classifier = TransformerClassifier(model, tokenizer, str(folder.best))
        result = audit(classifier, corpus, replace(settings, split=split), seed=seed)
        result.provenance["epoch"] = best["epoch"]
        folder.publish(result)
        if split == "test":
            log_audit(logger, result, best["epoch"], trainer.global_step, prefix="test/", log_text=log_text)


def _run_record(config: Config, corpus: Corpus, folder: RunFolder) -> dict[str, Any]:
    """The settings that checkpoints keep."""
    path = config["data"]["path"]
    run = {
        **config,
        "data": {**config["data"], "path": path and str(Path(path).expanduser().resolve())},
        "data_hash": fingerprint(corpus.examples(UNSPLIT)),
        "positive_labels": list(corpus.positive_labels),
        "wandb_id": secrets.token_hex(6),
    }
    if not config["resume"]:
        return run
    earlier = read_checkpoint(folder.last)[KEY]["run"]
    if changed := [key.removesuffix("_hash") for key in _DEFINING if run[key] != earlier[key]]:
        raise InputError(f"The run in {folder.path} had another {listed(changed)}. To resume it, repeat its overrides.")
    return {**run, "wandb_id": earlier["wandb_id"]}


def _check_model(classifier: TransformerClassifier, corpus: Corpus, settings: AuditSettings, config: Config) -> None:
    plan_audit(classifier, corpus, settings)
    if config["mitigation"]:
        require_attention(classifier, "The mitigation")


def _standard_callbacks(folder: RunFolder, progress_bar: bool) -> list[Callback]:
    shared: dict[str, Any] = {
        "dirpath": folder.best.parent,
        "enable_version_counter": False,
        "save_on_train_epoch_end": True,
    }
    return [
        ModelCheckpoint(filename=folder.best.stem, monitor=MONITOR, mode="max", save_weights_only=True, **shared),
        # A callback of its own, because `save_last` beside a monitor goes stale after a worse epoch.
        ModelCheckpoint(filename=folder.last.stem, **shared),
        LearningRateMonitor(),
        *([TQDMProgressBar()] if progress_bar else []),
    ]
