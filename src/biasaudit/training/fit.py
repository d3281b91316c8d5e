"""One rank's part in a training run: fit, save the best model, and audit it."""

import logging
import secrets
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import LearningRateMonitor, Timer, TQDMProgressBar
from lightning.pytorch.loggers.logger import DummyLogger

from biasaudit.auditing.plan import plan_audit
from biasaudit.auditing.predictions import KnownLogits
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.run import run_plan
from biasaudit.callbacks import AuditCallback
from biasaudit.callbacks.logs import log_again, log_audit
from biasaudit.callbacks.wandb_run import wandb_logger, was_cut_off
from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint, label_counts
from biasaudit.errors import InputError
from biasaudit.files import as_plain_values
from biasaudit.models.training_rows import CONFIG_KEY, TrainingRows, contents_by_split
from biasaudit.models.transformer.abilities import require_attention
from biasaudit.models.transformer.checkpoint import KEY, describe, read_checkpoint
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.packed import can_pack
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.runs.folder import TRAINING_RESULTS, RunFolder, save_model
from biasaudit.runs.history import read_history
from biasaudit.runs.record import Record, add_training_provenance, check_same_run
from biasaudit.runs.start import Start
from biasaudit.sharing import sharing
from biasaudit.training.batches import TextDataModule
from biasaudit.training.checkpoints import AtomicCheckpoints, BestAndLast, Patience
from biasaudit.training.mitigations.base import MitigationContext
from biasaudit.training.mitigations.recipes import build_mitigations, describe_mitigations
from biasaudit.training.module import FineTuner
from biasaudit.training.monitor import monitor_sign
from biasaudit.training.optimisation import DivergedError
from biasaudit.training.rows import needs_left_padding
from biasaudit.training.settings import TrainSettings
from biasaudit.training.start import load_for_training

log = logging.getLogger(__name__)


