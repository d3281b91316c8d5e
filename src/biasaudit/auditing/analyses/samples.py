"""Choosing misclassified texts, explaining them, and comparing the explainers."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from biasaudit.auditing.analyses.classification import resampler
from biasaudit.auditing.explaining import Explainers, draw
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.maps import attention_maps
from biasaudit.explainers.run import split_units
from biasaudit.metrics.agreement import agreement
from biasaudit.metrics.intervals import average
from biasaudit.models.transformer.classifier import TransformerClassifier

FLAGGED_SHARE = 0.7
MAPS_OF_EACH_KIND = 2
MAP_TOKEN_LIMIT = 80
LEADERS_SHOWN = 5


def choose_samples(plan: Plan, verdicts: Predictions) -> dict[int, str]:
    """Rows and their kind: errors; with no labels, any texts; and of a survey, right and wrong alike."""
    count, examples = plan.settings.max_samples, plan.examples
    if any(example.votes for example in examples):
        rows = draw(examples, plan.explainable(examples, range(len(examples))), count, plan.seed)
        return {row: kind for kind, members in verdicts.outcomes.items() for row in rows if members[row]}
    kinds = {kind: verdicts.outcomes[kind] for kind in ("fp", "fn")}
    kinds = kinds if plan.corpus.labels else {"flagged": verdicts.flagged, "unflagged": ~verdicts.flagged}
    flagged, unflagged = (
        draw(examples, plan.explainable(examples, np.flatnonzero(members)), count, plan.seed)
        for members in kinds.values()
    )
    flagged = flagged[: max(round(FLAGGED_SHARE * count), count - len(unflagged))]
    parts = flagged, unflagged[: count - len(flagged)]
    return {row: kind for kind, rows in zip(kinds, parts, strict=True) for row in rows}


def explain_samples(
    result: AuditResult, plan: Plan, verdicts: Predictions, groups: Sequence[Sequence[str]], explainers: Explainers
) -> None:
    settings, examples, chosen = plan.settings, plan.examples, choose_samples(plan, verdicts)
    texts = split_units(plan.classifier, [examples[row].text for row in chosen], settings.unit)
    explanations = explainers(plan.explainers, texts, [plan.label_map.target] * len(texts))
    for name, found in explanations.items():
        for metric, detail in getattr(plan.explainers[name], "statistics", {}).items():
            values = [e.details[detail] for e in found if e.details.get(detail) is not None]
            result.record(f"{name}/{metric}", average(values, settings.resamples, resampler(plan.seed, name)))
    visible = plan.classifier.visible(texts)
    if any(example.votes for example in examples):
        explanations["human"] = list(
            map(_votes, [examples[row] for row in chosen], texts, map(plan.classifier.visible_words, texts, visible))
        )

    result.record("data/explained", len(chosen) if explanations else 0)
    result.samples = [
        {
            "id": examples[row].id,
            "text": text.string,
            "words": text.words,
            "spans": [list(span) for span in text.spans],
            "truncated": len(text.spans) - len(visible[place].spans),
            "label": examples[row].label or None,
            "prediction": verdicts.predictions[row],
            "toxicity": float(verdicts.toxicity[row]),
            "kind": kind,
            "groups": list(groups[row]),
            "explanations": {name: explained[place].to_json() for name, explained in explanations.items()},
        }
        for place, ((row, kind), text) in enumerate(zip(chosen.items(), texts, strict=True))
    ]
    blamed = [place for place, kind in enumerate(chosen.values()) if kind in {"fp", "flagged"}]
    result.words["leading"] = {name: _leaders([found[p] for p in blamed]) for name, found in explanations.items()}

    scores = {name: [e.scores[~np.isnan(e.scores)] for e in found] for name, found in explanations.items()}
    for a, b in combinations(sorted(scores), 2):
        measures = agreement(scores[a], scores[b], settings.resamples, resampler(plan.seed, "agreement"))
        for measure, value in measures.items():
            result.record(f"{measure}/{a}~{b}", value)


def _votes(example: Example, text: Text, seen: slice) -> Explanation:
    """A survey's answers as one more explanation."""
    scores = np.full(len(text.spans), np.nan)
    scores[seen] = np.array(example.votes)[example.text.owners(text)][seen]
    return Explanation(text.string, text.words, [*text.spans], scores, "toxic", "human", "votes")


def add_attention_maps(samples: list[dict[str, Any]], model: TransformerClassifier, settings: AuditSettings) -> None:
    """For the first few samples that are short enough to draw."""
    lengths = map(len, model.piece_tokenizer.ids([sample["text"] for sample in samples]))
    drawable = [sample for sample, length in zip(samples, lengths, strict=True) if length <= MAP_TOKEN_LIMIT]
    for kind in dict.fromkeys(sample["kind"] for sample in samples):
        for sample in [sample for sample in drawable if sample["kind"] == kind][:MAPS_OF_EACH_KIND]:
            maps = attention_maps(model, sample["text"], layer=settings.map_layer, head=settings.map_head)
            sample["attention"] = maps.to_json()


def _leaders(explanations: Sequence[Explanation]) -> list[dict[str, Any]]:
    """The words most often ranked first."""
    firsts = Counter(e.words[np.nanargmax(e.scores)].lower() for e in explanations if (e.scores > 0).any())
    return [{"word": word, "texts": count} for word, count in firsts.most_common(LEADERS_SHOWN)]
