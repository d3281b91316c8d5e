"""audit.py and biasaudit-audit."""

from pathlib import Path

from biasaudit.cli.launch import Config, audit_settings, launch
from biasaudit.cli.run_folder import AUDIT_RESULTS, RunFolder
from biasaudit.cli.subject import load_subject


def main() -> None:
    launch("audit", audit_checkpoint)


def audit_checkpoint(config: Config, output_dir: Path) -> None:
    settings, folder = audit_settings(config), RunFolder(output_dir)
    folder.check_free(AUDIT_RESULTS, config["overwrite"])
    classifier, corpus, seed = load_subject(config)

    from biasaudit.auditing.run import audit, plan_audit

    # The folder is made once nothing can refuse the audit, and before the long work, in case it cannot be.
    plan_audit(classifier, corpus, settings)
    output_dir.mkdir(parents=True, exist_ok=True)
    folder.publish(audit(classifier, corpus, settings, seed=seed))
