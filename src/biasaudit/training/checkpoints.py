"""Which checkpoints a run keeps, and when it stops."""

import io
import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping
from lightning.pytorch.plugins.io import TorchCheckpointIO

from biasaudit.files import write_atomically
from biasaudit.models.transformer.checkpoint import KEY, read_checkpoint
from biasaudit.runs.folder import RunFolder


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning writes in the system's temporary folder, and from another disk its move is a copy that can break."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getbuffer())


class BestAndLast(Checkpoint):
    """Keeps the best epoch and the point to resume from, and ends the run when its time is up.

    Lightning's ModelCheckpoint forgets its best score when the folder moves, so the score is kept in best.ckpt itself.
    `record` is the one that the module puts into each checkpoint.
    """

    def __init__(
        self, folder: RunFolder, record: dict[str, Any], monitor: str, sign: int, seconds: float | None
    ) -> None:
        self.folder, self.record, self.monitor, self.sign, self.seconds = folder, record, monitor, sign, seconds
        self.timed_out = False
        self._stopped_mid_epoch = False
        self._deadline = math.inf

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._deadline = time.monotonic() + (math.inf if self.seconds is None else self.seconds)
        self.record["best_score"] = None
        if trainer.ckpt_path is not None:
            best = read_checkpoint(self.folder.best)[KEY]
            # Version 1 kept the score in last.ckpt alone.
            source = best if "best_score" in best else read_checkpoint(self.folder.last)[KEY]
            self.record["best_score"] = source["best_score"]

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        between_steps = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        if between_steps and not trainer.is_last_batch and self._time_is_up(trainer):
            # Saved here and not at the epoch's end, so that a resumed run goes on with the next batch.
            self._stopped_mid_epoch = True
            if self.record["best_score"] is None:
                trainer.save_checkpoint(self.folder.best, weights_only=True)
            trainer.save_checkpoint(self.folder.last, weights_only=False)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score, best = float(trainer.callback_metrics[self.monitor]), self.record["best_score"]
        # Part of an epoch, or an undefined score, stands as the best only until there is a proper one.
        counts = math.isfinite(score) and not self._stopped_mid_epoch
        improved = counts and (best is None or self.sign * score > self.sign * best)
        if trainer.strategy.broadcast(improved or (best is None and not self._stopped_mid_epoch)):
            self.record["best_score"] = score if counts else None
            trainer.save_checkpoint(self.folder.best, weights_only=True)
        if not self._stopped_mid_epoch:
            trainer.save_checkpoint(self.folder.last, weights_only=False)
            if trainer.current_epoch + 1 != trainer.max_epochs:
                self._time_is_up(trainer)

    def _time_is_up(self, trainer: Trainer) -> bool:
        if self.seconds is not None and trainer.strategy.broadcast(time.monotonic() >= self._deadline):
            self.timed_out = trainer.should_stop = True
        return self.timed_out


class Patience(EarlyStopping):
    """Stops after `epochs` in which the monitor has not improved."""

    def __init__(self, monitor: str, epochs: int, sign: int) -> None:
        mode = "max" if sign > 0 else "min"
        super().__init__(monitor, patience=epochs, mode=mode, check_finite=False, check_on_train_epoch_end=True)

    @property
    def state_key(self) -> str:
        # The name under which checkpoints of format 1 keep its state too.
        return f"_Patience{ {'monitor': self.monitor, 'mode': self.mode}!r}"

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resumed run that had already stopped must not train on.
        trainer.should_stop |= self.wait_count >= self.patience

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "patience": self.patience})
