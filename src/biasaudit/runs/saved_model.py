"""The saved classifier that a command works on, and its data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasaudit.cli.launch import Config
from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError
from biasaudit.runs.folder import RunFolder
from biasaudit.runs.record import training_provenance
from biasaudit.sources import read_corpus

if TYPE_CHECKING:
    from biasaudit.models.classifier import Classifier


@dataclass(frozen=True)
class LoadedModel:
    classifier: "Classifier"
    corpus: Corpus
    seed: int
    provenance: dict[str, Any]  # of its training, for a checkpoint of ours
    run_folder: RunFolder | None


def load_saved_model(config: Config) -> LoadedModel:
    """What the user leaves out comes from the checkpoint's own run."""
    if not config["checkpoint"]:
        raise InputError("Name the model with checkpoint=X: a .ckpt, a run folder, a Hugging Face name or a rule file.")
    source, data = str(config["checkpoint"]), DataSettings(**config["data"])
    named_corpus = read_corpus(data) if data.name else None

    from biasaudit.models.loading import load
    from biasaudit.models.transformer.checkpoint import KEY, find_checkpoint, read_checkpoint

    checkpoint = read_checkpoint(path) if (path := find_checkpoint(source)) else None
    run = checkpoint[KEY]["run"] if checkpoint else {}
    corpus = named_corpus or (_training_data(run, config["data"]) if run else read_corpus(replace(data, name="demo")))
    if run and UNSPLIT in corpus.splits and data.path and str(Path(data.path).resolve()) == run["data"]["path"]:
        note = "The model was trained on this file, so the figures flatter it. Leave data out to audit held-out rows."
        corpus = replace(corpus, notes=(*corpus.notes, note))
    return LoadedModel(
        load(source, device=config["device"], **config["model"]),
        corpus,
        seed=run.get("seed", 0) if config["seed"] is None else config["seed"],
        provenance=training_provenance(run, checkpoint["epoch"]) if checkpoint else {},
        run_folder=RunFolder(path.parent.parent) if path and path.parent.name == "checkpoints" else None,
    )


def _training_data(run: dict[str, Any], given: dict[str, Any]) -> Corpus:
    """The data as training read and split it, with the user's changes."""
    changes = {key: value for key, value in given.items() if value != getattr(DataSettings(), key)}
    settings = DataSettings(**{**run["data"], **changes})
    as_trained = replace(settings, **{key: run["data"].get(key) for key in ("max_rows", "shortcut", "target")})
    corpus = read_corpus(as_trained, hold_out=True)
    if fingerprint(corpus.examples(UNSPLIT)) != run["data_hash"]:
        raise InputError(
            "These are not the rows and splits that the checkpoint was trained on. "
            f"To audit them as new data, name them, as in data={corpus.name} data.path=..."
        )
    return corpus if settings == as_trained else read_corpus(settings, hold_out=True)
