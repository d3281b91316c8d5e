"""The audit after each training epoch."""

import math
from os import PathLike
from pathlib import Path

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.seed import isolate_rng
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.auditing.plan import plan_audit
from biasaudit.auditing.predictions import KnownLogits
from biasaudit.auditing.run import run_plan
from biasaudit.auditing.settings import AuditSettings
from biasaudit.callbacks.logs import log_audit
from biasaudit.data.corpus import Corpus
from biasaudit.errors import InputError, require_range
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.reporting.terminal import epoch_line
from biasaudit.runs.folder import epoch_audit
from biasaudit.sharing import sharing


class AuditCallback(Callback):
    """Audits a snapshot of `model`, saves `epoch_N.json` in `folder`, and logs the result to the trainer's loggers.

    Posts and words reach W&B only with `log_text`. Under DDP the ranks share the work. `ModelCheckpoint` and
    `EarlyStopping` can monitor any of its metrics, if they are set to act at the end of the training epoch.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        data: Corpus,
        folder: str | PathLike[str],
        settings: AuditSettings | None = None,
        *,
        seed: int = 0,
        every_n_epochs: int = 1,
        log_text: bool = False,
    ) -> None:
        require_range("every_n_epochs", every_n_epochs, 1, whole=True)
        self.model, self.tokenizer, self.data, self.folder = model, tokenizer, data, Path(folder)
        self.settings, self.seed = (settings or AuditSettings()).for_epochs(data), seed
        self.every_n_epochs, self.log_text = every_n_epochs, log_text
        self.known_logits: dict[str, KnownLogits] = {}  # by the hash of the weights, for a closing audit

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if epoch_audit(self.folder, trainer.current_epoch).exists() and trainer.ckpt_path is None:
            raise InputError(f"{self.folder} holds an earlier run's audits. Give AuditCallback another folder.")
        with isolate_rng():
            plan_audit(TransformerClassifier(self.model, self.tokenizer), self.data, self.settings)

    # Unlike the validation hooks, this one skips the sanity check, and runs before the epoch's checkpoint is saved.
    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = trainer.current_epoch
        if (epoch + 1) % self.every_n_epochs:
            return
        with isolate_rng(), sharing(trainer.world_size > 1):
            classifier = TransformerClassifier(self.model, self.tokenizer)
            plan = plan_audit(classifier, self.data, self.settings, self.seed, check=False)
            result = run_plan(plan, self.known_logits.setdefault(classifier.fingerprint(), {}))
        logged = {k: float(v) for k, v in trainer.callback_metrics.items() if k.startswith(("train/", "validation/"))}
        logged = {key: value for key, value in logged.items() if math.isfinite(value)}
        result.provenance |= {"epoch": epoch, "step": trainer.global_step, "logged": logged}
        # For checkpoints and early stopping to monitor; both take NaN as no improvement.
        trainer.callback_metrics.update(
            {key: torch.tensor(math.nan if value is None else float(value)) for key, value in result.metrics.items()}
        )
        if trainer.is_global_zero:
            result.save(epoch_audit(self.folder, epoch))
            with isolate_rng():
                for logger in trainer.loggers:
                    log_audit(logger, result, epoch, trainer.global_step, log_text=self.log_text)
            pl_module.print(epoch_line(result, epoch))
