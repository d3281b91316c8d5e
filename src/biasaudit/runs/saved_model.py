"""The saved classifier that a command works on, and its data."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from biasaudit.data.corpus import UNSPLIT, Corpus, fingerprint
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.loading import connect, is_import_path, load
from biasaudit.models.score_column import ScoreColumn
from biasaudit.runs.folder import RunFolder
from biasaudit.runs.record import Record
from biasaudit.sources import read_corpus

if TYPE_CHECKING:
    from biasaudit.models.classifier import Classifier


@dataclass(frozen=True)
class SavedModel:
    """Where a model is, and what to run it on. What is left out comes from the checkpoint's own run."""

    checkpoint: str | None
    data: DataSettings = field(default_factory=DataSettings)
    seed: int | None = None
    device: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `load`
    endpoint: EndpointSettings = field(default_factory=EndpointSettings)


@dataclass(frozen=True)
class LoadedModel:
    classifier: "Classifier"
    corpus: Corpus
    seed: int
    # For a checkpoint of ours:
    record: Record | None = None
    epoch: int | None = None
    run_folder: RunFolder | None = None


def load_saved_model(saved: SavedModel) -> LoadedModel:
    """Reads the data first if it is named, so that a fault in it does not wait for torch."""
    has_endpoint = saved.endpoint != EndpointSettings()
    given = {"checkpoint": saved.checkpoint, "endpoint": has_endpoint, "data.score_column": saved.data.score_column}
    if sum(own not in {None, False, ""} for own in given.values()) != 1:
        raise InputError(
            "Name the classifier in one way: with checkpoint=X (a .ckpt, a run folder, a Hugging Face name, a rule "
            "file or module:function), with endpoint=X, or with data.score_column=X."
        )
    if saved.checkpoint and not is_import_path(str(saved.checkpoint)):
        return _load_checkpoint(saved)
    if saved.data.score_column is not None:
        corpus = read_corpus(replace(saved.data, name=saved.data.name or "table"))
        return LoadedModel(ScoreColumn(corpus), corpus, saved.seed or 0)
    corpus = read_corpus(saved.data) if saved.data.name else _demo(saved.data)
    if has_endpoint:
        outputs = {name: value for name, value in saved.options.items() if name not in {"revision", "parser"}}
        return LoadedModel(connect(**asdict(saved.endpoint), **outputs), corpus, saved.seed or 0)
    return LoadedModel(load(str(saved.checkpoint), **saved.options), corpus, saved.seed or 0)


def _demo(data: DataSettings) -> Corpus:
    unfit = "No data was named, so the model was audited on the synthetic demo."
    return replace(read_corpus(replace(data, name="demo")), unfit=unfit)


def _load_checkpoint(saved: SavedModel) -> LoadedModel:
    source, data = str(saved.checkpoint), saved.data
    corpus = read_corpus(data) if data.name else None

    from biasaudit.models.transformer.checkpoint import KEY, find_training_checkpoint, read_checkpoint

    path = find_training_checkpoint(source)
    checkpoint = read_checkpoint(path) if path else None
    record = checkpoint[KEY]["run"] if checkpoint else None
    if corpus is None:
        corpus = _training_data(record, data) if record else _demo(data)
    own_seed = record["seed"] if record else 0
    return LoadedModel(
        load(source, device=saved.device, **saved.options),
        corpus,
        seed=own_seed if saved.seed is None else saved.seed,
        record=record,
        epoch=checkpoint["epoch"] if checkpoint else None,
        run_folder=RunFolder.holding(path) if path else None,
    )


def _training_data(record: Record, given: DataSettings) -> Corpus:
    """The data as training read and split it, with the user's changes."""
    if record["data"]["name"] is None:
        raise InputError(
            "The model was trained on data in memory. Name its data, as in data=table data.path=posts.csv."
        )
    changes = {name: value for name, value in asdict(given).items() if value != getattr(DataSettings(), name)}
    settings = DataSettings(**{**record["data"], **changes})
    as_trained = replace(settings, **{name: record["data"].get(name) for name in ("max_rows", "shortcut", "target")})
    corpus = read_corpus(as_trained, hold_out=True)
    if fingerprint(corpus.examples(UNSPLIT)) != record["data_hash"]:
        raise InputError(
            "These are not the rows and splits that the checkpoint was trained on. "
            f"To audit them as new data, name them, as in data={corpus.name} data.path=..."
        )
    changed = corpus if settings == as_trained else read_corpus(settings, hold_out=True)
    return replace(changed, trained_on=corpus.splits["train"])
