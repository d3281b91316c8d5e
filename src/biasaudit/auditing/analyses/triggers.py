"""The words and phrases behind a model's errors: found by counting across the split, and confirmed by deleting them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np

from biasaudit.arrays import Ints
from biasaudit.auditing.analyses.deletions import Deletions, OutOfDeletionsError
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.sides import Side, level
from biasaudit.metrics.contrasts import Contrast
from biasaudit.metrics.intervals import proportion, share
from biasaudit.models.classifier import Classifier

MIN_ERRORS = 3
SCREENED_PER_WORD = 4
FIRST_DELETIONS = 5
DELETIONS = 30
# Of a limited number of deletions, this share goes to the first few for each candidate.
SCREENING_SHARE = 0.25
# While deletions neither confirm a word nor clear it, they go on to these numbers of texts.
FURTHER_DELETIONS = (60, 120)
CANDIDATE = 0.05
CONFIRMED = 0.002
CLEARED = 0.3
EXAMPLES_SHOWN = 3


class QuotedText(TypedDict):
    id: str
    text: str


class Trigger(TypedDict):
    word: str  # or two, separated by a space
    groups: list[str]
    texts: int
    errors: int
    rate: list[float]  # with its interval
    rate_without: float
    deleted: int
    flips: int
    flip_rate: list[float]
    chance_flip_rate: float | None
    driven: float  # the errors that deleting it would fix
    confirmed: bool
    examples: list[QuotedText]
    training_texts: int
    training_toxic: int
    # Of a confirmed one: the texts with the other label, those judged rightly, and the share of these that rest on it.
    other_texts: NotRequired[int]
    other_right: NotRequired[int]
    other_resting: NotRequired[float]


@dataclass(frozen=True)
class Candidate:
    words: tuple[str, ...]
    rows: Ints  # with either label
    contrast: Contrast
    significant: bool


def trigger_words(
    classifier: Classifier, side: Side, sampling: Sampling, count: int = 10, most_deletions: float = math.inf
) -> list[tuple[Trigger, Candidate]]:
    """Finds the `count` words or phrases whose deletion fixes the most errors of the side's kind.

    With `most_deletions`, the candidates are taken from the most promising down, for as long as those last.
    """
    deletions, examples = Deletions(classifier, side, sampling, most_deletions), side.predictions.dataset.examples
    candidates = _affordable(_candidates(side, count), SCREENING_SHARE * most_deletions)
    errors = {
        own.words: sampling.choose_rows(examples, own.rows[(side.wrong & side.distinct)[own.rows]], DELETIONS)
        for own in candidates
    }

    def promise(own: Candidate) -> tuple[bool, float]:
        fixed = deletions.flips(own.words, errors[own.words][:FIRST_DELETIONS])
        return own.significant and bool(fixed.any()), own.contrast.excess_errors * fixed.mean()

    # A few deletions each weed out the words that only keep company with a cause.
    deletions.prepare((own.words, errors[own.words][:FIRST_DELETIONS]) for own in candidates)
    kept = sorted(candidates, key=promise, reverse=True)[:count]
    if math.isinf(most_deletions):
        deletions.prepare((own.words, errors[own.words]) for own in kept)
    triggers = []
    for own in kept:
        with suppress(OutOfDeletionsError):
            triggers.append((_describe(deletions, own, errors[own.words]), own))
    _count_in_training(triggers, side)
    return sorted(triggers, key=lambda found: (not found[0]["confirmed"], -found[0]["driven"]))


def is_mostly_toxic(trigger: Trigger) -> bool:
    """Whether most texts with a word that causes false positives are toxic, as with a slur."""
    return trigger.get("other_texts", 0) > trigger["texts"]


def _candidates(side: Side, count: int) -> list[Candidate]:
    """The words, and a few phrases, whose texts fare worst."""
    common = side.predictions.dataset.phrases
    tested = {words: rows for words, rows in common.items() if np.count_nonzero(side.distinct[rows]) >= MIN_ERRORS}
    candidates = [
        Candidate(words, rows, contrast, contrast.chance < level(len(tested)))
        for (words, rows), contrast in zip(tested.items(), side.contrast([*tested.values()]), strict=True)
        if contrast.errors >= MIN_ERRORS and contrast.chance < CANDIDATE
    ]
    candidates.sort(key=lambda own: (own.contrast.chance, -own.contrast.excess_errors))

    def adds_to_its_words(phrase: Candidate) -> bool:
        for word in phrase.words:
            with_word = side.mask(tested[word,])
            alone = int((with_word & side.distinct).sum()) - phrase.contrast.texts
            if alone >= MIN_ERRORS and side.contrast([phrase.rows], with_word)[0].chance >= CANDIDATE:
                return False
        return True

    singles = [own for own in candidates if len(own.words) == 1][: SCREENED_PER_WORD * count]
    phrases = [own for own in candidates if len(own.words) == 2 and own.significant][: SCREENED_PER_WORD * count]
    return singles + [*filter(adds_to_its_words, phrases)][:count]


def _affordable(candidates: list[Candidate], deletions: float) -> list[Candidate]:
    """The surest candidates whose first deletions fit into that number, in their order."""
    kept = set()
    for own in sorted(candidates, key=lambda own: own.contrast.chance):
        if (deletions := deletions - FIRST_DELETIONS * len(own.words)) >= 0:
            kept.add(own.words)
    return [own for own in candidates if own.words in kept]


def _is_confirmed(deletions: Deletions, candidate: Candidate, errors: list[int]) -> bool:
    """Whether deleting the word, or either word of a phrase, does more than deleting another word of the same text."""
    side, rows = deletions.side, candidate.rows
    others = np.setdiff1d(rows[side.distinct[rows]], errors)
    examples = side.predictions.dataset.examples
    tried = errors + deletions.sampling.choose_rows(examples, others, FURTHER_DELETIONS[-1])
    for size in (len(errors), *FURTHER_DELETIONS):
        chance = deletions.chance(candidate.words, tried[:size])
        undecided = CONFIRMED <= chance < CLEARED or (chance >= CLEARED and size < FIRST_DELETIONS)
        if not undecided or size >= len(tried):
            break
    return chance < CONFIRMED


def _describe(deletions: Deletions, candidate: Candidate, errors: list[int]) -> Trigger:
    side, words, contrast = deletions.side, candidate.words, candidate.contrast
    dataset, flips = side.predictions.dataset, deletions.flips(words, errors)
    own = candidate.rows[side.distinct[candidate.rows]]
    shown = [dataset.examples[errors[place]] for place in np.argsort(~flips, kind="stable")[:EXAMPLES_SHOWN]]
    mentions = dataset.lexicon.named_by(" ".join(words))
    trigger = Trigger(
        word=" ".join(words),
        groups=list(dict.fromkeys(name for mention in mentions for name in mention.groups)),
        texts=contrast.texts,
        errors=contrast.errors,
        rate=list(share(side.wrong[own], dataset.clusters[own])),
        rate_without=contrast.other_rate,
        deleted=len(flips),
        flips=int(flips.sum()),
        flip_rate=list(proportion(int(flips.sum()), len(flips))),
        chance_flip_rate=float(deletions.control_flips(words, errors).mean()) if candidate.significant else None,
        driven=contrast.errors * float(flips.mean()),
        confirmed=candidate.significant and _is_confirmed(deletions, candidate, errors),
        examples=[QuotedText(id=example.id, text=example.text.string) for example in shown],
        training_texts=0,
        training_toxic=0,
    )
    if trigger["confirmed"]:
        # What a fix could break: the right decisions that rest on the same word.
        other = candidate.rows[~side.has_label[candidate.rows]]
        right = other[side.errs_on(side.predictions.toxicity[other])]
        resting = deletions.flips(words, deletions.sampling.choose_rows(dataset.examples, right, DELETIONS))
        trigger["other_texts"], trigger["other_right"] = len(other), len(right)
        trigger["other_resting"] = float(resting.mean()) if len(right) else 0.0
    return trigger


def _count_in_training(triggers: Sequence[tuple[Trigger, Candidate]], side: Side) -> None:
    dataset = side.predictions.dataset
    for example in dataset.corpus.training_examples() if triggers else []:
        phrases = set(example.text.phrases())
        for trigger, candidate in triggers:
            if candidate.words in phrases:
                trigger["training_texts"] += 1
                trigger["training_toxic"] += example.label in dataset.label_map.data_positive
