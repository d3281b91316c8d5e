"""Sorting an audit's signals into bundles, each of which makes one finding."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace

from biasaudit.auditing.analyses.disparities import Gap
from biasaudit.auditing.analyses.triggers import is_mostly_toxic
from biasaudit.auditing.causes import Cause, Signal


def bundle(signals: Iterable[Signal]) -> list[list[Signal]]:
    """Keeps the causes that some signal proves. Those with one remedy share a bundle, unless they harm a group."""
    by_cause = defaultdict(list)
    for signal in signals:
        by_cause[signal.cause].append(signal)
    proven = {cause: _evidence(own) for cause, own in by_cause.items() if any(one.significant for one in own)}

    bundles = defaultdict[Hashable, list[Signal]](list)
    for cause, evidence in proven.items():
        leading = leading_signal(evidence)
        if cause.kind == "word":
            bundles[_bundle_of_word(evidence, proven)] += evidence
        elif cause.kind == "functions":
            for signal in evidence:
                bundles["functions", cause.error, signal.dataset].append(signal)
        elif cause.kind == "group" and not leading.in_split:
            bundles["groups", cause.error, leading.dataset] += [own for own in evidence if own.significant]
        else:
            bundles[cause] += evidence
    return list(bundles.values())


def leading_signal(signals: Sequence[Signal]) -> Signal:
    """The first significant one, from the split if it has any."""
    return min(signals, key=lambda signal: (not signal.significant, not signal.in_split))


def _evidence(signals: list[Signal]) -> list[Signal]:
    """One proven cause's signals. Its gap in the split now counts, even if that is only suggestive."""
    kept: dict[Hashable, Signal] = {}
    for signal in sorted(signals, key=lambda own: not own.significant):
        counts = signal.in_split and signal.cause.kind == "group" and isinstance(signal.result, Gap)
        kept.setdefault(_topic(signal), replace(signal, significant=True) if counts else signal)
    return list(kept.values())


def _topic(signal: Signal) -> Hashable:
    """Signals with one topic repeat each other, as when the data and the lexicon both have a group."""
    if signal.trigger:
        return signal.trigger["word"]
    people = signal.side.predictions.dataset.groups.people
    groups = signal.result.groups if isinstance(signal.result, Gap) else ()
    return signal.dataset, type(signal.result), frozenset(people[name] for name in groups)


def _bundle_of_word(evidence: list[Signal], proven: Collection[Cause]) -> Hashable:
    cause, trigger = evidence[0].cause, evidence[0].trigger
    assert trigger
    # A phrase such as "black people" belongs with its group, if that is a cause too.
    for group in trigger["groups"]:
        if (of_group := Cause("group", cause.error, (group,))) in proven:
            return of_group
    harms_a_group = len(evidence) > 1
    return cause if harms_a_group else ("words", cause.error, cause.error == "fp" and is_mostly_toxic(trigger))
