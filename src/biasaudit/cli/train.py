"""train.py and biasaudit-train: the checks that need no torch, then the run."""

import logging
from contextlib import nullcontext
from pathlib import Path

from biasaudit.cli.launch import Config, audit_settings, launch
from biasaudit.data.corpus import Corpus, label_counts
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError, require_choice, require_range
from biasaudit.reporting.reading import describe_reading
from biasaudit.reporting.text import printable
from biasaudit.runs.cluster import is_first_process
from biasaudit.runs.folder import RunFolder
from biasaudit.runs.start import choose_start
from biasaudit.sources import read_corpus

log = logging.getLogger(__name__)


def main() -> None:
    launch("train", train)


def train(config: Config, output_dir: Path) -> None:
    _check_settings(config)
    folder = RunFolder(output_dir)
    with folder.locked() if is_first_process() else nullcontext():
        _train(config, output_dir)


def _train(config: Config, output_dir: Path) -> None:
    settings = audit_settings(config)
    start = choose_start(RunFolder(output_dir), config["resume"], config["overwrite"])
    corpus = read_corpus(DataSettings(**config["data"]), hold_out=True)
    corpus.check_trainable()

    from biasaudit.runs.ranks import processes_to_start, run_on_ranks
    from biasaudit.training.fit import run_training
    from biasaudit.training.trainer import quieten_lightning, trainer_options

    quieten_lightning()
    options, trial = trainer_options(config["trainer"])
    if min(map(len, corpus.splits.values())) < trial.world_size > 1:
        raise InputError(f"A split has fewer rows than the {trial.world_size} devices. Lower trainer.devices.")
    if count := processes_to_start(trial.strategy):
        run_on_ranks(count, _train, config, output_dir)
    else:
        _describe(corpus)
        run_training(config, corpus, settings, start, trial, options)


def _check_settings(config: Config) -> None:
    require_range("seed", config["seed"], 0, 2**32 - 1, whole=True)
    check_optimisation(config)
    require_range("audit_every_n_epochs", config["audit_every_n_epochs"], 0, whole=True)
    require_choice("balance", config["balance"], ["none", "undersample", "class_weights"])
    require_choice("wandb.mode", config["wandb"]["mode"], ["auto", "online", "offline", "disabled"])
    require_choice("monitor_mode", config["monitor_mode"], ["auto", "min", "max"])
    if config["patience"] is not None:
        require_range("patience", config["patience"], 1, whole=True)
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
