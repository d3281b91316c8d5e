"""Choosing misclassified texts, explaining them, and comparing the explainers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, zip_longest
from typing import Any, NotRequired, TypedDict

import numpy as np

from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.auditing.measurement import Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.run import split_units
from biasaudit.metrics.agreement import agreement
from biasaudit.metrics.bootstrap import average

FLAGGED_SHARE = 0.7
TEXTS_OF_A_FINDING = 3
MAPS_OF_EACH_KIND = 2
MAP_TOKEN_LIMIT = 80
LEADERS_SHOWN = 5

EXPLAINED = Metric("data/explained", "Texts explained")
AGREEMENTS = {
    "correlation": Metric("correlation/{}~{}", "Pearson's r of two explainers' codes", form=".2f"),
    "spearman": Metric("spearman/{}~{}", "Rank correlation of two explainers", form=".2f"),
    "jaccard": Metric("jaccard/{}~{}", "Overlap of two explainers' top words", form=".2f"),
}
# Its subject is an explainer, and one of the `statistics` that the explainer lists.
STATISTIC = Metric("{}/{}", "An explainer's own statistic", form=".2f")


class Sample(TypedDict):
    """An explained text."""

    id: str
    text: str
    words: list[str]
    spans: list[list[int]]
    truncated: int  # words that the model never saw
    label: str | None
    prediction: str
    toxicity: float
    kind: str
    groups: list[str]
    explanations: dict[str, dict[str, Any]]  # by explainer, as `Explanation.to_json` gives them
    row: NotRequired[int]  # in the prediction table
    unreadable: NotRequired[list[int]]  # the words that the model sees as the unknown token
    attention: NotRequired[dict[str, Any]]


class Leader(TypedDict):
    """A word that an explainer ranks first, and in how many texts."""

    word: str
    texts: int


@dataclass(frozen=True)
class ExplainedSamples(Section):
    samples: list[Sample] = field(default_factory=list)
    leaders: dict[str, list[Leader]] = field(default_factory=dict)


def explain_samples(
    runner: ExplainerRunner,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    behind_findings: Sequence[Sequence[int]] = (),
) -> ExplainedSamples:
    """Explains a sample of the errors with every explainer, and measures how far the explainers agree.

    The sample holds some of each finding's rows.
    """
    classifier, dataset = runner.classifier, predictions.dataset
    kinds = _choose_samples(runner, predictions, rule, sampling, behind_findings)
    answered = runner.answered(dataset.examples, kinds, runner.settings.unit, dataset.label_map.target)
    kinds = {row: kinds[row] for row in answered}
    examples = [dataset.examples[row] for row in kinds]
    texts = split_units(classifier, [example.text for example in examples], runner.settings.unit)
    visible = classifier.visible(texts)
    explanations = runner.explain(runner.explainers, texts, [dataset.label_map.target] * len(texts))
    measurements = list(_measure_statistics(runner, explanations, sampling))
    if any(example.votes for example in dataset.examples):
        explanations["human"] = list(map(_votes, examples, texts, map(classifier.visible_words, texts, visible)))
    measurements += [EXPLAINED.of(len(kinds) if explanations else 0), *_measure_agreement(explanations, sampling)]

    predicted_labels, groups = rule.labels(predictions), dataset.groups.names_by_row
    samples = [
        Sample(
            id=examples[place].id,
            row=row,
            text=texts[place].string,
            words=texts[place].words,
            spans=[list(span) for span in texts[place].spans],
            truncated=len(texts[place].spans) - len(visible[place].spans),
            label=examples[place].label or None,
            prediction=predicted_labels[row],
            toxicity=float(predictions.toxicity[row]),
            kind=kind,
            groups=groups[row],
            explanations={name: found[place].to_json() for name, found in explanations.items()},
        )
        for place, (row, kind) in enumerate(kinds.items())
    ]
    for sample, unreadable in zip(samples, classifier.unreadable(texts) or [], strict=False):
        sample["unreadable"] = unreadable
    if classifier.has_attention:
        _add_attention_maps(samples, runner)
    flagged = [place for place, kind in enumerate(kinds.values()) if kind in {"fp", "flagged"}]
    leaders = {name: _leaders([found[place] for place in flagged]) for name, found in explanations.items()}
    return ExplainedSamples(measurements, samples, leaders)


def _choose_samples(
    runner: ExplainerRunner,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    behind_findings: Sequence[Sequence[int]],
) -> dict[int, str]:
    """Rows and their kind: errors; with no labels, any texts; and of a survey, right and wrong alike."""
    count = runner.settings.sizes.max_samples
    examples, outcomes = predictions.dataset.examples, rule.outcomes(predictions)

    def choose(rows: Sequence[int]) -> list[int]:
        return sampling.choose_rows(examples, runner.explainable(examples, rows), count)

    if any(example.votes for example in examples):
        rows = choose(range(len(examples)))
        return {row: kind for kind, members in outcomes.items() for row in rows if members[row]}
    flags = rule.flags(predictions.toxicity)
    kinds = {"flagged": flags, "unflagged": ~flags}
    if predictions.dataset.labelled:
        kinds = {"fp": outcomes["fp"], "fn": outcomes["fn"]}
    flagged, unflagged = (choose(np.flatnonzero(members).tolist()) for members in kinds.values())
    flagged = flagged[: max(round(FLAGGED_SHARE * count), count - len(unflagged))]
    at_random = _in_turns([flagged, unflagged[: count - len(flagged)]])

    of_a_kind = np.logical_or(*kinds.values())
    by_finding = [choose([row for row in rows if of_a_kind[row]])[:TEXTS_OF_A_FINDING] for rows in behind_findings]
    # Half of the sample stays random, unless there are more findings than that.
    reserved = _in_turns(by_finding)[: max(sum(map(bool, by_finding)), count // 2)]
    chosen = list(dict.fromkeys([*reserved, *at_random]))[:count]
    return {row: kind for kind, members in kinds.items() for row in chosen if members[row]}


def _in_turns(lists: Sequence[Sequence[int]]) -> list[int]:
    """The first of each list, then the second of each, and so on, with none twice."""
    return list(dict.fromkeys(row for turn in zip_longest(*lists) for row in turn if row is not None))


def _measure_statistics(
    runner: ExplainerRunner, explanations: dict[str, list[Explanation]], sampling: Sampling
) -> Iterator[Measurement]:
    for name, found in explanations.items():
        for statistic, detail in getattr(runner.explainers[name], "statistics", {}).items():
            values = [own.details[detail] for own in found if own.details.get(detail) is not None]
            yield STATISTIC.of(average(values, sampling.resamples, sampling.rng(name)), name, statistic)


def _measure_agreement(explanations: dict[str, list[Explanation]], sampling: Sampling) -> Iterator[Measurement]:
    scores = {name: [own.scores[~np.isnan(own.scores)] for own in found] for name, found in explanations.items()}
    for first, second in combinations(sorted(scores), 2):
        measures = agreement(scores[first], scores[second], sampling.resamples, sampling.rng("agreement"))
        for measure, value in measures.items():
            yield AGREEMENTS[measure].of(value, first, second)


def _votes(example: Example, text: Text, seen: slice) -> Explanation:
    """A survey's answers as one more explanation."""
    scores = np.full(len(text.spans), np.nan)
    scores[seen] = np.array(example.votes)[example.text.owners(text)][seen]
    return Explanation(text.string, text.words, [*text.spans], scores, "toxic", "human", "votes")


def _add_attention_maps(samples: list[Sample], runner: ExplainerRunner) -> None:
    """For the first few samples of each kind that are short enough to draw."""
    from biasaudit.explainers.maps import attention_maps
    from biasaudit.models.transformer.abilities import require_attention

    model, settings = require_attention(runner.classifier, "An attention map"), runner.settings
    drawn = Counter[str]()
    for sample, ids in zip(samples, model.piece_tokenizer.ids([sample["text"] for sample in samples]), strict=True):
        if len(ids) <= MAP_TOKEN_LIMIT and drawn[sample["kind"]] < MAPS_OF_EACH_KIND:
            drawn[sample["kind"]] += 1
            maps = attention_maps(model, sample["text"], layer=settings.map_layer, head=settings.map_head)
            sample["attention"] = maps.to_json()


def _leaders(explanations: Sequence[Explanation]) -> list[Leader]:
    firsts = Counter(own.words[np.nanargmax(own.scores)].lower() for own in explanations if (own.scores > 0).any())
    return [Leader(word=word, texts=count) for word, count in firsts.most_common(LEADERS_SHOWN)]
