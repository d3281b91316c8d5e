"""train.py and biasaudit-train."""

from pathlib import Path

from biasaudit.cli.errors import LIMIT_NOT_MET
from biasaudit.cli.launch import Config, launch, show_result
from biasaudit.runs.folder import RunFolder
from biasaudit.training.run import train_into
from biasaudit.training.settings import TrainSettings


def main() -> None:
    """Runs the training that the command line describes."""
    launch("train", train)


def train(config: Config, output_dir: Path) -> int:
    """Trains into `output_dir`, and returns the exit code."""
    folder = RunFolder(output_dir)
    result = train_into(folder, TrainSettings.from_values(config))
    show_result(result, folder)
    return 0 if result.gate_passed else LIMIT_NOT_MET
