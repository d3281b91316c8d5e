"""The LightningModule that fine-tunes a Hugging Face encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score
from transformers import PreTrainedModel

from biasaudit.models.attention import AttentionLayer, watch_attention
from biasaudit.models.checkpoint import KEY
from biasaudit.models.hardware import any_length_attention
from biasaudit.training.batches import Batch
from biasaudit.training.mitigations import AttentionPeak
from biasaudit.training.optimisation import Optimiser, PretrainedModule


class FineTuner(PretrainedModule):
    """`record` goes into every checkpoint, and is what lets one load by itself."""

    class_weights: Tensor | None

    def __init__(
        self,
        model: PreTrainedModel,
        optimiser: Optimiser,
        seed: int,
        record: dict[str, Any],
        class_weights: Sequence[float] | None = None,
        mitigation: AttentionPeak | None = None,
    ) -> None:
        super().__init__(model, optimiser, seed)
        self.record, self.mitigation = record, mitigation
        self.register_buffer("class_weights", torch.tensor(class_weights) if class_weights else None, persistent=False)
        classes = len(model.config.id2label or {})
        metrics = MetricCollection(
            {"accuracy": MulticlassAccuracy(classes, average="micro"), "macro_f1": MulticlassF1Score(classes)},
            compute_groups=False,
        )
        self.train_metrics, self.validation_metrics = metrics.clone("train/"), metrics.clone("validation/")

    def forward(self, batch: Batch) -> Tensor:
        with any_length_attention():
            logits: Tensor = self.model(input_ids=batch.ids, attention_mask=batch.present.long()).logits
        return logits.float()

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

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.record
