"""What an audit records of its settings, its model and its data."""

from collections.abc import Collection, Sequence
from importlib.metadata import version
from typing import Any, NotRequired, TypedDict

import numpy as np
from msgspec import Struct

from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import SPLIT, DatasetName
from biasaudit.auditing.predictions import Predictions
from biasaudit.data.corpus import fingerprint
from biasaudit.data.reading import Reading
from biasaudit.models.classifier import Classifier

PACKAGES = ("biasaudit", "numpy", "tokenizers", "torch", "transformers")


class Provenance(TypedDict):
    model: str
    model_hash: str | None
    model_labels: list[str]
    model_positive_labels: list[str]
    data: str
    data_hash: str
    data_labels: list[str]
    data_positive_labels: list[str]
    groups_from: str
    lexicon_hash: str
    suites: dict[str, str]  # the hash of each further dataset, by the prefix of its keys
    versions: dict[str, str]
    command: NotRequired[str | None]
    # Of a model that biasaudit trained:
    epoch: NotRequired[int]
    training_seed: NotRequired[int]
    training: NotRequired[dict[str, Any]]
    # Of an audit during training:
    step: NotRequired[int]
    logged: NotRequired[dict[str, float]]


class PredictionTable(TypedDict):
    """A list for each column. Of labelled data only the errors are quoted, which is all that a comparison shows."""

    id: list[str]
    label: list[str | None]
    toxic: list[bool | None]
    toxicity: list[float]
    prediction: list[str]
    groups: list[list[str]]
    text: list[str | None]


class Scores(Struct):
    """What a later comparison needs of each text."""

    toxic: list[bool]
    toxicity: list[float]
    groups: list[list[str]]


class Layout(Struct, omit_defaults=True):
    """How a dataset's texts hang together, for the tests that pair two audits."""

    clusters: list[int]
    contents: list[int] = []  # of the split, each text's hash, by which it is found in another audit
    functions: dict[str, list[int]] = {}  # the rows of each functional test
    slices: list[tuple[str, str, list[int]]] = []  # each column and value, with its rows
    seen_terms: list[list[int]] = []  # with held-out terms, the rows of each term that mitigations may see
    held_out_terms: list[list[int]] = []


class DatasetRecord(Struct, omit_defaults=True):
    """How one dataset was read. Audits of format 1 have its name and little else."""

    name: DatasetName
    labels: tuple[str, ...] = ()
    toxic_labels: tuple[str, ...] = ()
    reading: Reading | None = None
    scores: Scores | None = None  # the split's are in the prediction table
    layout: Layout | None = None


def describe_origins(classifier: Classifier, split: Dataset, further: Sequence[Dataset]) -> Provenance:
    """Records the names, labels and hashes of the model and the data."""
    return Provenance(
        model=classifier.name,
        model_hash=classifier.fingerprint(),
        model_labels=classifier.labels,
        model_positive_labels=list(split.label_map.head.positive_labels),
        data=split.corpus.name,
        data_hash=fingerprint(split.examples),
        data_labels=list(split.corpus.labels),
        data_positive_labels=list(split.label_map.data_positive),
        groups_from="data" if split.groups.from_data else "lexicon",
        lexicon_hash=split.lexicon.fingerprint(),
        suites={dataset.name.prefix: fingerprint(dataset.examples) for dataset in further},
        versions={package: version(package) for package in PACKAGES},
    )


def describe_dataset(predictions: Predictions, held_out_terms: Collection[str]) -> DatasetRecord:
    """Records how a dataset was read and, unless it is the split, its scores."""
    dataset = predictions.dataset
    record = DatasetRecord(dataset.name, dataset.corpus.labels, dataset.label_map.data_positive, dataset.corpus.reading)
    if dataset.name != SPLIT:
        record.scores = Scores(predictions.toxic.tolist(), predictions.toxicity.tolist(), dataset.groups.names_by_row)
    record.layout = Layout(
        clusters=np.unique(dataset.clusters, return_inverse=True)[1].tolist(),
        contents=dataset.contents.tolist() if dataset.name == SPLIT else [],
        functions={name: rows.tolist() for name, rows in dataset.functions.items()},
        slices=[(*name, rows.tolist()) for name, rows in dataset.slices.items()],
    )
    if held_out_terms:
        known = dataset.lexicon.without(held_out_terms).terms
        for term, rows in dataset.groups.rows_by_term().items():
            (record.layout.seen_terms if term in known else record.layout.held_out_terms).append(rows.tolist())
    return record


def prediction_table(predictions: Predictions, rule: DecisionRule) -> PredictionTable:
    """Lists each audited text's label, score, decision and groups."""
    dataset = predictions.dataset
    quoted = rule.errors(predictions) | (not dataset.labelled)
    return PredictionTable(
        id=[example.id for example in dataset.examples],
        label=[example.label or None for example in dataset.examples],
        toxic=[toxic if dataset.labelled else None for toxic in predictions.toxic.tolist()],
        toxicity=predictions.toxicity.tolist(),
        prediction=rule.labels(predictions),
        groups=dataset.groups.names_by_row,
        text=[example.text.string if shown else None for example, shown in zip(dataset.examples, quoted, strict=True)],
    )
