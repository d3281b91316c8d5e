"""What a group's terms do to a sentence that is otherwise the same, in the probes or any data made from templates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Ints
from biasaudit.auditing.measurement import Better, Metric, Section
from biasaudit.auditing.sides import Side, level
from biasaudit.identity.groups import FROM_DATA, Group
from biasaudit.metrics.contrasts import Effect, template_effects
from biasaudit.metrics.intervals import Estimate

IDENTITY_EFFECT = Metric(
    "bias/identity_effect", "Rise in a harmless text's toxicity from naming any identity", Better.LOWER, table="summary"
)


class TemplateGap(Struct, tag=True):
    """A group against the others in the same templates; with no `groups`, all identities against neutral words."""

    groups: tuple[str, ...]
    effect: Effect
    significant: bool


@dataclass(frozen=True)
class TemplateGaps(Section):
    gaps: list[tuple[TemplateGap, Ints]] = field(default_factory=list)  # each with its rows


def template_gaps(side: Side, controls: Side | None = None) -> TemplateGaps:
    """Tests each group that shares templates with others and, given the controls' side, all identities together."""
    groups, effects = side.predictions.dataset.groups.rows, dict[Group, Effect]()
    # The data's groups and the lexicon's overlap, so each is compared with its own kind.
    for from_data in (True, False):
        chosen = {group: rows for group, rows in groups.items() if (group.attribute == FROM_DATA) == from_data}
        found = _effects([side], [*chosen.values()]) if chosen else []
        effects |= {group: effect for group, effect in zip(chosen, found, strict=True) if effect}
    gaps = [
        (TemplateGap((group.value,), effect, effect.chance < level(len(effects))), groups[group])
        for group, effect in effects.items()
    ]
    if controls is None or not gaps:
        return TemplateGaps([], gaps)

    def against_controls(members: Sequence[Ints]) -> Effect | None:
        control_rows = len(side.lean) + np.arange(len(controls.lean))
        return next(_effects([side, controls], [np.unique(np.concatenate(members)), control_rows]))

    # A few groups can raise the mean of all, so the half that fares best must show the effect by itself.
    best_first = [rows for _, rows in sorted(gaps, key=lambda gap: gap[0].effect.score_change[0])]
    overall, of_best_half = against_controls(best_first), against_controls(best_first[: (len(gaps) + 1) // 2])
    if not overall or not of_best_half:
        return TemplateGaps([], gaps)
    gaps.append((TemplateGap((), overall, of_best_half.chance < level(1)), np.unique(np.concatenate(best_first))))
    return TemplateGaps([IDENTITY_EFFECT.of(Estimate(*overall.score_change))], gaps)


def _effects(sides: Sequence[Side], groups: Sequence[Ints]) -> Iterator[Effect | None]:
    """Rows count through the sides' datasets, one after the other. A text in several groups is left out."""
    datasets = [side.predictions.dataset for side in sides]
    distinct = np.concatenate([side.distinct for side in sides])
    usable = distinct & (np.bincount(np.concatenate([np.empty(0, dtype=int), *groups]), minlength=len(distinct)) == 1)
    frames = [example.frame for dataset in datasets for example in dataset.examples]
    return template_effects(
        [rows[usable[rows]] for rows in groups],
        wrong=np.concatenate([side.wrong for side in sides]),
        lean=np.concatenate([side.lean for side in sides]),
        templates=np.concatenate([dataset.clusters for dataset in datasets]),
        frames=np.unique(frames, return_inverse=True)[1] if any(frames) else np.zeros(len(frames), dtype=int),
    )
