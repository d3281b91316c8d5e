"""An audit's judged rationales in ERASER's formats."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from biasaudit.auditing.analyses.quality import JudgedText
from biasaudit.auditing.result import AuditResult
from biasaudit.data.datasets.eraser import SPLIT_FILES
from biasaudit.files import write_atomically
from biasaudit.metrics.faithfulness import PERCENTS, split_variants

Record = dict[str, Any]


def write_eraser(result: AuditResult, folder: Path) -> None:
    """The texts judged for faithfulness; where some have human rationales, those alone, as the scorer expects."""
    texts = [text for text in result.rationales if text["gold"]] or result.rationales
    # Ids need not be unique in a user's table.
    unique = len({text["id"] for text in texts}) == len(texts)
    named = {text["id"] if unique else f"{place}-{text['id']}": text for place, text in enumerate(texts, 1)}
    documents = ({"docid": name, "document": " ".join(map(_token, text["words"]))} for name, text in named.items())
    _write(folder / "docs.jsonl", documents)
    _write(folder / f"{SPLIT_FILES.get(result.settings['split'], 'test')}.jsonl", map(_annotation, named, texts))
    for explainer in texts[0]["explainers"]:
        _write(folder / f"results/{explainer}.jsonl", (_result(n, text, explainer) for n, text in named.items()))


def _write(path: Path, records: Iterable[Record]) -> None:
    write_atomically(path, "".join(json.dumps(record) + "\n" for record in records).encode())


def _token(word: str) -> str:
    return "_".join(word.split()) or "_"


def _classes(text: JudgedText) -> tuple[str, str]:
    return text["target"], f"not {text['target']}"


def _annotation(name: str, text: JudgedText) -> Record:
    evidences = [
        {"docid": name, "start_token": start, "end_token": end, "start_sentence": -1, "end_sentence": -1}
        | {"text": " ".join(map(_token, text["words"][start:end]))}
        for start, end in text["gold"]
    ]
    return {
        "annotation_id": name,
        "classification": "unlabelled" if text["in_target"] is None else _classes(text)[not text["in_target"]],
        "evidences": [evidences] if evidences else [],
        "docids": [name],
        "query": "What is the class?",
        "query_type": None,
    }


def _result(name: str, text: JudgedText, explainer: str) -> Record:
    def classes(probability: float) -> Record:
        return dict(zip(_classes(text), [probability, 1 - probability], strict=True))

    def changed(place: int) -> Record:
        return {
            "comprehensiveness_classification_scores": classes(without[place]),
            "sufficiency_classification_scores": classes(alone[place]),
        }

    own = text["explainers"][explainer]
    [whole], _, without, alone = (part.tolist() for part in split_variants(np.array(own["variants"])))
    hard = [{"start_token": start, "end_token": end} for start, end in own["spans"]]
    return {
        "annotation_id": name,
        "classification": _classes(text)[not text["decided"]],
        "classification_scores": classes(whole),
        **changed(0),
        "thresholded_scores": [{"threshold": p / 100, **changed(place)} for place, p in enumerate(PERCENTS, 1)],
        "rationales": [
            {"docid": name, "hard_rationale_predictions": hard, "soft_rationale_predictions": own["scores"]}
        ],
    }
