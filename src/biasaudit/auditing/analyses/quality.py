"""Judging the explainers, on samples of all eligible texts: against human rationales, and against the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.auditing.analyses.classification import resampler
from biasaudit.auditing.analyses.marking import Case, Marking, Scored, mark
from biasaudit.auditing.explaining import Explainers, draw
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.result import AuditResult
from biasaudit.data.corpus import UNSPLIT, Example
from biasaudit.data.labels import plain_name
from biasaudit.explainers.random import RandomScores
from biasaudit.explainers.run import TEXTS_AT_ONCE, split_units
from biasaudit.metrics import faithfulness, plausibility
from biasaudit.metrics.intervals import Estimate
from biasaudit.progress import activity


@dataclass(frozen=True)
class _Sample:
    """Places in `cases`. Each text is there once, whatever it serves."""

    cases: list[Case]
    faithful: list[int]
    plausible: list[int]
    tuning: list[int]  # validation texts, where another split is audited


def judge_explainers(result: AuditResult, plan: Plan, verdicts: Predictions, explainers: Explainers) -> None:
    annotated = _annotated(plan, plan.examples)
    sample = _draw_sample(plan, verdicts, annotated)
    cases, judged = sample.cases, {**plan.explainers, "random": RandomScores()}
    found = explainers(judged, [case.text for case in cases], [case.target for case in cases])
    scored = {name: Scored.of(judged[name], explanations) for name, explanations in found.items()}
    scored["whole_text"] = Scored.whole(cases)
    paper = plan.settings.protocol == "paper"
    marked = {name: mark(own, cases, sample.plausible, sample.tuning, paper) for name, own in scored.items()}

    if annotated and plan.settings.plausibility_samples:
        result.record("data/plausibility_texts", len(sample.plausible))
        result.record("data/without_rationale", len(plan.examples) - len(annotated))
        for name, (markings, cutoff) in marked.items():
            parts = [(markings[place], cases[place].gold) for place in sample.plausible]
            _record_plausibility(result, plan, name, [plausibility.text_scores(m.spans, m.scores, g) for m, g in parts])
            result.record(f"plausibility/{name}/cutoff", cutoff)
        masks = [[mask for mask in plan.examples[row].rationales if any(mask)] for row in annotated]
        if several := [plausibility.against_the_others(own) for own in masks if len(own) > 1]:
            result.record("data/several_rationales", len(several))
            _record_plausibility(result, plan, "human", several)
    if plan.settings.faithfulness_samples:
        markings_of = {name: {p: markings[p] for p in sample.faithful} for name, (markings, _) in marked.items()}
        if annotated:
            markings_of["human"] = {p: Marking.human(cases[p]) for p in sample.faithful if cases[p].gold.any()}
            result.record("data/faithfulness_human_texts", len(markings_of["human"]))
        result.record("data/faithfulness_texts", len(sample.faithful))
        _measure_faithfulness(result, plan, cases, sample.faithful, markings_of)


def _annotated(plan: Plan, examples: Sequence[Example]) -> list[int]:
    """A rationale says why a text is toxic, so a harmless text's is left out."""
    toxic = plan.label_map.data_positive
    return [row for row, e in enumerate(examples) if any(map(any, e.rationales)) and (e.label in toxic or not e.label)]


