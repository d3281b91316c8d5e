"""Judging the explainers, on samples of all eligible texts: against human rationales, and against the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from biasaudit.arrays import Floats
from biasaudit.auditing.analyses.marking import Case, Marking, Scored, mark
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.auditing.label_map import LabelMap
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.data.corpus import Example
from biasaudit.data.labels import plain_name
from biasaudit.explainers.random import RandomScores
from biasaudit.explainers.run import TEXTS_AT_ONCE, split_units
from biasaudit.metrics import faithfulness, plausibility
from biasaudit.models.precision import Precision, allow
from biasaudit.progress import activity

LOWER, HIGHER = Better.LOWER, Better.HIGHER
FAITHFULNESS_TEXTS = Metric("data/faithfulness_texts", "Texts judged for faithfulness")
FAITHFULNESS_HUMAN_TEXTS = Metric("data/faithfulness_human_texts", "Of those, texts with a human rationale")
PLAUSIBILITY_TEXTS = Metric("data/plausibility_texts", "Texts judged for plausibility")
WITHOUT_RATIONALE = Metric("data/without_rationale", "Texts that are harmless or have no rationale")
SEVERAL_RATIONALES = Metric("data/several_rationales", "Texts with several rationales")
# The first of each table ranks the explainers. Average precision, unlike AUPRC, does not reward ties.
PLAUSIBILITY = {
    name: Metric(f"plausibility/{{}}/{name}", title, HIGHER, ".2f", table="plausibility")
    for name, title in [
        ("average_precision", "Average precision"),
        ("auprc", "AUPRC"),
        ("iou_f1", "IOU F1"),
        ("token_f1", "Token F1"),
    ]
}
CUTOFF = Metric("plausibility/{}/cutoff", "Cut-off", form=".2f", table="plausibility")
FAITHFULNESS = {
    name: Metric(f"faithfulness/{{}}/{name}", title, better, ".2f", table="faithfulness")
    for name, title, better in [
        ("comprehensiveness_aopc", "Comp. AOPC ↑", HIGHER),
        ("sufficiency_aopc", "Suff. AOPC ↓", LOWER),
        ("comprehensiveness", "Comp. ↑", HIGHER),
        ("sufficiency", "Suff. ↓", LOWER),
        ("normalised_comprehensiveness_aopc", "Norm. comp. AOPC ↑", HIGHER),
        ("normalised_sufficiency_aopc", "Norm. suff. AOPC ↑", HIGHER),
        ("normalised_comprehensiveness", "Norm. comp. ↑", HIGHER),
        ("normalised_sufficiency", "Norm. suff. ↑", HIGHER),
    ]
}


class Rationale(TypedDict):
    """One explainer's rationale for a text."""

    scores: list[float]
    spans: list[list[int]]
    variants: list[float]  # the target's probability under each of `faithfulness.variant_masks`


class JudgedText(TypedDict):
    """What ERASER's files need to know of a text."""

    id: str
    words: list[str]
    in_target: bool | None
    target: str
    decided: bool
    gold: list[list[int]]
    explainers: dict[str, Rationale]


@dataclass(frozen=True)
class ExplanationQuality(Section):
    judged_texts: list[JudgedText] = field(default_factory=list)


@dataclass(frozen=True)
class _Cases:
    """Each text is in `cases` once, whatever it serves. The other fields are places in that list."""

    cases: list[Case]
    faithful: list[int]
    plausible: list[int]
    tuning: list[int]


def judge_explainers(
    runner: ExplainerRunner,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    tuning_examples: Sequence[Example] = (),
) -> ExplanationQuality:
    """Measures plausibility and faithfulness beside two baselines. Cut-offs are chosen on `tuning_examples`, if any."""
    settings, dataset = runner.settings, predictions.dataset
    annotated = _annotated_rows(dataset.examples, dataset.label_map)
    chosen = _choose_cases(runner, predictions, rule, sampling, annotated, tuning_examples)
    cases, explainers = chosen.cases, {**runner.explainers, "random": RandomScores()}
    found = runner.explain(explainers, [case.text for case in cases], [case.target for case in cases])
    scored = {name: Scored.of(explainers[name], explanations) for name, explanations in found.items()}
    scored["whole_text"] = Scored.whole(cases)
    paper = settings.protocol == "paper"
    marked = {name: mark(own, cases, chosen.plausible, chosen.tuning, paper) for name, own in scored.items()}

    measurements: list[Measurement] = []
    if annotated and settings.sizes.plausibility_samples:
        measurements += [
            PLAUSIBILITY_TEXTS.of(len(chosen.plausible)),
            WITHOUT_RATIONALE.of(len(dataset.examples) - len(annotated)),
        ]
        for name, (markings, cutoff) in marked.items():
            pairs = [(markings[place], cases[place].gold) for place in chosen.plausible]
            scores = [plausibility.text_scores(marking.spans, marking.scores, gold) for marking, gold in pairs]
            measurements += [*_measure_plausibility(name, scores, sampling), CUTOFF.of(cutoff, name)]
        masks = [[mask for mask in dataset.examples[row].rationales if any(mask)] for row in annotated]
        if several := [plausibility.against_the_others(own) for own in masks if len(own) > 1]:
            measurements += [SEVERAL_RATIONALES.of(len(several)), *_measure_plausibility("human", several, sampling)]
    if not settings.sizes.faithfulness_samples:
        return ExplanationQuality(measurements)

    judged = [cases[place] for place in chosen.faithful]
    by_text = [{name: markings[place] for name, (markings, _) in marked.items()} for place in chosen.faithful]
    names = list(marked)
    if annotated:
        names.append("human")
        for case, markings_of_text in zip(judged, by_text, strict=True):
            if case.gold.any():
                markings_of_text["human"] = Marking.human(case)
        measurements.append(FAITHFULNESS_HUMAN_TEXTS.of(sum("human" in own for own in by_text)))
    variants = list(_score_variants(runner, judged, by_text))
    measurements.append(FAITHFULNESS_TEXTS.of(len(judged)))
    for name in names:
        measurements += _measure_faithfulness(name, judged, variants, sampling)
    texts = [_judged_text(dataset.label_map, *parts) for parts in zip(judged, by_text, variants, strict=True)]
    return ExplanationQuality(measurements, texts)


