"""biasaudit-train-editor."""

from pathlib import Path

from biasaudit.cli.launch import Config, launch, saved_model
from biasaudit.runs.folder import MODEL_FILES, RunFolder
from biasaudit.runs.saved_model import load_saved_model
from biasaudit.training.settings import Optimisation, Optimiser


def main() -> None:
    """Trains MiCE's editor as the command line describes."""
    launch("train_editor", train_editor)


def train_editor(config: Config, output_dir: Path) -> int:
    """Trains MiCE's editor into `output_dir`, and returns the exit code."""
    settings = Optimisation(config["batch_size"], Optimiser(**config["optimizer"]), config["trainer"])
    with (folder := RunFolder(output_dir)).locked():
        folder.check_free(MODEL_FILES, config["overwrite"])
        loaded = load_saved_model(saved_model(config))

        from biasaudit.training.editor_run import fit_editor

        corpus = loaded.corpus.with_held_out_splits(config["data"]["seed"])
        before, after = fit_editor(loaded.classifier, corpus, config["editor"], settings, loaded.seed, output_dir)
    print(f"Validation loss went from {before:.3f} to {after:.3f}.")
    print(f"Use the editor with ++audit.options.mice.editor={output_dir}")
    return 0
