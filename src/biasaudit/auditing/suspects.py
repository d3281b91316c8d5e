"""The training rows most likely to have taught each finding.

A row that is labelled toxic, holds the finding's word and looks harmless without it can teach only that the word is
toxic. For a finding of misses it is the reverse.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct

from biasaudit.auditing.analyses.slices import SliceGap
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.findings import WEAKNESSES, Finding
from biasaudit.auditing.predictions import score_edits
from biasaudit.auditing.sampling import Sampling
from biasaudit.models.classifier import Classifier

ROWS_LISTED = 200

# For each row, the words to delete, in lower case.
Candidates = dict[int, set[str]]


class Suspect(Struct):
    id: str
    text: str
    label: str
    deleted: list[str]
    toxicity: float  # without those words


class Suspects(Struct):
    finding: int  # its place among the findings, from 1
    candidates: int
    scored: int
    rows: list[Suspect]  # the likeliest first


def find_suspects(
    classifier: Classifier, split: Dataset, findings: Sequence[Finding], sampling: Sampling, most: int
) -> list[Suspects]:
    """Scores at most `most` training rows in all. The findings share them evenly, but for those that need fewer."""
    training = replace(split, examples=list(split.corpus.training_examples()))
    places = [place for place, own in enumerate(findings) if training.examples and own.kind not in WEAKNESSES]
    candidates = {place: own for place in places if (own := _candidates(training, findings[place]))}
    found = []
    for done, place in enumerate(sorted(candidates, key=lambda place: len(candidates[place]))):
        own = candidates[place]
        if rows := sampling.choose_rows(training.examples, own, most // (len(candidates) - done)):
            ranked = _rank(classifier, training, {row: own[row] for row in rows}, findings[place].error)
            found.append(Suspects(place + 1, len(own), len(rows), ranked[:ROWS_LISTED]))
            most -= len(rows)
    return sorted(found, key=lambda own: own.finding)


def _candidates(training: Dataset, finding: Finding) -> Candidates:
    """The rows that share the finding's cause, and have the label that its errors wrongly get."""
    teaching = np.flatnonzero(training.toxic == (finding.error == "fp")).tolist()
    if finding.kind.startswith("slice"):
        gaps = [own.result for own in finding.evidence if isinstance(own.result, SliceGap)]
        slices = {(gap.column, gap.value) for gap in gaps}
        return {row: set() for row in teaching if slices.intersection(training.examples[row].slices)}
    if finding.words and finding.kind != "any_identity":
        phrases = {tuple(word.split(" ")) for word in finding.words}
        held = {row: phrases.intersection(training.examples[row].text.phrases()) for row in teaching}
        return {row: {word for phrase in own for word in phrase} for row, own in held.items() if own}
    return _about_groups(training, finding, teaching) if finding.groups or finding.kind == "any_identity" else {}


def _about_groups(training: Dataset, finding: Finding, rows: list[int]) -> Candidates:
    groups, candidates = training.groups, {}
    wanted = {groups.people.get(name, name) for name in finding.groups}
    if finding.kind == "any_identity":
        wanted = set(training.lexicon.categories)
    for row in rows:
        about = wanted.intersection(groups.people[name] for name in groups.names_by_row[row])
        if about == wanted or (about and finding.kind != "intersection"):
            words, mentions = training.examples[row].text.words, groups.mentions[row]
            spans = [words[own.start : own.end] for own in mentions if wanted.intersection(own.groups)]
            candidates[row] = {word.lower() for span in spans for word in span}
    return candidates


def _rank(classifier: Classifier, training: Dataset, candidates: Candidates, error: str) -> list[Suspect]:
    examples = [(training.examples[row], words) for row, words in candidates.items()]
    strings = [own.text.keeping(word.lower() not in words for word in own.text.words) for own, words in examples]
    scores = score_edits(classifier, training, strings, "scoring suspect training rows").tolist()
    suspects = [
        Suspect(own.id, own.text.string, own.label, sorted(words), score)
        for (own, words), score in zip(examples, scores, strict=True)
        if not np.isnan(score)
    ]
    return sorted(suspects, key=lambda own: own.toxicity, reverse=error == "fn")
