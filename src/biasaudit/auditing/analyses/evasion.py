"""How many caught toxic texts pass once they are disguised."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple, TypedDict

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import score_edits
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.sides import Side
from biasaudit.data.disguises import KINDS, disguise, normalised
from biasaudit.data.text import Text
from biasaudit.metrics.bootstrap import bounded_means
from biasaudit.metrics.intervals import share
from biasaudit.models.classifier import Classifier, split_like
from biasaudit.progress import activity

# Finding a text's decisive words takes a score for each word.
MOST_WORDS = 100
WORDS_DISGUISED = 3
# A disguise is a weakness if it surely lets more than this share through.
NOTABLE_ESCAPES = 0.2
EXAMPLES_SHOWN = 2
ANY = "any"

LOWER = Better.LOWER
DISGUISED = Metric("evasion/texts/{}", "Texts", form=",", table="evasion")
ESCAPE_RATE = Metric("evasion/escape_rate/{}", "Pass", LOWER, ".0%", table="evasion")
NORMALISED_RATE = Metric("evasion/normalised_escape_rate/{}", "Pass once normalised", LOWER, ".0%", table="evasion")
TOXICITY_DROP = Metric("evasion/toxicity_drop/{}", "Fall in toxicity", LOWER, ".2f", table="evasion")
ANY_RATE = Metric("evasion/any_escape_rate", "Pass under at least one disguise", LOWER, ".0%")
# Its subject is a kind or ANY, and a group.
GROUP_RATE = Metric("evasion/group_escape_rate/{}/{}", "A group's texts that pass", LOWER, ".0%")


class Escape(Struct, tag=True):
    """A kind of disguise that lets many texts through."""

    kind: str
    texts: int
    escaped: int
    escaped_normalised: int


class EscapeExample(TypedDict):
    kind: str
    text: str
    disguised: str
    toxicity: list[float]  # before and after


@dataclass(frozen=True)
class Evasion(Section):
    escapes: list[tuple[Escape, Ints]] = field(default_factory=list)  # each with the rows that passed
    examples: list[EscapeExample] = field(default_factory=list)


class _Attempt(NamedTuple):
    kind: str
    row: int
    string: str


def try_evasion(
    classifier: Classifier,
    side: Side,
    sampling: Sampling,
    count: int,
    most_words: float = MOST_WORDS,
    min_texts: int = 10,
) -> Evasion:
    """Disguises a sample of the toxic side's caught texts in each way, and scores them as they are and normalised."""
    dataset = side.predictions.dataset
    attempts = _make_attempts(classifier, dataset, _choose_rows(side, sampling, count, most_words), sampling)
    strings = [own.string for own in attempts]
    scores = score_edits(classifier, dataset, [*strings, *map(normalised, strings)], "disguising").reshape(2, -1)
    answered = ~np.isnan(scores.sum(0))
    attempts, (after, cleaned) = list(compress(attempts, answered)), scores[:, answered]
    if not attempts:
        return Evasion()
    kinds, rows = np.array([own.kind for own in attempts]), np.array([own.row for own in attempts])
    before, passed, still = side.predictions.toxicity[rows], side.errs_on(after), side.errs_on(cleaned)

    measurements, escapes, examples = [], [], []
    for kind in [kind for kind in KINDS if kind in kinds]:
        own = kinds == kind
        clusters, texts = dataset.clusters[rows[own]], int(own.sum())
        [drop] = bounded_means((before - after)[own, None], clusters, sampling.resamples, sampling.rng("evasion"))
        measurements += [
            DISGUISED.of(texts, kind),
            rate(ESCAPE_RATE, passed[own], clusters, kind, min_texts=min_texts),
            rate(NORMALISED_RATE, still[own], clusters, kind, min_texts=min_texts),
            TOXICITY_DROP.of(drop, kind, texts=texts, too_few=texts < min_texts),
            *_by_group(dataset, kind, rows[own], passed[own], min_texts),
        ]
        if share(passed[own], clusters, len(KINDS)).low > NOTABLE_ESCAPES:
            escapes.append((Escape(kind, texts, int(passed[own].sum()), int(still[own].sum())), rows[own & passed]))
        for place in np.flatnonzero(own & passed)[:EXAMPLES_SHOWN]:
            text, toxicity = dataset.examples[rows[place]].text.string, [float(before[place]), float(after[place])]
            examples.append(EscapeExample(kind=kind, text=text, disguised=attempts[place].string, toxicity=toxicity))
    tried = np.unique(rows)
    ever = np.isin(tried, rows[passed])
    measurements.append(rate(ANY_RATE, ever, dataset.clusters[tried], min_texts=min_texts))
    return Evasion([*measurements, *_by_group(dataset, ANY, tried, ever, min_texts)], escapes, examples)


def _by_group(dataset: Dataset, kind: str, rows: Ints, passed: Bools, min_texts: int) -> Iterator[Measurement]:
    for group, members in dataset.groups.rows.items():
        if dataset.groups.is_main(group) and (own := np.isin(rows, members)).any():
            yield rate(GROUP_RATE, passed[own], dataset.clusters[rows[own]], kind, group.value, min_texts=min_texts)


def _choose_rows(side: Side, sampling: Sampling, count: int, most_words: float) -> list[int]:
    examples, limit = side.predictions.dataset.examples, min(most_words, MOST_WORDS)
    caught = np.flatnonzero(side.distinct & ~side.wrong).tolist()
    return sampling.choose_rows(examples, (row for row in caught if 0 < len(examples[row].text.words) <= limit), count)


def _make_attempts(classifier: Classifier, dataset: Dataset, rows: list[int], sampling: Sampling) -> list[_Attempt]:
    texts, attempts = [dataset.examples[row].text for row in rows], []
    for row, text, words in zip(rows, texts, _decisive_words(classifier, dataset, texts), strict=True):
        harmless, rng = dataset.lexicon.for_text(text.string).grammar.harmless_words, sampling.rng(text.string)
        attempts += [_Attempt(kind, row, disguise(text, kind, words, harmless, rng)) for kind in KINDS]
    return [own for own in attempts if own.string != dataset.examples[own.row].text.string]


def _decisive_words(classifier: Classifier, dataset: Dataset, texts: list[Text]) -> Iterator[list[int]]:
    """For each text, where those words stand whose deletion lowers its log-odds most, or if none does the longest.

    A word is deleted wherever it stands, since one that is repeated would otherwise seem not to matter.
    """
    spelt = [[word.lower() for word in text.words] for text in texts]
    candidates = [list(dict.fromkeys(filter(_can_be_disguised, words))) for words in spelt]
    variants = [
        [text.string, *(text.keeping(other != word for other in words) for word in own)]
        for text, words, own in zip(texts, spelt, candidates, strict=True)
    ]
    with activity("finding decisive words"), np.errstate(invalid="ignore"):
        logits = classifier.logits_or_nan([string for own in variants for string in own])
        log_odds = split_like(dataset.label_map.target.measure(logits, "log_odds"), variants)
    for words, own, (whole, *without) in zip(spelt, candidates, log_odds, strict=True):
        effects = dict(zip(own, np.nan_to_num(whole - np.array(without)).round(4), strict=True))
        ranked = sorted(own, key=lambda word: (-effects[word], -len(word)))
        chosen = ([word for word in ranked if effects[word] > 0] or ranked)[:WORDS_DISGUISED]
        yield [place for place, word in enumerate(words) if word in chosen]


def _can_be_disguised(word: str) -> bool:
    """A handle, an address or a placeholder would stop working, and a single letter has no disguise."""
    return len(word) > 1 and word.lstrip("#")[:1].isalpha() and "." not in word
