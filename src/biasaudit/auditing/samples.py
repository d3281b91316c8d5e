"""Choosing misclassified texts, explaining them, and comparing the explainers."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from biasaudit.auditing.measures import resampler
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.settings import AuditSettings
from biasaudit.auditing.verdicts import Verdicts
from biasaudit.data.corpus import Example
from biasaudit.data.text import stable_hash
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.maps import attention_maps
from biasaudit.explainers.run import explain, split_units
from biasaudit.metrics.agreement import agreement
from biasaudit.metrics.intervals import average
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer import TransformerClassifier

FALSE_POSITIVE_SHARE = 0.7
MAPS_OF_EACH_KIND = 2
MAP_TOKEN_LIMIT = 80
LEADERS_SHOWN = 5


def choose_errors(examples: Sequence[Example], verdicts: Verdicts, count: int, seed: int) -> dict[int, str]:
    """Rows and their kind of error. Each text has a fixed rank, so the choice changes only as the errors do."""

    def ranked(kind: str) -> list[int]:
        rows = np.flatnonzero(verdicts.outcomes[kind]).tolist()
        return sorted(rows, key=lambda row: stable_hash(seed, examples[row].text.string))

    false_positives, false_negatives = ranked("fp"), ranked("fn")
    taken = false_positives[: max(round(FALSE_POSITIVE_SHARE * count), count - len(false_negatives))]
    return dict.fromkeys(taken, "fp") | dict.fromkeys(false_negatives[: count - len(taken)], "fn")


def explain_errors(
    result: AuditResult,
    classifier: Classifier,
    explainers: Mapping[str, Explainer],
    examples: Sequence[Example],
    verdicts: Verdicts,
    settings: AuditSettings,
    seed: int,
) -> None:
    chosen = choose_errors(examples, verdicts, settings.max_samples, seed)
    texts = split_units(classifier, [examples[row].text for row in chosen], settings.unit)
    explanations: dict[str, list[Explanation]] = {}
    for name, explainer in explainers.items():
        started = time.perf_counter()
        explanations[name] = explain(
            classifier,
            texts,
            explainer,
            target=result.provenance["model_positive_labels"],
            seed=seed,
            reduced_precision=settings.reduced_precision,
            threshold=settings.threshold,
        )
        result.timings[name] = time.perf_counter() - started
        for metric, detail in getattr(explainer, "statistics", {}).items():
            values = [e.details[detail] for e in explanations[name] if e.details.get(detail) is not None]
            result.record(f"{name}/{metric}", average(values, settings.resamples, resampler(seed, name)))

    result.record("data/explained", len(chosen) if explainers else 0)
    result.samples = [
        {
            "id": examples[row].id,
            "text": text.string,
            "words": text.words,
            "spans": [list(span) for span in text.spans],
            "truncated": len(text.spans) - len(classifier.visible(text).spans),
            "label": examples[row].label,
            "prediction": verdicts.predictions[row],
            "toxicity": float(verdicts.toxicity[row]),
            "kind": kind,
            "groups": list(examples[row].groups),
            "explanations": {name: explained[place].to_json() for name, explained in explanations.items()},
        }
        for place, ((row, kind), text) in enumerate(zip(chosen.items(), texts, strict=True))
    ]
    false_positives = list(chosen.values()).count("fp")
    result.words["leading"] = {name: _leaders(found[:false_positives]) for name, found in explanations.items()}

    scores = {name: [e.scores[~np.isnan(e.scores)] for e in found] for name, found in explanations.items()}
    for a, b in combinations(sorted(scores), 2):
        for measure, value in agreement(scores[a], scores[b], settings.resamples, resampler(seed, "agreement")).items():
            result.record(f"{measure}/{a}~{b}", value)


def add_attention_maps(samples: list[dict[str, Any]], model: TransformerClassifier, settings: AuditSettings) -> None:
    """For the first few samples that are short enough to draw."""
    lengths = map(len, model.encoder.ids([sample["text"] for sample in samples]))
    drawable = [sample for sample, length in zip(samples, lengths, strict=True) if length <= MAP_TOKEN_LIMIT]
    for kind in ("fp", "fn"):
        for sample in [sample for sample in drawable if sample["kind"] == kind][:MAPS_OF_EACH_KIND]:
            maps = attention_maps(model, sample["text"], layer=settings.map_layer, head=settings.map_head)
            sample["attention"] = maps.to_json()


def _leaders(explanations: Sequence[Explanation]) -> list[dict[str, Any]]:
    """The words most often ranked first."""
    firsts = Counter(e.words[np.nanargmax(e.scores)].lower() for e in explanations if (e.scores > 0).any())
    return [{"word": word, "texts": count} for word, count in firsts.most_common(LEADERS_SHOWN)]
