"""What defines a training run. Checkpoints keep a record of it: its settings, and hashes of its rows and terms."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from biasaudit.errors import InputError, listed
from biasaudit.explainers.defaults import THRESHOLD

if TYPE_CHECKING:
    from biasaudit.auditing.provenance import Provenance

Record = dict[str, Any]

# Two runs that agree on these train the same weights, and keep the same epoch.
_DEFINING = (
    *("seed", "ranks", "data_hash", "positive_labels", "terms", "model", "batch_size", "balance"),
    *("optimizer", "mitigation", "monitor", "monitor_mode", "patience", "trainer"),
)
# Of the trainer's settings, these say only where it runs and what it shows.
_INCIDENTAL = ("enable_*", "log_*", "accelerator", "devices", "num_nodes", "strategy", "profiler", "num_sanity_*")
# These say when to stop, so a resumed run may change them.
_STOPPING = ("patience", "trainer.max_epochs", "trainer.max_time")
# The audit's settings that change what a score means.
_SCORING = (
    "threshold",
    "lexicon",
    "templates",
    "held_out_terms",
    "min_group_size",
    "alpha",
    "beta",
    "removal",
    "target_fpr",
    "target_fnr",
)


def definition(record: Record) -> Record:
    """The part of a record that defines the run."""
    trainer = {
        name: value
        for name, value in record["trainer"].items()
        if not any(fnmatchcase(name, pattern) for pattern in _INCIDENTAL)
    }
    return {**{name: record.get(name) for name in _DEFINING}, "trainer": trainer}


def add_training_provenance(provenance: "Provenance", record: Record, epoch: int) -> None:
    """Notes in an audit which run trained its model. Runs of one method differ by their seed alone."""
    method = definition(record)
    provenance["epoch"], provenance["training_seed"] = epoch, method.pop("seed")
    provenance["training"] = method


def check_same_run(record: Record, earlier: Record, where: object) -> None:
    """Refuses to resume a run with settings that would make it another one."""
    now, before = (dict(flatten(definition(own))) for own in (record, earlier))
    if not record["monitor"].startswith("validation/"):
        # The best epoch was chosen by an audit, so its score means the same only under the same audit.
        for name in _SCORING:
            now[f"audit.{name}"], before[f"audit.{name}"] = (own["audit"].get(name) for own in (record, earlier))
        for own in (now, before):
            own["audit.threshold"] = THRESHOLD if own["audit.threshold"] is None else own["audit.threshold"]
    changed = [name for name in now | before if name not in _STOPPING and now.get(name) != before.get(name)]
    if changed:
        names = listed(name.removesuffix("_hash") for name in changed)
        version = earlier["data"]["split_version"]
        older_rows = "data_hash" in changed and record["data"]["split_version"] != version
        advice = f", and add data.split_version={version}" if older_rows else ""
        raise InputError(f"The run of {where} had another {names}. To resume it, repeat its overrides{advice}.")


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for name, value in settings.items():
        yield from flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(f"{prefix}{name}", value)]
