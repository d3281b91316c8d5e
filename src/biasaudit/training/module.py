"""The LightningModule that fine-tunes a Hugging Face encoder."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score
from transformers import PreTrainedModel

from biasaudit.models.transformer.attention import AttentionLayer, watch_attention
from biasaudit.models.transformer.checkpoint import KEY
from biasaudit.models.transformer.outputs import head_of
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.mitigations.base import Mitigation, Step
from biasaudit.training.optimisation import PretrainedModule
from biasaudit.training.rows import Batch, batch_logits
from biasaudit.training.settings import Optimiser

_EACH_EPOCH: dict[str, Any] = {"on_step": False, "on_epoch": True, "sync_dist": True}


class FineTuner(PretrainedModule):
    """`record` goes into every checkpoint, and is what lets one load by itself."""

    class_weights: Tensor | None

    def __init__(
        self,
        model: PreTrainedModel,
        piece_tokenizer: PieceTokenizer,
        optimiser: Optimiser,
        seed: int,
        record: dict[str, Any],
        class_weights: Sequence[float] | None = None,
        mitigations: Sequence[Mitigation] = (),
    ) -> None:
        super().__init__(model, optimiser, seed)
        self.piece_tokenizer, self.record, self.mitigations = piece_tokenizer, record, mitigations
        self.toxicity = head_of(model.config).toxicity
        self.register_buffer("class_weights", torch.tensor(class_weights) if class_weights else None, persistent=False)
        classes = len(model.config.id2label or {})
        metrics = MetricCollection(
            # Their checks would wait for the GPU in every step.
            {
                "accuracy": MulticlassAccuracy(classes, average="micro", validate_args=False),
                "macro_f1": MulticlassF1Score(classes, validate_args=False),
            },
            compute_groups=False,
        )
        self.train_metrics, self.validation_metrics = metrics.clone("train/"), metrics.clone("validation/")

    def forward(self, batch: Batch) -> Tensor:
        return batch_logits(self.model, self.piece_tokenizer, batch)

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        watched: dict[str, list[Tensor]] = {m.name: [] for m in self.mitigations if m.watches_attention}

        def observe(layer: AttentionLayer) -> None:
            for mitigation in self.mitigations:
                if mitigation.watches_attention:
                    watched[mitigation.name].append(mitigation.watch(layer, batch))

        with watch_attention(self.model, observe) if watched else nullcontext():
            logits = self(batch)
        total, terms = self._loss("train", logits[: len(batch.labels)], batch), {}
        log_odds = self.toxicity.log_odds(logits)
        for mitigation in self.mitigations:
            step = Step(batch, log_odds, watched.get(mitigation.name, ()))
            if (term := mitigation.term(step)) is not None:
                total, terms[f"train/{mitigation.name}"] = total + mitigation.weight * term, term
        if terms:
            self.log_dict({**terms, "train/total_loss": total}, batch_size=len(batch.labels), **_EACH_EPOCH)
        return total

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        self._loss("validation", self(batch), batch)

    def _loss(self, stage: str, logits: Tensor, batch: Batch) -> Tensor:
        """The classification loss, logged with the stage's metrics."""
        losses = cross_entropy(logits, batch.labels, weight=self.class_weights, reduction="none")
        loss, metrics = losses.mean(), self.train_metrics if stage == "train" else self.validation_metrics
        metrics.update(logits.detach().argmax(1), batch.labels)
        self.log(f"{stage}/loss", loss, batch_size=len(logits), **_EACH_EPOCH)
        self.log_dict(metrics, on_step=False, on_epoch=True)
        if stage == "train":
            self.log("train/step_loss", loss, prog_bar=True)
        return loss

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[KEY] = self.record
