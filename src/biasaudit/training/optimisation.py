"""How a pretrained model is optimised, be it the classifier or the editor."""

import math
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from biasaudit.data.text import stable_hash
from biasaudit.errors import InputError
from biasaudit.models.transformer.frozen import has_finite_weights
from biasaudit.training.settings import Optimiser

_STEPS_BETWEEN_CHECKS = 20


class DivergedError(InputError):
    """The weights or the validation loss are no longer finite."""


class PretrainedModule(LightningModule):
    """Optimises a pretrained model repeatably, and stops if it diverges."""

    def __init__(self, model: PreTrainedModel, optimiser: Optimiser, seed: int) -> None:
        super().__init__()
        # Pretrained models arrive with dropout off, and Lightning leaves the mode as it finds it.
        self.model = model.train()
        self.optimiser, self.seed = optimiser, seed
        self._resumed_random_state: Tensor | None = None

    def on_train_batch_start(self, batch: object, batch_idx: int) -> None:
        # Dropout then depends on the seed and epoch alone, so a resumed run repeats an unbroken one.
        if batch_idx == 0:
            torch.manual_seed(stable_hash(self.seed, "dropout", self.current_epoch) ^ self.global_rank)
        elif self._resumed_random_state is not None:
            torch.manual_seed(stable_hash(self.seed, "dropout", self.current_epoch, batch_idx) ^ self.global_rank)
            if self.global_rank == 0:
                torch.set_rng_state(self._resumed_random_state)
        self._resumed_random_state = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["random_state"] = torch.get_rng_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._resumed_random_state = checkpoint.get("random_state")

    def on_validation_start(self) -> None:
        self._check_finite(has_finite_weights(self))

    def on_validation_end(self) -> None:
        self._check_finite(math.isfinite(self.trainer.callback_metrics.get("validation/loss", 0)))

    def _check_finite(self, finite: bool) -> None:
        """Called with values that all ranks share, so that they stop together."""
        if not finite:
            raise DivergedError(
                f"Training diverged in epoch {self.current_epoch}: its numbers are no longer finite. "
                "Lower optimizer.lr or a mitigation's weight, or raise optimizer.eps."
            )

    def on_train_batch_end(self, *_: object) -> None:
        if self.global_step % _STEPS_BETWEEN_CHECKS == 0:
            self._check_finite(has_finite_weights(self))
        # At max_steps Lightning stops with no validation, and so no best checkpoint, unless it is asked to stop.
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Biases and norms, the one-dimensional parameters, do not decay.
        groups = [
            {"params": [p for p in self.parameters() if p.ndim > 1], "weight_decay": self.optimiser.weight_decay},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        # Under a float16 scaler, a fused step would unscale the gradients only after they were clipped.
        fused = getattr(self.trainer.precision_plugin, "scaler", None) is None
        optimizer = torch.optim.AdamW(groups, lr=self.optimiser.lr, eps=self.optimiser.eps, fused=fused)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = get_linear_schedule_with_warmup(optimizer, int(self.optimiser.warmup * steps), steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Lightning refuses to clip for a fused optimiser under mixed precision, even with no scaler.
        if gradient_clip_val:
            plugin = self.trainer.precision_plugin
            clip = plugin.clip_grad_by_value if gradient_clip_algorithm == "value" else plugin.clip_grad_by_norm
            clip(optimizer, gradient_clip_val)