def _draw_sample(plan: Plan, verdicts: Predictions, annotated: list[int]) -> _Sample:
    settings, examples, paper = plan.settings, plan.examples, plan.settings.protocol == "paper"
    eligible = annotated if paper and annotated else [row for row, e in enumerate(examples) if e.text.spans]
    faithful = draw(examples, plan.explainable(examples, eligible), settings.faithfulness_samples, plan.seed)
    plausible = draw(examples, plan.explainable(examples, annotated), settings.plausibility_samples, plan.seed)
    places = {row: place for place, row in enumerate(dict.fromkeys([*faithful, *plausible]))}
    apart = plausible and not paper and plan.split not in {"validation", UNSPLIT}
    others = plan.corpus.splits.get("validation", []) if apart else []
    tuning = [
        others[row]
        for row in draw(
            others, plan.explainable(others, _annotated(plan, others)), settings.plausibility_samples, plan.seed
        )
    ]

    chosen, head, with_gold = [*(examples[row] for row in places), *tuning], plan.label_map.head, set(annotated)
    texts = split_units(plan.classifier, [e.text for e in chosen], "token" if paper else settings.unit)
    cases = [
        Case(example, text, visible, plan.classifier.visible_words(text, visible), plan.label_map.target, decided=True)
        for example, text, visible in zip(chosen, texts, plan.classifier.visible(texts), strict=True)
    ]
    for row, place in places.items():
        if row not in with_gold:
            cases[place] = replace(cases[place], example=replace(examples[row], rationales=()))
        if paper and not head.multi_label:
            cases[place] = replace(cases[place], target=head.target(head.labels[verdicts.likeliest[row]]))
        else:
            cases[place] = replace(cases[place], decided=bool(verdicts.flagged[row]))
    faithful = [row for row in faithful if cases[places[row]].visible.spans]
    return _Sample(
        cases, [places[r] for r in faithful], [places[r] for r in plausible], [*range(len(places), len(cases))]
    )


def _record_plausibility(result: AuditResult, plan: Plan, name: str, texts: Sequence[Any]) -> None:
    rng = resampler(plan.seed, "plausibility")
    _record(result, f"plausibility/{name}", plausibility.plausibility(texts, plan.settings.resamples, rng))


def _measure_faithfulness(
    result: AuditResult, plan: Plan, cases: list[Case], places: list[int], markings_of: dict[str, dict[int, Marking]]
) -> None:
    found: dict[str, list[Floats]] = {name: [] for name in markings_of}
    # Rounding moves a mean by far less than the choice of texts does.
    rough = plan.settings.reduced_precision
    for start in range(0, len(places), TEXTS_AT_ONCE):
        pool = places[start : start + TEXTS_AT_ONCE]
        # All explainers' variants of a text go together, since they share many.
        markings = [{name: own[place] for name, own in markings_of.items() if place in own} for place in pool]
        keep: list[Bools] = [np.concatenate([marking.variants for marking in own.values()]) for own in markings]
        with activity("faithfulness"):
            logits = plan.classifier.variant_logits(
                [cases[p].visible for p in pool], keep, rough=rough, removal=plan.settings.removal
            )
        for place, own, rows in zip(pool, markings, logits, strict=True):
            values = dict(zip(own, np.split(cases[place].target.measure(rows), len(own)), strict=True))
            for name, value in values.items():
                found[name].append(value if cases[place].decided else 1 - value)
            result.rationales.append(_stored(plan, cases[place], own, values))
    for name, probabilities in found.items():
        rng = resampler(plan.seed, "faithfulness")
        _record(result, f"faithfulness/{name}", faithfulness.faithfulness(probabilities, plan.settings.resamples, rng))


def _stored(plan: Plan, case: Case, markings: dict[str, Marking], values: dict[str, Floats]) -> dict[str, Any]:
    """What ERASER's files need."""
    label, label_map = case.example.label, plan.label_map
    named = plain_name(label) == plain_name(case.target.name)
    return {
        "id": case.example.id,
        "words": case.text.words,
        "in_target": (label in label_map.data_positive if case.target == label_map.target else named)
        if label
        else None,
        "target": case.target.name,
        "decided": case.decided,
        "gold": sorted(map(list, plausibility.spans_of(case.gold))),
        "explainers": {
            name: {"scores": m.scores.tolist(), "spans": sorted(map(list, m.spans)), "variants": values[name].tolist()}
            for name, m in markings.items()
        },
    }


def _record(result: AuditResult, prefix: str, measures: dict[str, Estimate]) -> None:
    for measure, value in measures.items():
        result.record(f"{prefix}/{measure}", value)
