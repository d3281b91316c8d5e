"""The LightningModule that fine-tunes a Hugging Face encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from biasaudit.data.text import stable_hash
from biasaudit.models.attention import AttentionLayer, watch_attention
from biasaudit.models.checkpoint import KEY
from biasaudit.training.batches import Batch
from biasaudit.training.mitigations import AttentionPeak


class FineTuner(LightningModule):
    """AdamW, with a linear warm-up over the share `warmup` of the steps and then a linear fall to 0.

    `record` goes into every checkpoint, and is what lets one load by itself.
    """

    class_weights: Tensor | None

    def __init__(
        self,
        model: PreTrainedModel,
        record: dict[str, Any],
        *,
        lr: float,
        eps: float,
        weight_decay: float,
        warmup: float,
        seed: int,
        class_weights: Sequence[float] | None = None,
        mitigation: AttentionPeak | None = None,
    ) -> None:
        super().__init__()
        # Pretrained models arrive with dropout off, and Lightning leaves the mode as it finds it.
        self.model = model.train()
        self.record, self.mitigation, self.seed = record, mitigation, seed
        self.lr, self.eps, self.weight_decay, self.warmup = lr, eps, weight_decay, warmup
        self.register_buffer("class_weights", torch.tensor(class_weights) if class_weights else None, persistent=False)
        classes = model.config.num_labels
        metrics = MetricCollection(
            {"accuracy": MulticlassAccuracy(classes, average="micro"), "macro_f1": MulticlassF1Score(classes)},
            compute_groups=False,
        )
        self.train_metrics, self.validation_metrics = metrics.clone("train/"), metrics.clone("validation/")

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.model(input_ids=batch.ids, attention_mask=batch.present.long()).logits
        return logits.float()

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the seed and epoch alone, so a resumed run repeats an unbroken one.
        torch.manual_seed(stable_hash(self.seed, "dropout", self.current_epoch))

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        if (mitigation := self.mitigation) is None:
            return self._loss("train", self(batch), batch)
        penalties = []

        def observe(layer: AttentionLayer) -> None:
            penalties.append(mitigation.penalty(layer.weights, batch))

        with watch_attention(self.model, observe):
            logits = self(batch)
        term = torch.stack(penalties).mean()
        total = self._loss("train", logits, batch) + mitigation.weight * term
        values = {f"train/{mitigation.name}": term, "train/total_loss": total}
        self.log_dict(values, on_step=False, on_epoch=True, batch_size=len(logits))
        return total

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        self._loss("validation", self(batch), batch)

    def _loss(self, stage: str, logits: Tensor, batch: Batch) -> Tensor:
        """The classification loss, logged with the stage's metrics."""
        losses = cross_entropy(logits, batch.labels, weight=self.class_weights, reduction="none")
        loss, metrics = losses.mean(), self.train_metrics if stage == "train" else self.validation_metrics
        metrics.update(logits.detach().argmax(1), batch.labels)
        self.log(f"{stage}/loss", loss, on_step=False, on_epoch=True, batch_size=len(logits))
        self.log_dict(metrics, on_step=False, on_epoch=True)
        if stage == "train":
            self.log("train/step_loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Biases and norms, the one-dimensional parameters, do not decay.
        groups = [
            {"params": [p for p in self.parameters() if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        # Under a float16 scaler, a fused step would unscale the gradients only after they were clipped.
        fused = getattr(self.trainer.precision_plugin, "scaler", None) is None
        optimizer = torch.optim.AdamW(groups, lr=self.lr, eps=self.eps, fused=fused)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = get_linear_schedule_with_warmup(optimizer, int(self.warmup * steps), steps)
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

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.record
