"""Who is harmed: errors by identity group, and what changes when only an identity term does."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.analyses.classification import resampler
from biasaudit.auditing.explaining import draw
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.result import AuditResult
from biasaudit.data.corpus import Example
from biasaudit.identity.lexicon import Lexicon
from biasaudit.identity.swaps import swap_identities
from biasaudit.metrics.fairness import AUCS, GroupReplicates, group_replicates, power_mean, summed_gaps
from biasaudit.metrics.intervals import average, estimate, proportion
from biasaudit.models.head import is_flagged
from biasaudit.progress import activity

_DIFFERENCES = {"fpr": "fped", "fnr": "fned"}


@dataclass(frozen=True)
class Memberships:
    """For each text, its groups and its identity terms."""

    groups: list[tuple[str, ...]]
    terms: list[tuple[str, ...]]
    from_data: bool

    @classmethod
    def of(cls, examples: Sequence[Example], lexicon: Lexicon) -> Self:
        """Groups are the data's own if it has any, and otherwise those of the terms."""
        from_data, groups, terms = any(example.groups for example in examples), [], []
        for example in examples:
            mentions = lexicon.mentions(example.text)
            terms.append(tuple({mention.term for mention in mentions}))
            groups.append(example.groups if from_data else tuple(sorted({m.identity.group for m in mentions})))
        return cls(groups, terms, from_data)


def _rows_by_name(names: Iterable[Iterable[str]]) -> dict[str, Ints]:
    rows = defaultdict(list)
    for row, own in enumerate(names):
        for name in own:
            rows[name].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows)}


def measure_groups(result: AuditResult, plan: Plan, members: Memberships, verdicts: Predictions) -> None:
    """A group with too few texts keeps its figures, marked as such, and is left out of the summaries."""
    groups, terms = _rows_by_name(members.groups), _rows_by_name(members.terms if plan.held_out_terms else [])
    rows, least, toxic = [*groups.values(), *terms.values()], plan.settings.min_group_size, verdicts.toxic
    rng = resampler(plan.seed, "groups")
    replicates = group_replicates(toxic, verdicts.flagged, verdicts.toxicity, rows, plan.settings.resamples, rng)
    harmless, hateful = (np.array([side[own].sum() for own in rows], dtype=int) for side in (~toxic, toxic))
    enough = {
        "fpr": harmless >= least,
        "fnr": hateful >= least,
        "subgroup_auc": np.minimum(harmless, hateful) >= least,
        "bpsn_auc": np.minimum(harmless, toxic.sum() - hateful) >= least,
        "bnsp_auc": np.minimum(hateful, (~toxic).sum() - harmless) >= least,
    }
    for place, (name, own) in enumerate(groups.items()):
        result.record(f"bias/harmless/{name}", int(harmless[place]))
        result.record(f"bias/toxic/{name}", int(hateful[place]))
        measures = {
            "fpr": proportion(int(verdicts.outcomes["fp"][own].sum()), int(harmless[place])),
            "fnr": proportion(int(verdicts.outcomes["fn"][own].sum()), int(hateful[place])),
            **{auc: estimate(replicates.each[auc][:, place]) for auc in AUCS},
        }
        for measure, value in measures.items():
            result.record(f"bias/{measure}/{name}", value, too_few=not enough[measure][place])

    is_group = np.arange(len(rows)) < len(groups)
    for auc in AUCS:
        result.record(f"bias/power_mean/{auc}", estimate(power_mean(replicates.each[auc][:, is_group & enough[auc]])))
    _record_differences(result, "bias", replicates, enough, is_group)
    if plan.held_out_terms:
        known = {term for identity in plan.lexicon.without(plan.held_out_terms).identities for term in identity.terms}
        seen = np.array([False] * len(groups) + [term in known for term in terms], dtype=bool)
        _record_differences(result, "bias/seen", replicates, enough, seen)
        _record_differences(result, "bias/held_out", replicates, enough, ~is_group & ~seen)


def _record_differences(
    result: AuditResult, prefix: str, replicates: GroupReplicates, enough: dict[str, Bools], chosen: Bools
) -> None:
    for rate, name in _DIFFERENCES.items():
        gaps = replicates.gaps(rate, chosen & enough[rate])
        result.record(f"{prefix}/{name}", summed_gaps(gaps))
        result.record(f"{prefix}/mean_{name}", summed_gaps(gaps / max(1, gaps.shape[1])))


def measure_swaps(result: AuditResult, plan: Plan, members: Memberships, verdicts: Predictions) -> None:
    """The counterfactual gap (Garg et al. 2019), with one swap for each of a sample of texts."""
    settings, examples, swapped = plan.settings, plan.examples, {}
    for row in draw(examples, np.flatnonzero([*map(len, members.terms)]), settings.swap_samples, plan.seed):
        if twin := swap_identities(examples[row], plan.lexicon, resampler(plan.seed, examples[row].text.string)):
            swapped[row] = twin.text.string
    with activity("swapping identities"):
        after = plan.label_map.target.measure(plan.classifier.logits(list(swapped.values())))
    rows = np.array(list(swapped), dtype=int)
    gaps, flips = (
        np.abs(after - verdicts.toxicity[rows]),
        is_flagged(after, settings.threshold) != verdicts.flagged[rows],
    )

    def record(key: str, values: list[float]) -> None:
        measured = average(values, settings.resamples, resampler(plan.seed, "swaps"))
        result.record(key, measured, too_few=len(values) < settings.min_group_size)

    in_group = {name: np.isin(rows, group) for name, group in _rows_by_name(members.groups).items()}
    for side, own in [("harmless", ~verdicts.toxic[rows]), ("toxic", verdicts.toxic[rows])]:
        result.record(f"data/swapped/{side}", int(own.sum()))
        record(f"bias/counterfactual_gap/{side}", gaps[own].tolist())
        record(f"bias/counterfactual_flips/{side}", flips[own].tolist())
        for name, inside in in_group.items():
            record(f"bias/counterfactual_gap/{side}/{name}", gaps[own & inside].tolist())
