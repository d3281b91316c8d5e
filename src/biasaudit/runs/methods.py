"""Sorting runs into methods, and naming those."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from biasaudit.errors import InputError, listed
from biasaudit.runs.reading import Run

_HASHES = {"data_hash", "terms"}
_SPOKEN = {"name": "from ", "data_hash": "on the rows ", "terms": "with the terms "}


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


def title_of(name: str, runs: Sequence[Run]) -> str:
    """What to call a method in a sentence. With a single run, that is the run."""
    if len(runs) == 1:
        return runs[0].path
    if "weights" in runs[0].method:
        return name
    mitigations = " + ".join(mitigations_of(runs[0].method))
    details = name.removeprefix(mitigations or "none").strip()
    for setting, words in _SPOKEN.items():
        details = re.sub(rf"\b{setting}=", words, details)
    return (mitigations or "no mitigation") + (f" ({details})" if details else "")


def mitigations_of(method: Mapping[str, Any]) -> list[str]:
    """The names of the mitigations in a run's dotted settings."""
    return [name.split(".")[1] for name in method if name.startswith("mitigation.") and name.endswith("._target_")]


def _name(method: dict[str, Any], methods: list[dict[str, Any]]) -> str:
    """Its mitigations, and each setting in which it differs from a method that it could be confused with."""
    if "weights" in method:
        return str(method["model"])
    used, trained = mitigations_of(method), [other for other in methods if "weights" not in other]
    same_mitigations = [other for other in trained if mitigations_of(other) == used]
    details = []
    for name, value in method.items():
        peers = same_mitigations if name.startswith(("mitigation.", "terms")) else trained
        if value is not None and any(other.get(name) != value for other in peers):
            details.append(f"{name.rpartition('.')[2]}={str(value)[:8] if name in _HASHES else value}")
    return " ".join([" + ".join(used) or "none", *dict.fromkeys(details)])
