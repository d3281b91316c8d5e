"""Auditing a saved model into a folder, on one device or several."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import UNSPLIT, fingerprint
from biasaudit.errors import InputError, first_line, require_choice
from biasaudit.memory import collector_paused
from biasaudit.runs.cluster import check_task_count
from biasaudit.runs.folder import AUDIT_RESULTS, RunFolder
from biasaudit.runs.record import add_training_provenance
from biasaudit.runs.saved_model import LoadedModel, SavedModel, load_saved_model
from biasaudit.sharing import sharing

if TYPE_CHECKING:
    from lightning.fabric import Fabric

    from biasaudit.auditing.result import AuditResult


@dataclass(frozen=True)
class AuditJob:
    model: SavedModel
    settings: AuditSettings
    folder: RunFolder
    devices: dict[str, Any]  # keywords of Lightning's Fabric
    overwrite: bool = False
    export: bool = False
    command: str | None = None


def audit_saved_model(job: AuditJob) -> "AuditResult":
    """Audits the model, and writes audit.json and the report."""
    require_choice("export", job.export, [True, False])
    with job.folder.locked(), collector_paused(job.model.data.score_column is not None):
        job.folder.check_free(AUDIT_RESULTS, job.overwrite)
        return _audit(job)


def _audit(job: AuditJob) -> "AuditResult":
    fabric = _fabric(job)
    if fabric:
        from biasaudit.runs.ranks import processes_to_start, run_on_ranks

        if count := processes_to_start(fabric.strategy):
            run_on_ranks(count, _audit, job)
            return job.folder.read_audit()
        fabric.launch()
    loaded = load_saved_model(replace(job.model, device=str(fabric.device)) if fabric else job.model)

    from biasaudit.auditing.plan import plan_audit
    from biasaudit.auditing.run import run_plan
    from biasaudit.runs.history import read_history

    settings = job.settings.for_epochs(loaded.corpus) if _repeats_an_epoch(loaded, job.settings) else job.settings
    plan = plan_audit(loaded.classifier, loaded.corpus, settings, loaded.seed)
    with sharing(fabric is not None and fabric.world_size > 1):
        result = run_plan(plan)
    result.provenance["command"] = job.command
    if loaded.record and loaded.epoch is not None:
        add_training_provenance(result.provenance, loaded.record, loaded.epoch)
    if loaded.run_folder:
        result.history = read_history(loaded.run_folder)
    if fabric is None or fabric.is_global_zero:
        job.folder.publish(result, export=job.export)
    return result


def _repeats_an_epoch(loaded: LoadedModel, settings: AuditSettings) -> bool:
    """Whether this is the short audit that the checkpoint had after its epoch: the same texts, and no gate."""
    from biasaudit.auditing.plan import choose_split

    record, corpus = loaded.record, loaded.corpus
    # Release 0.1.0 recorded no effort, and audited its epochs in full.
    if not record or record["audit"].get("effort", "full") == "full" or not record["audit_every_n_epochs"]:
        return False
    if settings.limits or settings.baseline is not None:
        return False
    epochs_split = AuditSettings(split=record["audit"]["split"]).for_epochs(corpus).split
    same_split = choose_split(corpus, settings, None) == epochs_split
    return same_split and fingerprint(corpus.examples(UNSPLIT)) == record["data_hash"]


def _fabric(job: AuditJob) -> "Fabric | None":
    """None for one process, which then need not wait for Lightning's import."""
    options = dict(job.devices)
    if (options["devices"], options["num_nodes"], options["accelerator"]) == (1, 1, "auto"):
        check_task_count(1, 1)
        return None
    if not job.model.checkpoint:
        raise InputError(
            "An endpoint or a column of scores is audited by one process. Leave the trainer.* settings out."
        )
    from lightning.fabric import Fabric

    if job.model.device == "cpu":
        options["accelerator"] = "cpu"
    try:
        fabric = Fabric(**options)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Lightning refuses the trainer.* settings: {first_line(error)}.") from error
    check_task_count(len(getattr(fabric.strategy, "parallel_devices", [fabric.device])), options["num_nodes"])
    return fabric
