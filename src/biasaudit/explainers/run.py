"""Running an explainer on texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from biasaudit.data.text import Text, check_length
from biasaudit.errors import InputError, require_choice, require_range
from biasaudit.explainers.base import MAX_WORDS, Attribution, Explainer, Task
from biasaudit.explainers.defaults import THRESHOLD, UNITS
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.registry import build, name_of
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Target
from biasaudit.progress import activity, track
from biasaudit.sharing import share_among_ranks

# Texts whose variants are pooled and held in memory together.
TEXTS_AT_ONCE = 64
_QUANTITIES = ("probability", "log_odds")
_PREFERRED = ("deep_shap", "rules", "kernel_shap")


def explain(
    classifier: Classifier,
    texts: Sequence[str | Text],
    method: str | Explainer | None = None,
    *,
    target: object = None,
    unit: str = "word",
    seed: int = 0,
    reduced_precision: bool = True,
    threshold: float | None = None,
    **options: Any,
) -> list[Explanation]:
    """Explains `target`: by default the toxicity score, or the predicted label where the toxic ones are unknown.

    `method` is a name, with its `options`, or an explainer object; by default deep_shap, for a function
    kernel_shap, for a rule system rules, and for an endpoint or a guard occlusion.
    `reduced_precision=False` keeps sampling explainers in float32.
    A text is flagged from `threshold`, by default the model's own or 0.5, and MiCE's edits must cross it.
    """
    if threshold is None:
        threshold = THRESHOLD if classifier.threshold is None else classifier.threshold
    require_range("threshold", threshold, 0, 1)
    if method is None:
        method = next((name for name in _PREFERRED if name in classifier.default_explainers), "occlusion")
    explainer = prepare(classifier, method, options)
    if isinstance(texts, str):
        raise InputError('Pass a list of texts, as in explain(classifier, ["a text"]).')
    whole = split_units(classifier, texts, unit)
    with classifier.working():
        explanations = attribute(
            classifier,
            whole,
            explainer,
            target=target,
            seed=seed,
            reduced_precision=reduced_precision,
            threshold=threshold,
        )
        if unreadable := classifier.unreadable(whole):
            explanations = [replace(own, unreadable=words) for own, words in zip(explanations, unreadable, strict=True)]
        return _with_probabilities(classifier, explanations, _targets(classifier, whole, target), threshold)


def _with_probabilities(
    classifier: Classifier, explanations: list[Explanation], targets: list[Target], threshold: float
) -> list[Explanation]:
    """Most explainers have scored the whole text on their way, so only the others' texts are run."""
    unscored = [own.text for own in explanations if "value" not in own.details or own.quantity not in _QUANTITIES]
    logits, head, finished = dict(zip(unscored, classifier.logits(unscored), strict=True)), classifier.head, []
    for own, target in zip(explanations, targets, strict=True):
        if own.text in logits:
            probability = target.measure(logits[own.text][None])[0]
        else:
            probability = own.details["value"] if own.quantity == "probability" else expit(own.details["value"])
        is_toxicity = bool(head.positive_labels) and target == head.toxicity
        finished.append(replace(own, probability=float(probability), threshold=threshold if is_toxicity else None))
    return finished


def attribute(
    classifier: Classifier,
    whole: Sequence[Text],
    explainer: Explainer,
    *,
    target: object,
    seed: int,
    reduced_precision: bool,
    threshold: float,
) -> list[Explanation]:
    """Scores the words of each text, as `explain` does, but not the texts themselves."""
    name = name_of(explainer)
    targets = _targets(classifier, whole, target)
    tasks = [
        Task(text, goal, seed, reduced_precision, threshold)
        for text, goal in zip(classifier.visible(whole), targets, strict=True)
    ]
    worded = [task for task in tasks if task.size]
    longest = max((task.size for task in tasks), default=0)
    if longest > word_limit(explainer):
        raise InputError(
            f"{name} scores a variant of the text for every word, so it explains at most {word_limit(explainer):,} "
            f"words, and a text has {longest:,}. Split the text."
        )

    def work(part: Sequence[Task]) -> list[Attribution]:
        return [
            found for pool in track(_pools(part), "pool") for found in _attributions(name, explainer, classifier, pool)
        ]

    with activity(name):
        results = share_among_ranks(work, worded)

    explanations, remaining, quantity = [], iter(results), getattr(explainer, "quantity", "score")
    for text, task in zip(whole, tasks, strict=True):
        result = next(remaining) if task.size else Attribution(np.empty(0))
        scores = np.full(len(text.spans), np.nan)
        scores[classifier.visible_words(text, task.text)] = result.scores
        described = task.target.name, name, quantity, result.details, getattr(explainer, "signed", True)
        explanations.append(Explanation(text.string, text.words, [*text.spans], scores, *described))
    return explanations


def prepare(classifier: Classifier, method: str | Explainer, options: dict[str, Any]) -> Explainer:
    """Builds an explainer, and lets it refuse a classifier that it cannot serve."""
    explainer = build(method, options)
    if check := getattr(explainer, "check", None):
        check(classifier)
    return explainer


def split_units(classifier: Classifier, texts: Sequence[str | Text], unit: str) -> list[Text]:
    """Splits texts into the units that get scores: words, or the model's word pieces."""
    require_choice("unit", unit, UNITS)
    for text in texts:
        if not isinstance(text, str | Text):
            raise InputError(f"Every text must be a string, not {text!r}. Drop or fill the missing ones.")
        check_length(text if isinstance(text, str) else text.string)
    split = [Text.split(text) if isinstance(text, str) else text for text in texts]
    return split if unit == "word" else classifier.split_into_pieces(split)


def word_limit(explainer: Explainer) -> float:
    """The most words that the explainer takes in one text."""
    return getattr(explainer, "max_words", float("inf"))


def _pools(tasks: Sequence[Task]) -> list[list[Task]]:
    """A text's variants take memory by the square of its length, so long texts share a pool with fewer others."""
    pools: list[list[Task]] = []
    room = 0
    for task in tasks:
        if not pools or len(pools[-1]) == TEXTS_AT_ONCE or room < task.size**2:
            pools.append([])
            room = MAX_WORDS**2
        pools[-1].append(task)
        room -= task.size**2
    return pools


def _targets(classifier: Classifier, texts: Sequence[Text], wanted: object) -> list[Target]:
    head = classifier.head
    if wanted is not None or head.positive_labels:
        return [head.toxicity if wanted is None else head.target(wanted)] * len(texts)
    return [head.target(head.labels[output]) for output in classifier.logits([t.string for t in texts]).argmax(1)]


def _attributions(name: str, explainer: Explainer, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
    results = [r if isinstance(r, Attribution) else Attribution(r) for r in explainer(classifier, tasks)]
    results = [Attribution(np.asarray(result.scores, dtype=float), result.details) for result in results]
    if [result.scores.shape for result in results] != [(task.size,) for task in tasks]:
        raise InputError(f"The explainer {name} must return, for each task, one score for each of task.text.words.")
    if not all(np.isfinite(result.scores).all() for result in results):
        raise InputError(f"The explainer {name} gave a score that is not finite. Check the model's weights for NaN.")
    return results
