"""Finding audited runs, and sorting them into methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasaudit.auditing.result import AuditResult
from biasaudit.errors import InputError, listed
from biasaudit.runs.history import epoch_path

# What must agree for two audits' figures to mean the same, and what to call it.
_SAME_PROVENANCE = {"data_hash": "data", "data_positive_labels": "toxic labels", "lexicon_hash": "lexicon"}
_SAME_SETTINGS = ("threshold", "held_out_terms", "min_group_size", "alpha", "beta")


@dataclass(frozen=True)
class Run:
    path: Path
    result: AuditResult

    @property
    def seed(self) -> int | None:
        """Of its training; None for a model from elsewhere."""
        return self.result.provenance.get("training_seed")

    @property
    def method(self) -> dict[str, Any]:
        """Flat settings."""
        source = self.result.provenance
        return dict(_flat(source.get("training") or {"model": source["model"], "weights": source["model_hash"]}))


def read_runs(paths: Sequence[Path], split: str | None) -> list[Run]:
    """From run folders, multirun folders or audit files; by default on validation, where a run has that."""
    files = [file for path in paths for file in _audit_files(path)]
    if repeated := [str(file) for file in files if [f.resolve() for f in files].count(file.resolve()) > 1]:
        raise InputError(f"{repeated[0]} is given twice. Name each run once.")
    if len(files) < 2:
        raise InputError("A comparison needs two runs or more. Give their folders, or a multirun's.")
    runs = [Run(file.parent if file.name == "audit.json" else file, _read(file, split)) for file in files]
    for run in runs[1:]:
        _check_alike(runs[0], run)
    return runs


def _audit_files(path: Path) -> list[Path]:
    if path.is_file() or (path / "audit.json").is_file():
        return [path if path.is_file() else path / "audit.json"]
    jobs = [job for job in path.iterdir() if job.is_dir()] if path.is_dir() else []
    if unfinished := [job for job in jobs if (job / "checkpoints").is_dir() and not (job / "audit.json").is_file()]:
        raise InputError(f"The run {unfinished[0]} has not finished. Resume it, or name the others one by one.")
    if not (
        found := sorted((job for job in jobs if (job / "audit.json").is_file()), key=lambda j: (len(j.name), j.name))
    ):
        raise InputError(f"{path} holds no audit.json. Give a finished run's folder.")
    return [job / "audit.json" for job in found]


def _read(file: Path, split: str | None) -> AuditResult:
    closing = AuditResult.load(file)
    if not closing.provenance.get("data_labels"):
        raise InputError(f"{file} is no audit of labelled data, so it has no errors to compare.")
    audited, wanted = closing.settings["split"], split or "validation"
    trained_here = file.name == "audit.json" and (file.parent / "checkpoints").is_dir()
    if audited == wanted or (split is None and not trained_here and not (file.parent / "audits").is_dir()):
        return closing
    epoch = epoch_path(file.parent / "audits", closing.provenance.get("epoch", -1))
    if not epoch.is_file() or (result := AuditResult.load(epoch)).settings["split"] != wanted:
        raise InputError(f"{file.parent} has no audit of its best epoch on the {wanted} split. Try --split {audited}.")
    # Suites are audited once, at the end, and do not depend on the split.
    result.metrics |= {key: value for key, value in closing.metrics.items() if key.startswith("suites/")}
    result.provenance = {**closing.provenance, **result.provenance, "suites": closing.provenance["suites"]}
    result.provenance["model"] = closing.provenance["model"]
    return result


def _check_alike(first: Run, other: Run) -> None:
    a, b = first.result, other.result
    differing = [name for key, name in _SAME_PROVENANCE.items() if a.provenance[key] != b.provenance[key]]
    differing += [f"audit.{key}" for key in _SAME_SETTINGS if a.settings[key] != b.settings[key]]
    suites = a.provenance["suites"], b.provenance["suites"]
    differing += [
        prefix.rstrip("/") for prefix in suites[0] if suites[1].get(prefix, suites[0][prefix]) != suites[0][prefix]
    ]
    if differing:
        raise InputError(
            f"{first.path} and {other.path} were audited with different {', '.join(differing)}, so their figures "
            "cannot be compared. Audit both alike with audit.py."
        )


def group_methods(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs that differ by their seed alone, under a name made of what sets them apart."""
    groups: list[list[Run]] = []
    for run in runs:
        alike = next((group for group in groups if group[0].method == run.method), None)
        if alike is not None and all(other.seed != run.seed for other in alike):
            alike.append(run)
        elif alike is None or len(runs) == 2:
            groups.append([run])
        else:
            twins = [str(other.path) for other in (*alike, run) if other.seed == run.seed]
            raise InputError(f"{listed(twins)} have the same settings and seed, so they are one trial. Leave one out.")
    names = [_name(group[0].method, [other[0].method for other in groups]) for group in groups]
    return {
        name if names.count(name) == 1 else f"{name} ({g[0].path})": g for name, g in zip(names, groups, strict=True)
    }


def mitigations_of(method: Mapping[str, Any]) -> list[str]:
    return [key.split(".")[1] for key in method if key.startswith("mitigation.") and key.endswith("._target_")]


def _name(method: dict[str, Any], methods: list[dict[str, Any]]) -> str:
    if "weights" in method:
        return str(method["model"])
    used = mitigations_of(method)
    alike = [other for other in methods if mitigations_of(other) == used and "weights" not in other]
    details: dict[str, None] = {}
    for key, value in method.items():
        peers = alike if key.startswith(("mitigation.", "terms")) else [o for o in methods if "weights" not in o]
        if any(other.get(key) != value for other in peers) and value is not None:
            details[f"{key.rsplit('.', 1)[-1]}={str(value)[:8] if key in {'data_hash', 'terms'} else value}"] = None
    return " ".join([" + ".join(used) or "none", *details])


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]
