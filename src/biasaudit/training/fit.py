"""Putting a training run together: fit, save the best model, and audit it."""

import logging
import secrets
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import LearningRateMonitor, Timer, TQDMProgressBar
from lightning.pytorch.loggers.logger import DummyLogger
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.auditing.plan import plan_audit
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.run import run_plan
from biasaudit.auditing.settings import AuditSettings
from biasaudit.callbacks import AuditCallback
from biasaudit.callbacks.logs import log_again, log_audit
from biasaudit.callbacks.wandb_run import wandb_logger, was_cut_off
from biasaudit.cli.launch import Config
from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint, label_counts
from biasaudit.errors import InputError
from biasaudit.models.transformer.checkpoint import KEY, describe, read_checkpoint
from biasaudit.models.transformer.classifier import TransformerClassifier, require_attention
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.runs.folder import TRAINING_RESULTS, save_model
from biasaudit.runs.history import read_history
from biasaudit.runs.record import check_same_run, training_provenance
from biasaudit.runs.start import Start
from biasaudit.sharing import sharing
from biasaudit.training.batches import TextDataModule
from biasaudit.training.checkpoints import AtomicCheckpoints, BestAndLast, Patience
from biasaudit.training.mitigations.base import Mitigation, MitigationContext
from biasaudit.training.mitigations.recipes import build_mitigations
from biasaudit.training.module import FineTuner
from biasaudit.training.monitor import monitor_sign
from biasaudit.training.optimisation import DivergedError, Optimiser
from biasaudit.training.rows import needs_left_padding
from biasaudit.training.start import load_for_training

log = logging.getLogger(__name__)


def run_training(
    config: Config, corpus: Corpus, settings: AuditSettings, start: Start, trial: Trainer, options: dict[str, Any]
) -> None:
    """On each rank. `options` are the Trainer's, and `trial`, made with them, tells which rank this is."""
    seed, mitigations, folder = config["seed"], build_mitigations(config["mitigation"]), start.working
    seed_everything(seed, verbose=False)
    name = str(config["model"]["name"])
    model, tokenizer = load_for_training(name, corpus.labels, corpus.positive_labels, config["model"]["max_length"])
    context, sign = _check(model, tokenizer, corpus, settings, mitigations, config)
    if config["resume"] and not start.resumes and folder.best.is_file() and read_checkpoint(folder.best)["epoch"]:
        raise InputError(f"There is no {folder.last} to resume from, and starting over would replace {folder.best}.")
    run = _run_record(config, context, trial.world_size, folder.last if start.resumes else None)

    counts = label_counts(corpus.splits["train"])
    balanced = [counts.total() / len(counts) / counts[label] for label in corpus.labels]
    piece_tokenizer = PieceTokenizer(tokenizer, model)
    pad_left = needs_left_padding(model, piece_tokenizer)
    module = FineTuner(
        model,
        piece_tokenizer,
        Optimiser(**config["optimizer"]),
        seed,
        describe(model, tokenizer, run),
        class_weights=balanced if config["balance"] == "class_weights" else None,
        mitigations=mitigations,
    )
    undersample = config["balance"] == "undersample"
    data = TextDataModule(context, piece_tokenizer, config["batch_size"], undersample, seed, mitigations, pad_left)

    wandb_options = dict(config["wandb"])
    log_text = wandb_options.pop("log_text")
    log_text = corpus.name == "demo" if log_text is None else log_text
    seconds = Timer(options.pop("max_time", None)).time_remaining()
    keeper = BestAndLast(folder, module.record, config["monitor"], sign, seconds)
    callbacks: list[Callback] = [keeper]
    if patience := config["patience"]:
        mode = "max" if sign > 0 else "min"
        callbacks.insert(
            0, Patience(config["monitor"], 0, patience, mode=mode, check_finite=False, check_on_train_epoch_end=True)
        )
    callbacks += [TQDMProgressBar()] * options["enable_progress_bar"]
    if every := config["audit_every_n_epochs"]:
        # Suites are test sets, and some are large, so they wait for the closing audit.
        each = replace(settings, suites={}, limits=[])
        callbacks.append(
            AuditCallback(
                model, tokenizer, corpus, folder.audits, each, seed=seed, every_n_epochs=every, log_text=log_text
            )
        )

    first, cut_off = trial.is_global_zero, start.resumes and was_cut_off(start.folder.path)
    if first:
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.remove_partial_files()
        if not start.resumes:
            folder.remove(TRAINING_RESULTS)
        log.info(
            "%s %s in %s, into %s", "Resuming" if start.resumes else "Training", name, options["precision"], folder.path
        )
    logging_run = wandb_logger(start.folder.path, id=run["wandb_id"], config=config, **wandb_options)
    # Under SLURM, Lightning saves checkpoints of its own in its root folder, and resumes from any that it finds there.
    with logging_run if first else nullcontext() as logger, TemporaryDirectory() as root:
        if logger and cut_off:
            log_again(logger, folder.audits, read_checkpoint(folder.last)["epoch"], log_text)
        trainer = Trainer(
            **options,
            logger=logger or DummyLogger(),
            callbacks=[*callbacks, LearningRateMonitor()],
            plugins=AtomicCheckpoints(),
            default_root_dir=root,
            use_distributed_sampler=False,
        )
        how_to_resume = f"To go on, repeat the command with output_dir={start.folder.path} resume=true"
        try:
            trainer.fit(module, data, ckpt_path=folder.last if start.resumes else None, weights_only=True)
        except SystemExit as stop:  # How Lightning answers Ctrl-C and SIGTERM: in silence, and for SIGTERM with 0.
            log.info("%s", how_to_resume)
            raise KeyboardInterrupt from stop
        except DivergedError as error:
            kept = f"\nThe best epoch before that is kept in {folder.best}." if folder.best.is_file() else ""
            raise InputError(f"{error}{kept}") from None
        if keeper.timed_out:
            note = f"trainer.max_time stopped the training at step {trainer.global_step:,}, before its end."
            corpus = replace(corpus, notes=(*corpus.notes, note))
            log.info("%s %s", note, how_to_resume)
        # Ranks that a scheduler started may each have named the folder after their own clock.
        start = trainer.strategy.broadcast(start)
        result = _close(trainer, module, tokenizer, corpus, settings, start)
        if logger and result.settings["split"] == "test":
            log_audit(
                logger, result, result.provenance["epoch"], trainer.global_step, prefix="test/", log_text=log_text
            )


