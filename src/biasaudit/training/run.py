"""A training run from its settings to its result: first the checks that need no torch, then a process a device."""

import logging
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import Corpus, label_counts
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError, require_choice
from biasaudit.logs import show_logs
from biasaudit.reporting.reading import describe_reading
from biasaudit.reporting.text import printable
from biasaudit.runs.folder import RunFolder, new_run_path
from biasaudit.runs.start import choose_start
from biasaudit.sources import load_data, read_corpus, source_settings
from biasaudit.training.mitigations.recipes import mitigation_sections
from biasaudit.training.settings import TrainSettings

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

log = logging.getLogger(__name__)


def train(data: Any = "demo", output_dir: str | PathLike[str] | None = None, **settings: Any) -> "AuditResult":
    """Fine-tunes a classifier into `output_dir`, and returns the closing audit of its best epoch.

    `data` is a corpus, or anything that `load_data` reads. Keywords are train.py's settings, with a dict for a group
    such as `trainer`; the `data.*` and `audit.*` ones may stand alone. `model` may be a name, and `mitigation` a name,
    an object or a list of those.
    """
    values = _nest(settings)
    if isinstance(values.get("model"), str | PathLike):
        values["model"] = {"name": str(values["model"])}
    values["mitigation"] = mitigation_sections(values.get("mitigation"))
    corpus = None
    if isinstance(data, str | PathLike):
        values["data"] = source_settings(data, **values.get("data", {}))
    else:
        corpus = load_data(data, hold_out=True, **values.get("data", {}))
    if not log.hasHandlers():
        show_logs()
    folder = RunFolder(Path(output_dir).expanduser() if output_dir else new_run_path("train"))
    return train_into(folder, TrainSettings.from_values(values), corpus)


def train_into(folder: RunFolder, settings: TrainSettings, corpus: Corpus | None = None) -> "AuditResult":
    """Runs the training. Without `corpus`, the data is read as `settings.data` says."""
    if settings.audit.split == "test" and settings.audit_every_n_epochs:
        log.warning("audit.split=test shows the test split every epoch. Choose nothing by those figures.")
    with folder.locked():
        return _train(folder, settings, corpus)


def _train(folder: RunFolder, settings: TrainSettings, given: Corpus | None) -> "AuditResult":
    start = choose_start(folder, settings.resume, settings.overwrite)
    corpus = given or read_corpus(settings.data, hold_out=True)
    corpus.check_trainable()

    from biasaudit.runs.ranks import processes_to_start, run_on_ranks
    from biasaudit.training.fit import Training
    from biasaudit.training.trainer import quieten_lightning, trainer_options

    quieten_lightning()
    options, trial = trainer_options(settings.trainer)
    if trial.world_size > 1 and min(map(len, corpus.splits.values())) < trial.world_size:
        raise InputError(f"A split has fewer rows than the {trial.world_size} devices. Lower trainer.devices.")
    if count := processes_to_start(trial.strategy):
        run_on_ranks(count, _train, folder, settings, given)
        return folder.read_audit()
    _describe(corpus)
    return Training(settings, corpus, start, trial.world_size).run(options, writes=trial.is_global_zero)


def _nest(settings: dict[str, Any]) -> dict[str, Any]:
    """Puts a keyword such as `max_rows`, or a dotted one such as `trainer.max_epochs`, into its group."""
    groups = {
        own.name: name for name, group in [("data", DataSettings), ("audit", AuditSettings)] for own in fields(group)
    }
    top = [own.name for own in fields(TrainSettings)]
    values = {
        name: dict(value) if isinstance(value, dict) else value for name, value in settings.items() if name in top
    }
    if isinstance(values.get("audit"), AuditSettings):
        values["audit"] = dict(vars(values["audit"]))
    for name, value in settings.items():
        if name not in top:
            group, _, setting = name.rpartition(".")
            require_choice("setting", group or groups.get(name, name), top)
            values.setdefault(group or groups[name], {})[setting] = value
    return values


def _describe(corpus: Corpus) -> None:
    sizes = ", ".join(f"{len(examples):,} {split}" for split, examples in corpus.splits.items())
    counts = label_counts(corpus.splits["train"])
    labels = ", ".join(f"{label!r} {counts[label]:,}" for label in corpus.labels)
    log.info("Data: %s, %s. Training labels: %s.", corpus.name, sizes, labels)
    for sentence in (*describe_reading(corpus.reading, corpus.labels, corpus.positive_labels), *corpus.notes):
        log.info("%s", printable(sentence))