def _annotated_rows(examples: Sequence[Example], label_map: LabelMap) -> list[int]:
    """A rationale says why a text is toxic, so a harmless text's is left out."""
    return [
        row
        for row, example in enumerate(examples)
        if any(map(any, example.rationales)) and (example.label in label_map.data_positive or not example.label)
    ]


def _choose_cases(
    runner: ExplainerRunner,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    annotated: list[int],
    tuning_examples: Sequence[Example],
) -> _Cases:
    settings, classifier, paper = runner.settings, runner.classifier, runner.settings.protocol == "paper"
    examples, label_map = predictions.dataset.examples, predictions.dataset.label_map

    def choose(among: Sequence[Example], rows: list[int], count: int) -> list[int]:
        return sampling.choose_rows(among, runner.explainable(among, rows), count)

    worded = [row for row, example in enumerate(examples) if not example.text.is_blank]
    faithful = choose(examples, annotated if paper and annotated else worded, settings.sizes.faithfulness_samples)
    plausible = choose(examples, annotated, settings.sizes.plausibility_samples)
    tuning = []
    if plausible and not paper:
        tuning = choose(
            tuning_examples, _annotated_rows(tuning_examples, label_map), settings.sizes.plausibility_samples
        )
    places = {row: place for place, row in enumerate(dict.fromkeys([*faithful, *plausible]))}

    chosen = [*(examples[row] for row in places), *(tuning_examples[row] for row in tuning)]
    texts = split_units(classifier, [example.text for example in chosen], settings.judged_unit)
    cases = [
        Case(example, text, visible, classifier.visible_words(text, visible), label_map.target, decided=True)
        for example, text, visible in zip(chosen, texts, classifier.visible(texts), strict=True)
    ]
    head, flagged, with_gold = label_map.head, rule.flags(predictions.toxicity), set(annotated)
    for row, place in places.items():
        if row not in with_gold:
            cases[place] = replace(cases[place], example=replace(examples[row], rationales=()))
        if paper and not head.multi_label:
            cases[place] = replace(cases[place], target=head.target(head.labels[predictions.logits[row].argmax()]))
        else:
            cases[place] = replace(cases[place], decided=bool(flagged[row]))
    return _Cases(
        cases,
        faithful=[places[row] for row in faithful if cases[places[row]].visible.spans],
        plausible=[places[row] for row in plausible],
        tuning=list(range(len(places), len(cases))),
    )


def _measure_plausibility(name: str, text_scores: Sequence[ArrayLike], sampling: Sampling) -> list[Measurement]:
    measures = plausibility.plausibility(text_scores, sampling.resamples, sampling.rng("plausibility"))
    return [PLAUSIBILITY[measure].of(value, name) for measure, value in measures.items()]


def _score_variants(
    runner: ExplainerRunner, cases: list[Case], markings: list[dict[str, Marking]]
) -> Iterator[dict[str, Floats]]:
    """For each text and explainer, the target's probability under each of the marking's variants."""
    settings = runner.settings
    # Rounding moves a mean by far less than the choice of texts does.
    precision = allow(Precision.BFLOAT16, settings.reduced_precision)
    for start in range(0, len(cases), TEXTS_AT_ONCE):
        pool = slice(start, start + TEXTS_AT_ONCE)
        # All explainers' variants of a text go together, since they share many.
        keep = [np.concatenate([marking.variants for marking in own.values()]) for own in markings[pool]]
        with activity("faithfulness"):
            logits = runner.classifier.variant_logits(
                [case.visible for case in cases[pool]], keep, precision=precision, removal=settings.removal
            )
        for case, own, rows in zip(cases[pool], markings[pool], logits, strict=True):
            yield dict(zip(own, np.split(case.target.measure(rows), len(own)), strict=True))


def _measure_faithfulness(
    name: str, cases: list[Case], variants: list[dict[str, Floats]], sampling: Sampling
) -> list[Measurement]:
    of_the_decision = [
        own[name] if case.decided else 1 - own[name] for case, own in zip(cases, variants, strict=True) if name in own
    ]
    measures = faithfulness.faithfulness(of_the_decision, sampling.resamples, sampling.rng("faithfulness"))
    return [FAITHFULNESS[measure].of(value, name) for measure, value in measures.items()]


def _judged_text(
    label_map: LabelMap, case: Case, markings: dict[str, Marking], variants: dict[str, Floats]
) -> JudgedText:
    label = case.example.label
    if case.target == label_map.target:
        in_target = label in label_map.data_positive
    else:
        in_target = plain_name(label) == plain_name(case.target.name)
    return JudgedText(
        id=case.example.id,
        words=case.text.words,
        in_target=in_target if label else None,
        target=case.target.name,
        decided=case.decided,
        gold=sorted(map(list, plausibility.spans_of(case.gold))),
        explainers={
            name: Rationale(
                scores=marking.scores.tolist(), spans=sorted(map(list, marking.spans)), variants=variants[name].tolist()
            )
            for name, marking in markings.items()
        },
    )
