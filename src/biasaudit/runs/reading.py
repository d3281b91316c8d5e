"""Finding the audits that a comparison needs, and checking that they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from biasaudit.auditing.measurement import joined
from biasaudit.auditing.result import AuditResult
from biasaudit.errors import InputError
from biasaudit.runs.folder import RunFolder, epoch_audit
from biasaudit.runs.record import flatten

RunSource = str | PathLike[str] | AuditResult
# Settings that must agree for two audits' figures to mean the same.
_SAME_SETTINGS = ("held_out_terms", "min_group_size", "alpha", "beta")


@dataclass(frozen=True)
class Run:
    path: str
    result: AuditResult

    @property
    def seed(self) -> int | None:
        """Of its training; None for a model from elsewhere."""
        return self.result.provenance.get("training_seed")

    @property
    def method(self) -> dict[str, Any]:
        """The settings that made its model, by dotted name; for a model from elsewhere, its name and hash."""
        source = self.result.provenance
        return dict(flatten(source.get("training") or {"model": source["model"], "weights": source["model_hash"]}))


def read_runs(sources: Sequence[RunSource], split: str | None) -> list[Run]:
    """Reads run folders, multirun folders, audit files or results; a training run on validation unless told."""
    runs, seen = [], set()
    for place, source in enumerate(sources, 1):
        if isinstance(source, AuditResult):
            runs.append(Run(f"audit {place}", source))
            continue
        for file in _audit_files(Path(source).expanduser()):
            if file.resolve() in seen:
                raise InputError(f"{file} is given twice. Name each run once.")
            seen.add(file.resolve())
            runs.append(_read(file, split))
    if len(runs) < 2:
        raise InputError("A comparison needs two runs or more. Give their folders, or a multirun's.")
    for run in runs:
        if not run.result.labelled:
            raise InputError(f"{run.path} is no audit of labelled data, so it has no errors to compare.")
        _check_alike(runs[0], run)
    return runs


def _audit_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if RunFolder(path).audit.is_file():
        return [RunFolder(path).audit]
    names = sorted((job.name for job in path.glob("*/")), key=lambda name: (len(name), name))
    jobs = [RunFolder(path / name) for name in names]
    if unfinished := [job for job in jobs if job.was_trained and not job.audit.is_file()]:
        raise InputError(f"The run {unfinished[0].path} has not finished. Resume it, or name the others one by one.")
    if not (found := [job.audit for job in jobs if job.audit.is_file()]):
        raise InputError(f"{path} holds no audit.json. Give a finished run's folder.")
    return found


def _read(file: Path, split: str | None) -> Run:
    closing, folder = AuditResult.load(file), RunFolder(file.parent)
    name = str(folder.path if file == folder.audit else file)
    audited, wanted = closing.settings["split"], split or "validation"
    is_training_run = file == folder.audit and folder.was_trained
    if audited == wanted or (split is None and not is_training_run):
        return Run(name, closing)
    best = epoch_audit(folder.audits, closing.provenance.get("epoch", -1))
    if not best.is_file() or (epoch := AuditResult.load(best)).settings["split"] != wanted:
        raise InputError(f"{folder.path} has no audit of its best epoch on the {wanted} split. Try --split {audited}.")
    # Suites are audited once, at the end, and do not depend on the split.
    provenance = closing.provenance | epoch.provenance
    provenance["model"], provenance["suites"] = closing.provenance["model"], closing.provenance["suites"]
    measured = joined(epoch.measured, (own for own in closing.measured if own.dataset.suite))
    datasets = epoch.datasets + [dataset for dataset in closing.datasets if dataset.name.suite]
    return Run(name, replace(epoch, measured=measured, datasets=datasets, provenance=provenance))


def _check_alike(first: Run, other: Run) -> None:
    ours, theirs = _conditions(first.result), _conditions(other.result)
    if differing := [name for name in ours if ours[name] != theirs.get(name, ours[name])]:
        raise InputError(
            f"{first.path} and {other.path} were audited with different {', '.join(differing)}, so their figures "
            "cannot be compared. Audit both alike with audit.py."
        )


def _conditions(result: AuditResult) -> dict[str, object]:
    """What an audit's figures depend on beside the model, by what to call it."""
    source = result.provenance
    conditions: dict[str, object] = {
        "data": source["data_hash"],
        "toxic labels": source["data_positive_labels"],
        "lexicon": source["lexicon_hash"],
        "groups": result.predictions["groups"],
        **{f"audit.{name}": result.settings[name] for name in _SAME_SETTINGS},
    }
    # A threshold that was chosen for a model is part of it. Two that were set by hand should agree.
    if not result.verdict_data.operating_point.is_the_models_own:
        conditions["audit.threshold"] = result.settings["threshold"]
    for dataset in result.datasets[1:]:
        name = dataset.name.phrase
        conditions[f"texts in {name}"] = source["suites"][dataset.name.prefix]
        if dataset.scores:
            conditions[f"groups or labels in {name}"] = dataset.scores.groups, dataset.scores.toxic
    return conditions