def _check(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    corpus: Corpus,
    settings: AuditSettings,
    mitigations: list[Mitigation],
    config: Config,
) -> tuple[MitigationContext, int]:
    """Everything that could refuse the run later on."""
    plan = plan_audit(TransformerClassifier(model, tokenizer), corpus, settings)
    context = MitigationContext(corpus, plan.lexicon.without(plan.held_out_terms))
    for mitigation in mitigations:
        mitigation.prepare(context)
        if mitigation.watches_attention:
            require_attention(plan.classifier, mitigation.name)
    return context, monitor_sign(config["monitor"], config["monitor_mode"], config["audit_every_n_epochs"], plan)


def _close(
    trainer: Trainer,
    module: FineTuner,
    tokenizer: PreTrainedTokenizerBase,
    corpus: Corpus,
    settings: AuditSettings,
    start: Start,
) -> AuditResult:
    """Saves and audits the best checkpoint."""
    folder = start.working
    best, run = read_checkpoint(folder.best), module.record["run"]
    module.load_state_dict(best["state_dict"])
    split = corpus.first_split("test", "validation")
    if trainer.is_global_zero:
        save_model(folder.model, module.model, tokenizer)
        log.info("Auditing the best checkpoint, epoch %d, on the %s split.", best["epoch"], split)
    module.to(trainer.strategy.root_device)
    with sharing(trainer.world_size > 1):
        classifier = TransformerClassifier(module.model, tokenizer, str(start.folder.best))
        result = run_plan(plan_audit(classifier, corpus, replace(settings, split=split), run["seed"], check=False))
    result.provenance |= {"command": run.get("command"), **training_provenance(run, best["epoch"])}
    if trainer.is_global_zero:
        result.history = read_history(folder.audits)
        folder.publish(result)
        if folder != start.folder:
            start.folder.adopt_replacement()
        print(f"{result}\nReport: {start.folder.report}")
    return result


def _run_record(config: Config, context: MitigationContext, ranks: int, resumed: Path | None) -> dict[str, Any]:
    """The settings that checkpoints keep."""
    path, corpus = config["data"]["path"], context.corpus
    run = {
        **config,
        "data": {**config["data"], "path": path and str(Path(path).expanduser().resolve())},
        "data_hash": fingerprint(corpus.examples(UNSPLIT)),
        "positive_labels": list(corpus.positive_labels),
        "terms": context.lexicon.fingerprint() if config["mitigation"] else None,
        "ranks": ranks,
        "wandb_id": secrets.token_hex(6),
    }
    if resumed is None:
        return run
    earlier = read_checkpoint(resumed)[KEY]["run"]
    check_same_run(run, earlier, resumed)
    return {**run, "wandb_id": earlier["wandb_id"]}
