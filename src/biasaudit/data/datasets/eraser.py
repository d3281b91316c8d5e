"""ERASER's folders (DeYoung et al. 2020): documents, and a JSON Lines file of annotations for each split."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.labels import infer_positive_labels
from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError
from biasaudit.files import read_json_lines, read_text

SPLIT_FILES = {"train": "train", "validation": "val", "test": "test"}


@dataclass(frozen=True)
class Annotation:
    id: str
    label: str
    query: str
    tokens: dict[str, set[Span]]  # each of its documents, with the evidence in it
    sentences: dict[str, set[Span]]


@contextmanager
def eraser_record(where: str) -> Iterator[None]:
    """Turns a missing or mistyped field into a message."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{where} does not follow ERASER's format ({error!r}). Mend it.") from error


def read_annotations(path: Path) -> list[Annotation]:
    """Reads one split's file of ERASER annotations."""
    annotations = []
    for line, record in read_json_lines(path):
        with eraser_record(f"{path}, line {line},"):
            evidences: list[dict[str, Any]] = [evidence for group in record["evidences"] for evidence in group]
            documents = record.get("docids") or [e["docid"] for e in evidences] or [record["annotation_id"]]
            tokens: dict[str, set[Span]] = {str(name): set() for name in documents}
            sentences: dict[str, set[Span]] = {str(name): set() for name in documents}
            for evidence in evidences:
                for unit, spans in (("token", tokens), ("sentence", sentences)):
                    start, end = int(evidence.get(f"start_{unit}", -1)), int(evidence.get(f"end_{unit}", -1))
                    if 0 <= start < end:
                        spans.setdefault(str(evidence["docid"]), set()).add((start, end))
            label, query = str(record["classification"]), str(record.get("query"))
            annotations.append(Annotation(str(record["annotation_id"]), label, query, tokens, sentences))
    return annotations


def read_documents(folder: Path) -> dict[str, list[list[str]]]:
    """Each document's sentences, as tokens: a line is a sentence, and spaces separate the tokens.

    As in ERASER's own reader, empty lines and tokens count toward offsets in docs.jsonl, and not in a docs folder.
    """
    documents = {}
    if (folder / "docs.jsonl").is_file():
        for line, record in read_json_lines(folder / "docs.jsonl"):
            with eraser_record(f"{folder / 'docs.jsonl'}, line {line},"):
                documents[str(record["docid"])] = _tokenise(str(record["document"]))
    elif (folder / "docs").is_dir():
        for file in (folder / "docs").glob("[!.]*"):
            documents[file.name] = [list(filter(None, line)) for line in _tokenise(read_text(file)) if any(line)]
    else:
        raise InputError(f"{folder} has neither docs.jsonl nor a docs folder. Give the folder of an ERASER dataset.")
    return documents


def _tokenise(document: str) -> list[list[str]]:
    return [line.strip().split(" ") for line in document.split("\n")]


def token_mask(spans: set[Span], size: int, where: str) -> tuple[bool, ...]:
    """Turns spans into a mask over `size` tokens, and refuses one that lies outside them."""
    if any(start < 0 or end > size for start, end in spans):
        raise InputError(f"{where} has a span outside its document, which has {size} parts. Mend it.")
    inside = {place for start, end in spans for place in range(start, end)}
    return tuple(place in inside for place in range(size))


def read_eraser(path: Path | None) -> Corpus:
    """Reads a folder in ERASER's layout, with its rationales."""
    if path is None:
        raise InputError("data=eraser needs a folder. Add data.path=FOLDER.")
    documents, splits, queries = read_documents(path), dict[str, list[Example]](), set()
    for split, stem in SPLIT_FILES.items():
        if (file := path / f"{stem}.jsonl").is_file():
            annotations = read_annotations(file)
            queries |= {annotation.query for annotation in annotations}
            splits[split] = [_example(annotation, documents, file) for annotation in annotations]
    if not splits:
        raise InputError(f"{path} has no train.jsonl, val.jsonl or test.jsonl. Check data.path.")
    labels = tuple(sorted({example.label for examples in splits.values() for example in examples}))
    notes = ("The annotations have different queries. The model is given the documents alone.",) * (len(queries) > 1)
    return Corpus("eraser", splits, labels, infer_positive_labels(labels, "label"), notes)


def _example(annotation: Annotation, documents: dict[str, list[list[str]]], file: Path) -> Example:
    """Several documents are joined into one text."""
    words: list[str] = []
    mask: tuple[bool, ...] = ()
    for name, spans in annotation.tokens.items():
        if name not in documents:
            raise InputError(f"{file}: {annotation.id!r} names the missing document {name!r}. Add it.")
        tokens = [token for sentence in documents[name] for token in sentence]
        marked = token_mask(spans, len(tokens), f"{file}: {annotation.id!r}")
        words += filter(None, tokens)
        mask += tuple(compress(marked, tokens))
    return Example(annotation.id, Text.join(words), annotation.label, rationales=(mask,) if any(mask) else ())
