"""ERASER's score file, key for key (DeYoung et al. 2020)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import classification_report

from biasaudit.data.datasets.eraser import Annotation, eraser_record, read_annotations, read_documents, token_mask
from biasaudit.data.text import Span
from biasaudit.errors import InputError, listed
from biasaudit.files import read_json_lines
from biasaudit.metrics.plausibility import f1, iou_hits, ranking, tokens_of

Record = dict[str, Any]
Key = tuple[str, str]  # an annotation and one of its documents
_KINDS = ("comprehensiveness", "sufficiency")


def score_results(
    folder: Path, split: str, results: Path, iou_thresholds: Sequence[float], aopc_thresholds: Sequence[float]
) -> Record:
    """Each part is there if the results hold what it needs."""
    annotations = {annotation.id: annotation for annotation in read_annotations(folder / f"{split}.jsonl")}
    documents, scores = read_documents(folder), Record()
    with eraser_record(str(results)):
        records = [record for _, record in read_json_lines(results)]
        _check_ids([str(record["annotation_id"]) for record in records], annotations, results)
        rationales = {
            (str(record["annotation_id"]), str(rationale["docid"])): rationale
            for record in records
            for rationale in record.get("rationales") or ()
        }
        if missing := {name for _, name in rationales} - set(documents):
            raise InputError(f"{results} names the unknown documents {listed(sorted(missing))}. Check --data_dir.")
        tokens = {name: sum(map(len, sentences)) for name, sentences in documents.items()}
        if any(rationale.get("hard_rationale_predictions") is not None for rationale in rationales.values()):
            scores |= _hard_scores(rationales, annotations, tokens, iou_thresholds)
        for unit, field, sizes in [
            ("token", "soft_rationale_predictions", tokens),
            ("sentence", "soft_sentence_predictions", {name: len(own) for name, own in documents.items()}),
        ]:
            if any(rationale.get(field) is not None for rationale in rationales.values()):
                soft = {key: rationale[field] for key, rationale in rationales.items()}
                scores[f"{unit}_soft_metrics"] = _soft_scores(soft, annotations, unit, sizes)
        if any(record.get("classification") is not None for record in records):
            scores["classification_scores"] = _classification_scores(records, annotations, aopc_thresholds)
    return scores


def _check_ids(ids: list[str], annotations: Mapping[str, Annotation], results: Path) -> None:
    problems = {
        "repeats": [name for name, count in Counter(ids).items() if count > 1],
        "lacks": sorted(set(annotations) - set(ids)),
        "has unknown": sorted(set(ids) - set(annotations)),
    }
    for problem, names in problems.items():
        if names:
            raise InputError(
                f"{results} {problem} annotations: {listed(names, 5)}. Give one result for each of the split."
            )
    if not ids:
        raise InputError(f"{results} and the split are empty. Check --results and --split.")


def _hard_scores(
    rationales: Mapping[Key, Record],
    annotations: Mapping[str, Annotation],
    sizes: Mapping[str, int],
    cuts: Sequence[float],
) -> Record:
    gold = {(a.id, name): spans for a in annotations.values() for name, spans in a.tokens.items()}
    predicted: dict[Key, set[Span]] = {}
    for key, rationale in rationales.items():
        spans = {
            (int(s["start_token"]), int(s["end_token"])) for s in rationale.get("hard_rationale_predictions") or ()
        }
        token_mask(spans, sizes[key[1]], f"The result for {key[0]!r}")
        predicted[key] = {(start, end) for start, end in spans if start < end}
    keys = [key for key in gold | predicted if gold.get(key) or predicted.get(key)]
    pairs = [(predicted.get(key, set()), gold.get(key, set())) for key in keys]
    return {
        "iou_scores": [_iou_scores(pairs, threshold) for threshold in cuts],
        "rationale_prf": _exact_scores(pairs),
        "token_prf": _exact_scores([(tokens_of(ours), tokens_of(theirs)) for ours, theirs in pairs]),
    }


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else 0.0


def _prf(precision: float, recall: float) -> Record:
    return {"p": precision, "r": recall, "f1": float(f1(precision, recall))}


def _micro(hits: Any, predicted: Any, gold: Any) -> Record:
    return _prf(float(hits.sum() / max(1, predicted.sum())), float(hits.sum() / max(1, gold.sum())))


def _iou_scores(pairs: Sequence[tuple[set[Span], set[Span]]], threshold: float) -> Record:
    hits, predicted, gold = np.array([(iou_hits(a, b, threshold), len(a), len(b)) for a, b in pairs]).reshape(-1, 3).T
    macro = _prf(*(_mean(hits[total > 0] / total[total > 0]) for total in (predicted, gold)))
    return {"threshold": threshold, "micro": _micro(hits, predicted, gold), "macro": macro}


def _exact_scores(pairs: Sequence[tuple[set[Any], set[Any]]]) -> Record:
    hits, predicted, gold = np.array([(len(a & b), len(a), len(b)) for a, b in pairs]).reshape(-1, 3).T
    precision, recall = hits / np.maximum(predicted, 1), hits / np.maximum(gold, 1)
    macro = {"p": _mean(precision), "r": _mean(recall), "f1": _mean(f1(precision, recall))}
    return {"instance_micro": _micro(hits, predicted, gold), "instance_macro": macro}


def _soft_scores(
    soft: Mapping[Key, list[float]], annotations: Mapping[str, Annotation], unit: str, sizes: Mapping[str, int]
) -> Record:
    rankings = []
    for (name, document), scores in soft.items():
        if len(scores) != sizes[document] or not np.isfinite(scores).all() or not scores:
            raise InputError(f"The result for {name!r} needs a finite score for each of {sizes[document]} {unit}s.")
        spans = (annotations[name].tokens if unit == "token" else annotations[name].sentences).get(document, set())
        gold = token_mask(spans, sizes[document], f"The annotation {name!r}")
        rankings.append(ranking(np.array(gold), np.array(scores, dtype=float)))
    means = [_mean(column[~np.isnan(column)]) for column in np.array(rankings).T]
    return dict(zip(["auprc", "average_precision", "roc_auc_score"], means, strict=True))


def _classification_scores(
    records: list[Record], annotations: Mapping[str, Annotation], cuts: Sequence[float]
) -> Record:
    gold = [annotations[str(record["annotation_id"])].label for record in records]
    predicted = [str(record["classification"]) for record in records]
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    scores: Record = {"accuracy": _mean(np.equal(gold, predicted)), "prf": report, "aopc_thresholds": None}
    for kind in _KINDS:
        field = f"{kind}_classification_scores"
        scores |= dict.fromkeys(f"{kind}{suffix}" for suffix in ("", "_entropy", "_kl", "_aopc", "_aopc_points"))
        if any(record.get(field) is not None for record in records):
            whole = [list(record["classification_scores"].values()) for record in records]
            changed = [[record[field][label] for label in record["classification_scores"]] for record in records]
            scores[kind] = _mean([_fall(record, record[field]) for record in records])
            scores[f"{kind}_entropy"] = _mean([entropy(a) - entropy(b) for a, b in zip(whole, changed, strict=True)])
            scores[f"{kind}_kl"] = _mean(list(map(entropy, changed, whole)))
        if any(record.get("thresholded_scores") is not None for record in records):
            falls = np.array([[_fall(record, _at(record, cut)[field]) for cut in sorted(cuts)] for record in records])
            scores |= {"aopc_thresholds": list(cuts), f"{kind}_aopc": _mean(falls)}
            scores[f"{kind}_aopc_points"] = falls.mean(0).tolist()
    return scores


def _fall(record: Record, changed: Mapping[str, float]) -> float:
    label = str(record["classification"])
    return float(record["classification_scores"][label] - changed[label])


def _at(record: Record, threshold: float) -> Record:
    for entry in record["thresholded_scores"]:
        if entry["threshold"] == threshold:
            return dict(entry)
    raise InputError(f"The result for {record['annotation_id']!r} has no threshold {threshold}. Set --aopc_thresholds.")
