"""train.py and biasaudit-train: the checks that need no torch, then the run."""

import logging
from pathlib import Path

from biasaudit.cli.launch import Config, audit_settings, launch
from biasaudit.cli.run_folder import TRAINING_RESULTS, RunFolder
from biasaudit.data.corpus import Corpus, label_counts
from biasaudit.data.settings import DataSettings
from biasaudit.data.sources import read_corpus
from biasaudit.errors import InputError, require_choice, require_range
from biasaudit.reporting.reading import describe_reading
from biasaudit.reporting.text import printable

log = logging.getLogger(__name__)


def main() -> None:
    launch("train", train)


def train(config: Config, output_dir: Path) -> None:
    _check_settings(config)
    settings, folder = audit_settings(config), RunFolder(output_dir)
    if not config["resume"]:
        folder.check_free(TRAINING_RESULTS, config["overwrite"])
    # A run that was stopped before its first checkpoint starts over.
    elif not folder.last.is_file() and (not output_dir.is_dir() or folder.holds(("audit.json", "model/*"))):
        raise InputError(f"There is no {folder.last} to resume from. Set output_dir to the run's folder.")
    corpus = read_corpus(DataSettings(**config["data"]), hold_out=True)
    corpus.check_trainable()

    from biasaudit.cli.ranks import processes_to_start, run_on_ranks
    from biasaudit.cli.trainer import quieten_lightning, trainer_options
    from biasaudit.cli.training_run import run_training

    quieten_lightning()
    options, trial = trainer_options(config["trainer"])
    if min(map(len, corpus.splits.values())) < trial.world_size > 1:
        raise InputError(f"A split has fewer rows than the {trial.world_size} devices. Lower trainer.devices.")
    if count := processes_to_start(trial.strategy):
        run_on_ranks(count, train, config, output_dir)
    else:
        _describe(corpus)
        run_training(config, corpus, settings, folder, trial, options)


def _check_settings(config: Config) -> None:
    require_range("seed", config["seed"], 0, 2**32 - 1, whole=True)
    check_optimisation(config)
    require_range("audit_every_n_epochs", config["audit_every_n_epochs"], 0, whole=True)
    require_choice("balance", config["balance"], ["none", "undersample", "class_weights"])
    require_choice("wandb.mode", config["wandb"]["mode"], ["auto", "online", "offline", "disabled"])
    require_choice("monitor_mode", config["monitor_mode"], ["auto", "min", "max"])
    if config["patience"] is not None:
        require_range("patience", config["patience"], 1, whole=True)
    require_choice("resume", config["resume"], [True, False])
    require_choice("wandb.log_text", config["wandb"]["log_text"], [True, False, None])
    if config["audit"]["split"] == "test" and config["audit_every_n_epochs"]:
        log.warning("audit.split=test shows the test split every epoch. Choose nothing by those figures.")


def check_optimisation(config: Config) -> None:
    require_range("batch_size", config["batch_size"], 1, whole=True)
    require_range("trainer.max_epochs", config["trainer"]["max_epochs"], 1, whole=True)
    for name in ("lr", "eps", "weight_decay", "warmup"):
        require_range(f"optimizer.{name}", config["optimizer"][name], 0, 1)


def _describe(corpus: Corpus) -> None:
    sizes = ", ".join(f"{len(examples):,} {split}" for split, examples in corpus.splits.items())
    counts = label_counts(corpus.splits["train"])
    labels = ", ".join(f"{label!r} {counts[label]:,}" for label in corpus.labels)
    log.info("Data: %s, %s. Training labels: %s.", corpus.name, sizes, labels)
    for sentence in (*describe_reading(corpus.reading, corpus.labels, corpus.positive_labels), *corpus.notes):
        log.info("%s", printable(sentence))
