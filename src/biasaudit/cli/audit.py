"""audit.py and biasaudit-audit."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from biasaudit.cli.errors import ERROR, LIMIT_NOT_MET
from biasaudit.cli.launch import Config, audit_settings, launch
from biasaudit.errors import InputError, first_line, require_choice
from biasaudit.runs.cluster import check_task_count, is_first_process
from biasaudit.runs.folder import AUDIT_RESULTS, RunFolder
from biasaudit.runs.saved_model import load_saved_model
from biasaudit.sharing import sharing


def main() -> None:
    launch("audit", audit_checkpoint)


def audit_checkpoint(config: Config, output_dir: Path) -> int | None:
    """Audits the checkpoint into `output_dir`, and returns the exit code."""
    with RunFolder(output_dir).locked() if is_first_process() else nullcontext():
        return _audit(config, output_dir)


def _audit(config: Config, output_dir: Path) -> int | None:
    settings, folder = audit_settings(config), RunFolder(output_dir)
    require_choice("export", config["export"], [True, False])
    folder.check_free(AUDIT_RESULTS, config["overwrite"])
    fabric = _fabric(config)
    if fabric:
        from biasaudit.runs.ranks import processes_to_start, run_on_ranks

        if count := processes_to_start(fabric.strategy):
            return run_on_ranks(count, _audit, config, output_dir)
        fabric.launch()
        config = {**config, "device": str(fabric.device)}
    subject, writes = load_saved_model(config), not fabric or fabric.is_global_zero

    from biasaudit.auditing.plan import plan_audit
    from biasaudit.auditing.run import run_plan
    from biasaudit.runs.history import read_history

    plan = plan_audit(subject.classifier, subject.corpus, settings, subject.seed)
    with sharing(bool(fabric) and fabric.world_size > 1):
        result = run_plan(plan)
    result.provenance |= {"command": config.get("command"), **subject.provenance}
    result.history = read_history(subject.run_folder.audits) if subject.run_folder else []
    if writes:
        folder.publish(result, export=config["export"])
        print(f"{result}\nReport: {folder.report}")
    return ERROR if result.failures else 0 if result.passed else LIMIT_NOT_MET


def _fabric(config: Config) -> Any:
    """None for one process, which then need not wait for Lightning's import."""
    options = config["trainer"]
    if (options["devices"], options["num_nodes"], options["accelerator"]) == (1, 1, "auto"):
        check_task_count(1, 1)
        return None
    from lightning.fabric import Fabric

    try:
        fabric = Fabric(**{**options, "accelerator": "cpu"} if config["device"] == "cpu" else options)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Lightning refuses the trainer.* settings: {first_line(error)}.") from error
    check_task_count(len(getattr(fabric.strategy, "parallel_devices", [fabric.device])), options["num_nodes"])
    return fabric
