"""audit.py and biasaudit-audit."""

from pathlib import Path

from biasaudit.auditing.settings import AuditSettings
from biasaudit.cli.errors import ERROR, LIMIT_NOT_MET
from biasaudit.cli.launch import Config, launch, saved_model, show_result
from biasaudit.runs.folder import RunFolder
from biasaudit.runs.saved_audit import AuditJob, audit_saved_model


def main() -> None:
    """Runs the audit that the command line describes."""
    launch("audit", audit_checkpoint)


def audit_checkpoint(config: Config, output_dir: Path) -> int:
    """Audits the checkpoint into `output_dir`, and returns the exit code."""
    job = AuditJob(
        saved_model(config),
        AuditSettings(**config["audit"]),
        RunFolder(output_dir),
        devices=config["trainer"],
        overwrite=config["overwrite"],
        export=config["export"],
        command=config.get("command"),
    )
    result = audit_saved_model(job)
    show_result(result, job.folder)
    if result.failures:
        return ERROR
    return 0 if result.passed else LIMIT_NOT_MET