class Training:
    """Making one checks everything that could refuse the run, and writes nothing."""

    def __init__(self, settings: TrainSettings, corpus: Corpus, start: Start, ranks: int) -> None:
        corpus = replace(corpus, trained_on=corpus.splits["train"])
        self.settings, self.corpus, self.start = settings, corpus, start
        self.known_logits: dict[str, KnownLogits] = {}
        self.log_text = corpus.name == "demo" if settings.wandb.log_text is None else settings.wandb.log_text
        mitigations = build_mitigations(settings.mitigation)
        seed_everything(settings.seed, verbose=False)
        model, self.tokenizer = load_for_training(
            str(settings.model.name), corpus.labels, corpus.positive_labels, settings.model.max_length
        )

        # Suites are test sets, and some are large, so they wait for the closing audit, as does the gate.
        self.epoch_settings = replace(settings.audit.for_epochs(corpus), suites={}, limits=[], baseline=None)
        self.closing_settings = replace(settings.audit, split=corpus.first_split("test", "validation"))
        classifier = TransformerClassifier(model, self.tokenizer)
        plan = plan_audit(classifier, corpus, self.closing_settings)
        if settings.audit_every_n_epochs:
            plan = plan_audit(classifier, corpus, self.epoch_settings, check=False)
        held_out = plan.settings.held_out_terms
        context = MitigationContext(corpus, plan.split.lexicon.without(held_out), held_out)
        for mitigation in mitigations:
            mitigation.prepare(context)
            if mitigation.watches_attention:
                require_attention(plan.classifier, mitigation.name)
        self.monitor_sign = monitor_sign(settings.monitor, settings.monitor_mode, settings.audit_every_n_epochs, plan)
        self.record = self._make_record(context, ranks)
        rows = TrainingRows.of_run(self.record)
        setattr(
            model.config,
            CONFIG_KEY,
            {"data_hash": rows.data_hash, "seed": rows.seed, "split_version": rows.split_version},
        )

        counts, pieces = label_counts(corpus.splits["train"]), PieceTokenizer(self.tokenizer, model)
        balanced = [counts.total() / len(counts) / counts[label] for label in corpus.labels]
        undersample, pad_left = settings.balance == "undersample", needs_left_padding(model, pieces)
        self.data = TextDataModule(
            context, pieces, settings.batch_size, undersample, settings.seed, mitigations, pad_left, not can_pack(model)
        )
        self.module = FineTuner(
            model,
            pieces,
            settings.optimizer,
            settings.seed,
            describe(model, self.tokenizer, self.record) | {"contents": contents_by_split(corpus)},
            class_weights=balanced if settings.balance == "class_weights" else None,
            mitigations=mitigations,
        )

    def run(self, options: dict[str, Any], writes: bool) -> AuditResult:
        """Trains with the Trainer's `options`, and returns the closing audit. One rank `writes` the files."""
        start, folder = self.start, self.start.working
        cut_off = start.resumes and was_cut_off(start.folder.path)
        if writes:
            self._prepare_folder(options["precision"])
        seconds = Timer(options.pop("max_time", None)).time_remaining()
        keeper = BestAndLast(folder, self.module.record, self.settings.monitor, self.monitor_sign, seconds)
        wandb_options = {name: value for name, value in asdict(self.settings.wandb).items() if name != "log_text"}
        wandb_run = wandb_logger(start.folder.path, config=self.record, id=self.record["wandb_id"], **wandb_options)
        # Under SLURM, Lightning saves checkpoints of its own in its root folder, and resumes from any that it finds.
        with wandb_run if writes else nullcontext() as logger, TemporaryDirectory() as root:
            if logger and cut_off:
                log_again(logger, folder.audits, read_checkpoint(folder.last)["epoch"], self.log_text)
            trainer = Trainer(
                **options,
                logger=logger or DummyLogger(),
                callbacks=[*self._callbacks(options["enable_progress_bar"]), keeper],
                plugins=AtomicCheckpoints(),
                default_root_dir=root,
                use_distributed_sampler=False,
            )
            self._fit(trainer, keeper)
            result = self._close(trainer)
            if logger and result.settings["split"] == "test":
                epoch = result.provenance["epoch"]
                log_audit(logger, result, epoch, trainer.global_step, prefix="test/", log_text=self.log_text)
        return result

    def _make_record(self, context: MitigationContext, ranks: int) -> Record:
        settings, folder = self.settings, self.start.working
        path = settings.data.path and str(Path(settings.data.path).expanduser().resolve())
        record: Record = as_plain_values(
            vars(settings)
            | {
                "data": replace(settings.data, path=path),
                "audit": settings.audit.recorded(),
                "mitigation": describe_mitigations(settings.mitigation),
                "data_hash": fingerprint(self.corpus.examples(UNSPLIT)),
                "positive_labels": self.corpus.positive_labels,
                "terms": context.lexicon.fingerprint() if settings.mitigation else None,
                "ranks": ranks,
                "wandb_id": secrets.token_hex(6),
            }
        )
        if self.start.resumes:
            earlier = read_checkpoint(folder.last)[KEY]["run"]
            check_same_run(record, earlier, folder.last)
            record["wandb_id"] = earlier["wandb_id"]
        elif settings.resume and folder.best.is_file() and read_checkpoint(folder.best)["epoch"]:
            raise InputError(
                f"There is no {folder.last} to resume from, and starting over would replace {folder.best}."
            )
        return record

    def _prepare_folder(self, precision: str) -> None:
        folder, verb = self.start.working, "Resuming" if self.start.resumes else "Training"
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.remove_partial_files()
        if not self.start.resumes:
            folder.remove(TRAINING_RESULTS)
        log.info("%s %s in %s, into %s", verb, self.settings.model.name, precision, folder.path)

    def _callbacks(self, progress_bar: bool) -> list[Callback]:
        settings = self.settings
        callbacks: list[Callback] = [LearningRateMonitor()]
        if progress_bar:
            callbacks.append(TQDMProgressBar())
        if settings.patience:
            callbacks.append(Patience(settings.monitor, settings.patience, self.monitor_sign))
        if settings.audit_every_n_epochs:
            audit = AuditCallback(
                self.module.model,
                self.tokenizer,
                self.corpus,
                self.start.working.audits,
                self.epoch_settings,
                seed=settings.seed,
                every_n_epochs=settings.audit_every_n_epochs,
                log_text=self.log_text,
            )
            callbacks.append(audit)
            self.known_logits = audit.known_logits
        return callbacks

    def _fit(self, trainer: Trainer, keeper: BestAndLast) -> None:
        folder = self.start.working
        how_to_resume = f"To go on, repeat the command with output_dir={self.start.folder.path} resume=true"
        try:
            trainer.fit(
                self.module, self.data, ckpt_path=folder.last if self.start.resumes else None, weights_only=True
            )
        except SystemExit as stop:  # How Lightning answers Ctrl-C and SIGTERM: in silence, and for SIGTERM with 0.
            log.info("%s", how_to_resume)
            raise KeyboardInterrupt from stop
        except DivergedError as error:
            kept = f"\nThe best epoch before that is kept in {folder.best}." if folder.best.is_file() else ""
            raise InputError(f"{error}{kept}") from None
        if keeper.timed_out:
            note = f"trainer.max_time stopped the training at step {trainer.global_step:,}, before its end."
            self.corpus = replace(self.corpus, notes=(*self.corpus.notes, note))
            log.info("%s %s", note, how_to_resume)

    def _close(self, trainer: Trainer) -> AuditResult:
        """Saves and audits the best checkpoint."""
        # Ranks that a scheduler started may each have named the folder after their own clock.
        start = trainer.strategy.broadcast(self.start)
        folder, split = start.working, self.closing_settings.split
        best = read_checkpoint(folder.best)
        self.module.load_state_dict(best["state_dict"])
        if trainer.is_global_zero:
            save_model(folder.model, self.module.model, self.tokenizer)
            log.info("Auditing the best checkpoint, epoch %d, on the %s split.", best["epoch"], split)
        self.module.to(trainer.strategy.root_device)
        with sharing(trainer.world_size > 1):
            classifier = TransformerClassifier(self.module.model, self.tokenizer, str(start.folder.best))
            plan = plan_audit(classifier, self.corpus, self.closing_settings, self.settings.seed, check=False)
            result = run_plan(plan, self.known_logits.get(classifier.fingerprint()))
        result.provenance["command"] = self.settings.command
        add_training_provenance(result.provenance, self.record, best["epoch"])
        if trainer.is_global_zero:
            if self.closing_settings.target:
                self._keep_threshold(folder, best, result.settings["threshold"])
            result.history = read_history(folder)
            folder.publish(result)
            if folder != start.folder:
                start.folder.adopt_replacement()
        return result

    def _keep_threshold(self, folder: RunFolder, best: dict[str, Any], threshold: float) -> None:
        """Writes the chosen threshold into the config of both the saved model and the best checkpoint."""
        config = self.module.model.config
        getattr(config, CONFIG_KEY)["threshold"] = threshold
        save_model(folder.model, config)
        best[KEY]["config"] = config.to_json_string(use_diff=False)
        AtomicCheckpoints().save_checkpoint(best, folder.best)
