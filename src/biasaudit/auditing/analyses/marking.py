"""From an explainer's scores to the rationale that it would mark in each text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.corpus import Example
from biasaudit.data.text import Span, Text
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.explanation import Explanation
from biasaudit.metrics.cutoffs import above, best_cutoff, cutoffs_by_halves, merits
from biasaudit.metrics.faithfulness import top_words, variant_masks
from biasaudit.metrics.plausibility import spans_of
from biasaudit.models.head import Target

# HateXplain's paper marks this many word pieces, each as a span of its own.
PAPER_TOKENS = 5


@dataclass(frozen=True)
class Case:
    """A text on which explainers are judged."""

    example: Example
    text: Text  # split into the units that are scored
    visible: Text
    seen: slice  # where the visible words stand in the text
    target: Target
    decided: bool  # whether the model's decision was for the target

    @cached_property
    def votes(self) -> Floats:
        """The share of annotators who marked each unit."""
        masks = self.example.rationales or [[False] * len(self.example.text.spans)]
        return np.asarray(np.mean(masks, 0)[self.example.text.owners(self.text)])

    @property
    def gold(self) -> Bools:
        return self.votes > 0


@dataclass(frozen=True)
class Scored:
    """One explainer's scores for each case; NaN past the model's limit."""

    scores: list[Floats]
    signed: bool
    own_choice: list[list[int]] | None = None  # where the explainer marks words itself

    @classmethod
    def of(cls, explainer: Explainer, explanations: Sequence[Explanation]) -> Self:
        choices = [explanation.details.get("rationale", []) for explanation in explanations]
        chooses = any("rationale" in explanation.details for explanation in explanations)
        return cls([e.scores for e in explanations], getattr(explainer, "signed", True), choices if chooses else None)

    @classmethod
    def whole(cls, cases: Sequence[Case]) -> Self:
        """The baseline that marks every word."""
        sizes = [len(case.text.spans) for case in cases]
        return cls([np.ones(size) for size in sizes], False, [list(range(size)) for size in sizes])


@dataclass(frozen=True)
class Marking:
    """The words that one explainer marks in one text."""

    scores: Floats  # toward the target; unseen words rank last
    spans: set[Span]
    variants: Bools  # of the visible words, for faithfulness, which follows the decision and not the target

    @classmethod
    def human(cls, case: Case) -> Self:
        return cls(case.votes, spans_of(case.gold), variant_masks(case.votes[case.seen], case.gold[case.seen]))


def mark(
    scored: Scored, cases: Sequence[Case], plausible: list[int], tuning: list[int], paper: bool
) -> tuple[list[Marking], float]:
    """Chooses the words that an explainer marks in each case.

    Also returns the cut-off, or NaN if none was used.
    That is chosen on `tuning`, or else on the other `plausible` cases.
    """
    scores = [np.nan_to_num(own, nan=np.nanmin(np.append(own, 0)) - 1) for own in scored.scores]
    table = merits([scores[place] for place in tuning or plausible], [cases[p].gold for p in tuning or plausible])
    cutoffs = dict.fromkeys(range(len(cases)), best := best_cutoff(table))
    if not tuning:
        cutoffs |= zip(plausible, cutoffs_by_halves(table), strict=True)

    def choose(place: int, values: Floats) -> Bools:
        if scored.own_choice is not None:
            return np.isin(np.arange(len(values)), scored.own_choice[place])
        return top_words(values, PAPER_TOKENS) if paper else above(values, cutoffs[place])

    markings = []
    for place, (case, own) in enumerate(zip(cases, scores, strict=True)):
        chosen, singly = choose(place, own), paper and scored.own_choice is None
        spans = {(word, word + 1) for word in np.flatnonzero(chosen).tolist()} if singly else spans_of(chosen)
        toward_decision = own[case.seen] * (-1 if scored.signed and not case.decided else 1)
        markings.append(Marking(own, spans, variant_masks(toward_decision, choose(place, toward_decision))))
    return markings, np.nan if paper or scored.own_choice is not None else best
