"""biasaudit-repair."""

from pathlib import Path

from biasaudit.auditing.settings import AuditSettings
from biasaudit.cli.errors import LIMIT_NOT_MET
from biasaudit.cli.launch import Config, launch, saved_model
from biasaudit.runs.folder import REPAIR_RESULTS, RunFolder
from biasaudit.runs.saved_model import load_saved_model
from biasaudit.training.repair.settings import RepairSettings


def main() -> None:
    """Runs the repair that the command line describes."""
    launch("repair", repair_checkpoint)


def repair_checkpoint(config: Config, output_dir: Path) -> int:
    """Repairs the checkpoint into `output_dir`, and returns the exit code."""
    settings, audit = RepairSettings(**config["repair"]), AuditSettings(**config["audit"])
    with (folder := RunFolder(output_dir)).locked():
        folder.check_free(REPAIR_RESULTS, config["overwrite"])
        loaded = load_saved_model(saved_model(config))

        from biasaudit.training.repair.run import repair_into

        corpus = loaded.corpus.with_held_out_splits(config["data"]["seed"])
        result = repair_into(folder, loaded.classifier, corpus, settings, audit, loaded.seed)
    print(f"{result}\nModel: {result.model}\nReport: {output_dir / 'comparison.html'}")
    return 0 if result.outcome == "helped" else LIMIT_NOT_MET
