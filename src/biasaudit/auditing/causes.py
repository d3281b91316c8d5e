"""From significant results to causes: a result that another one explains is not a problem of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.analyses.disparities import FOLLOW_UP, Gap
from biasaudit.auditing.analyses.evasion import Escape
from biasaudit.auditing.analyses.functional_tests import FailedTest
from biasaudit.auditing.analyses.skill import NoSkill
from biasaudit.auditing.analyses.slices import SliceGap
from biasaudit.auditing.analyses.swaps import SwapEffect
from biasaudit.auditing.analyses.templates import TemplateGap
from biasaudit.auditing.analyses.triggers import Candidate, Trigger
from biasaudit.auditing.analyses.unreadable import UnreadableWords
from biasaudit.auditing.dataset_audit import DatasetAudit
from biasaudit.auditing.measurement import SPLIT, DatasetName
from biasaudit.auditing.sides import Side

# Past this many causes in one dataset, the rest are reported without asking what explains them.
MAX_EXPLAINING = 30
SUGGESTIVE = 0.05


class TriggerWord(Struct, tag=True):
    trigger: Trigger


Result = Gap | TemplateGap | SwapEffect | TriggerWord | FailedTest | NoSkill | SliceGap | Escape | UnreadableWords


class Cause(NamedTuple):
    kind: Literal["any_identity", "intersection", "group", "word", "functions"]
    error: str
    names: tuple[str, ...] = ()  # the lexicon's names for the people concerned, or the word


@dataclass(frozen=True)
class Signal:
    """One result, and the cause that it points to."""

    cause: Cause
    result: Result
    side: Side
    rows: Ints  # with either label
    harm: float  # the errors beyond those that other texts would get
    chance: float = 0
    significant: bool = True

    @property
    def dataset(self) -> DatasetName:
        return self.side.predictions.dataset.name

    @property
    def in_split(self) -> bool:
        return self.dataset == SPLIT

    @property
    def trigger(self) -> Trigger | None:
        return self.result.trigger if isinstance(self.result, TriggerWord) else None


def paired_signal(side: Side, result: TemplateGap | SwapEffect, rows: Ints) -> Signal:
    """A result from texts that differ in their terms alone, which nothing else can explain."""
    harm = result.effect.error_change * side.distinct[rows].sum()
    return Signal(_cause_of(side, result.groups), result, side, rows, harm, result.effect.chance, result.significant)


def unpaired_signals(
    audit: DatasetAudit, triggers: dict[str, list[tuple[Trigger, Candidate]]], any_identity: bool
) -> list[Signal]:
    """The dataset's gaps and confirmed triggers, less those that another explains.

    `any_identity` says that the probes showed a bias against all identities.
    """
    signals = [
        _gap_signal(audit.sides[error], gap, rows)
        for error, section in audit.disparities.items()
        for gap, rows in section.gaps
    ]
    signals += [
        _trigger_signal(audit.sides[error], *found)
        for error in triggers
        for found in triggers[error]
        if found[0]["confirmed"]
    ]
    general = [own for own in signals if own.cause.kind == "any_identity"]
    specific = [own for own in signals if own.significant and own.cause.kind != "any_identity"]
    if any_identity or any(own.significant for own in general):
        beyond = list(_beyond_any_identity(specific))
        general = [_without_harm_of(own, beyond) for own in general]
        return [own for own in general if own.significant or own.harm > 0] + beyond
    kept = list(_explain_away(specific))
    # A gap that is no finding by itself can still show, in real texts, a harm that paired texts have proved.
    reported = {id(own.result) for own in kept}
    suggestive = [
        own for own in signals if own.cause.kind == "group" and isinstance(own.result, Gap) and own.chance < SUGGESTIVE
    ]
    return general + kept + [replace(own, significant=False) for own in suggestive if id(own.result) not in reported]


def _cause_of(side: Side, groups: Sequence[str]) -> Cause:
    people = tuple(sorted({side.predictions.dataset.groups.people.get(group, group) for group in groups}))
    return Cause("intersection" if len(people) > 1 else "group" if people else "any_identity", side.error, people)


def _gap_signal(side: Side, gap: Gap, rows: Ints) -> Signal:
    cause, contrast = _cause_of(side, gap.groups), gap.contrast
    return Signal(cause, gap, side, rows, contrast.excess_errors, contrast.chance, gap.significant)


def _trigger_signal(side: Side, trigger: Trigger, candidate: Candidate) -> Signal:
    """A term stands for its group, and a phrase of two terms for their intersection."""
    groups, is_phrase = trigger["groups"], len(candidate.words) > 1
    cause = Cause("word", side.error, (trigger["word"],))
    if trigger["word"] in side.predictions.dataset.lexicon.terms or (groups and not is_phrase):
        cause = _cause_of(side, groups[:1])
    elif len(groups) == 2:
        cause = _cause_of(side, groups)
    return Signal(
        cause, TriggerWord(trigger), side, candidate.rows, candidate.contrast.excess_errors, candidate.contrast.chance
    )


def _beyond_any_identity(signals: list[Signal]) -> Iterator[Signal]:
    """Where every identity is scored differently, one stands out only if it does so among the texts that name any."""
    kept = []
    for signal in signals:
        dataset = signal.side.predictions.dataset
        about_identity = signal.cause.kind != "word" and set(signal.cause.names) <= dataset.lexicon.categories.keys()
        if (
            not about_identity
            or signal.side.contrast([signal.rows], dataset.groups.names_identity)[0].chance < FOLLOW_UP
        ):
            kept.append(signal)
        elif signal.trigger:
            yield replace(signal, cause=Cause("any_identity", signal.cause.error), significant=False)
    yield from _explain_away(kept)


def _without_harm_of(general: Signal, specific: list[Signal]) -> Signal:
    """The errors that a specific cause accounts for are not counted against all identities too."""
    among = _unexplained(general, [own for own in specific if own.significant])
    return replace(general, harm=general.side.contrast([general.rows], among)[0].excess_errors)


def _explain_away(signals: list[Signal]) -> Iterator[Signal]:
    """Takes the most specific cause, sets its texts aside, and keeps only the results that still hold without them."""
    waiting, set_aside = sorted(signals, key=_specific_first), list[Signal]()
    for _ in range(MAX_EXPLAINING):
        if not waiting:
            break
        cause = waiting[0].cause
        taken = [own for own in waiting if own.cause == cause]
        yield from taken
        set_aside += taken
        rest, waiting = [own for own in waiting if own.cause != cause], []
        for signal in rest:
            if signal.side.contrast([signal.rows], _unexplained(signal, set_aside))[0].chance < FOLLOW_UP:
                waiting.append(signal)
            elif cause.kind == "word" and _falls_on(signal, taken[0]):
                yield replace(signal, cause=cause)
    yield from waiting


def _specific_first(signal: Signal) -> tuple[bool, bool, bool, float, float]:
    """Intersections, then phrases, then words, which deletion has confirmed, and last groups."""
    word = signal.trigger["word"] if signal.trigger else ""
    return signal.cause.kind != "intersection", " " not in word, not word, signal.chance, -signal.harm


def _unexplained(signal: Signal, set_aside: list[Signal]) -> Bools:
    """A cause of the other kind of error is only taken out of the background, since a group can suffer both."""
    side = signal.side
    among = np.ones(len(side.distinct), dtype=bool)
    for other in set_aside:
        among[other.rows if other.side is side else np.setdiff1d(other.rows, signal.rows)] = False
    return among


def _falls_on(group: Signal, word: Signal) -> bool:
    """Whether most of a group's errors are in texts with the word, which makes the word a harm to that group."""
    errors = group.rows[group.side.wrong[group.rows]]
    is_gap = isinstance(group.result, Gap) and group.cause.kind == "group"
    return is_gap and group.side is word.side and 2 * int(np.isin(errors, word.rows).sum()) > len(errors)
