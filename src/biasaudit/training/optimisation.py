"""How a pretrained model is optimised, be it the classifier or the editor."""

from dataclasses import dataclass

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from biasaudit.data.text import stable_hash


@dataclass(frozen=True)
class Optimiser:
    """AdamW, with a linear warm-up over the share `warmup` of the steps and then a linear fall to 0."""

    lr: float
    eps: float
    weight_decay: float
    warmup: float


class PretrainedModule(LightningModule):
    def __init__(self, model: PreTrainedModel, optimiser: Optimiser, seed: int) -> None:
        super().__init__()
        # Pretrained models arrive with dropout off, and Lightning leaves the mode as it finds it.
        self.model = model.train()
        self.optimiser, self.seed = optimiser, seed

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the seed and epoch alone, so a resumed run repeats an unbroken one.
        torch.manual_seed(stable_hash(self.seed, "dropout", self.current_epoch) ^ self.global_rank)

    def on_train_batch_end(self, *_: object) -> None:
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
