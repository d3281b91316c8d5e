"""Which checkpoints a run keeps, and when it stops."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from biasaudit.auditing.gate import nearest_keys
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.run import run_plan
from biasaudit.cli.launch import Config
from biasaudit.cli.run_folder import RunFolder
from biasaudit.errors import InputError
from biasaudit.files import write_atomically
from biasaudit.metrics.directions import direction

TRAINING_METRICS = ("validation/macro_f1", "validation/accuracy", "validation/loss")


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning writes in the system's temporary folder, and from another disk its move is a copy that can break."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getbuffer())


class _Patience(EarlyStopping):
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resumed run that had already stopped must not train on.
        trainer.should_stop |= self.wait_count >= self.patience


def check_monitor(config: Config, plan: Plan) -> None:
    """An audit's keys depend on the data, so a small audit shows whether the epochs' will have this one."""
    key, settings = config["monitor"], plan.settings
    if key in TRAINING_METRICS:
        return
    if config["audit_every_n_epochs"] != 1 or plan.split != "validation":
        raise InputError(f"monitor={key} needs audit_every_n_epochs=1, and an audit of the validation split.")
    samples = ("max_samples", "faithfulness_samples", "plausibility_samples", "swap_samples")
    few = {name: min(1, getattr(settings, name)) for name in samples}
    small = replace(settings, resamples=100, trigger_words=0, **few)  # type: ignore[arg-type]
    suites = {prefix: suite for prefix, suite in plan.suites.items() if prefix == "probes/"}
    trial = run_plan(replace(plan, settings=small, suites=suites))
    if key not in trial.metrics:
        raise InputError(f"The epochs' audits have no metric {key!r}. The nearest are {nearest_keys(trial, key)}.")
    _mode(config)


def checkpoint_callbacks(config: Config, folder: RunFolder) -> list[Callback]:
    watching: dict[str, Any] = {"monitor": config["monitor"], "mode": _mode(config)}
    shared: dict[str, Any] = {
        "dirpath": folder.best.parent,
        "enable_version_counter": False,
        "save_on_train_epoch_end": True,
    }
    callbacks: list[Callback] = [
        ModelCheckpoint(filename=folder.best.stem, save_weights_only=True, **watching, **shared),
        # A callback of its own, because `save_last` beside a monitor goes stale after a worse epoch.
        ModelCheckpoint(filename=folder.last.stem, **shared),
    ]
    if patience := config["patience"]:
        callbacks.append(_Patience(patience=patience, check_finite=False, check_on_train_epoch_end=True, **watching))
    return callbacks


def _mode(config: Config) -> str:
    if config["monitor_mode"] != "auto":
        return str(config["monitor_mode"])
    if not (sign := direction(config["monitor"])):
        raise InputError(f"Cannot tell if {config['monitor']} should rise or fall. Set monitor_mode to max or min.")
    return "max" if sign > 0 else "min"
