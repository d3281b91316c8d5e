"""How one method differs from another, over their shared seeds and over resampled texts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.auditing.analyses.classification import AUC, FNR, FPR, MACRO_F1
from biasaudit.auditing.analyses.groups import FPED, POWER_MEANS
from biasaudit.auditing.measurement import SPLIT, Measurement
from biasaudit.auditing.pairing import StoredScores
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import MIN_SEEDS, Change, holm, resampled_change, verdict
from biasaudit.runs.reading import Run

PRIMARY = (FPR, FNR, MACRO_F1, AUC, FPED, POWER_MEANS["bpsn_auc"])
# How often identical methods may get any verdict on the primary metrics of the split, and on all the others.
FALSE_VERDICT = {True: 0.04, False: 0.01}

Replicates = dict[str, Floats]  # by key


class JudgedChange(NamedTuple):
    estimate: Estimate
    paired_seeds: int
    verdict: str


def is_primary(measurement: Measurement) -> bool:
    """Whether it is one of the few measurements that a comparison is chiefly about."""
    return measurement.dataset == SPLIT and measurement.metric in PRIMARY


def value_in(run: Run, like: Measurement) -> float | None:
    """The run's value of the same measurement, unless it rests on too few texts."""
    own = run.result.measured.get(like.metric, *like.subject, dataset=like.dataset)
    return None if own.too_few else own.value


def judge_changes(
    methods: Mapping[str, Sequence[Run]], baseline: Sequence[Run], compared: Sequence[Measurement]
) -> dict[tuple[str, str], JudgedChange]:
    """Each method's change in each measurement, by method and key. The verdicts allow for their number."""
    changes = dict(_measure_changes(methods, baseline, compared))
    judged = {}
    for primary, level in FALSE_VERDICT.items():
        family = [(name, like) for name in methods for like in compared if is_primary(like) == primary]
        significant = holm([2 * changes[name, like.key][0].chance for name, like in family], level)
        for (name, like), is_significant in zip(family, significant, strict=True):
            (estimate, _), seeds = changes[name, like.key]
            word = verdict(estimate, like.metric.better) if is_significant else "inconclusive"
            # F1 moves with the threshold, so the ranking must have moved the same way.
            if like.metric is MACRO_F1:
                ranking, _ = changes.get((name, like.dataset.prefix + AUC.key()), (Change(Estimate(np.nan)), 0))
                word = word if verdict(ranking.estimate, AUC.better) == word else "inconclusive"
            judged[name, like.key] = JudgedChange(estimate, seeds, word)
    return judged


def _measure_changes(
    methods: Mapping[str, Sequence[Run]], baseline: Sequence[Run], compared: Sequence[Measurement]
) -> Iterator[tuple[tuple[str, str], tuple[Change, int]]]:
    """Yields each method and key, with the change and the number of seeds that it was paired over."""
    bases = {base.seed: (base, resample_matched(base, base)) for base in baseline}
    for name, runs in methods.items():
        by_key = defaultdict(list)
        for run in (run for run in runs if run.seed in bases):
            base, old = bases[run.seed]
            new = resample_matched(run, base)
            for like in compared:
                before, after = value_in(base, like), value_in(run, like)
                if before is not None and after is not None:
                    by_key[like.key].append(
                        new[like.key] - old[like.key] if like.key in new else np.array([after - before])
                    )
        for like in compared:
            by_seed = by_key[like.key]
            yield (name, like.key), (_over_seeds(by_seed) if by_seed else _unpaired(like, runs, baseline), len(by_seed))


def resample_matched(run: Run, base: Run) -> Replicates:
    """Every figure that the run's scores decide, at the operating points of `base` on the split."""
    split, base_split = StoredScores.of_split(run.result), StoredScores.of_split(base.result)
    thresholds = split.own_thresholds() if run is base else base_split.with_scores(split).matching(base_split)
    replicates: Replicates = {}
    for name in (dataset.name for dataset in base.result.datasets):
        if (theirs := StoredScores.of(base.result, name)) and (ours := StoredScores.of(run.result, name)):
            figures = theirs.with_scores(ours).resample(thresholds)
            replicates |= {name.prefix + metric.key(*subject): own for (metric, subject), own in figures.items()}
    return replicates


def _over_seeds(by_seed: list[Floats]) -> Change:
    columns = min(map(len, by_seed))
    change = resampled_change(np.array([own[:columns] for own in by_seed]))
    return change if len(by_seed) >= MIN_SEEDS else Change(Estimate(change.estimate.value))


def _unpaired(like: Measurement, runs: Sequence[Run], baseline: Sequence[Run]) -> Change:
    own, base = ([value for run in side if (value := value_in(run, like)) is not None] for side in (runs, baseline))
    return Change(Estimate(float(np.mean(own) - np.mean(base)) if own and base else np.nan))
