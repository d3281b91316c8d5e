"""Comparing an audit's measurements with its limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypedDict

from msgspec.structs import replace

from biasaudit.auditing.analyses.classification import FNR, FPR
from biasaudit.auditing.analyses.coverage import MOST_REFUSED, REFUSED, too_many_refused
from biasaudit.auditing.analyses.groups import GROUP_AUCS, GROUP_DIFFERENCES, GROUP_RATES, POWER_MEANS
from biasaudit.auditing.findings import FINDINGS_OF_KIND
from biasaudit.auditing.limits import Limit, parse_limits
from biasaudit.auditing.measurement import Measurement, Metric, Section
from biasaudit.errors import listed
from biasaudit.identity.groups import BY_TERM
from biasaudit.metrics.intervals import Estimate, exact_proportion

PASSED, FAILED, UNDECIDED, NOT_EVALUATED = "passed", "failed", "undecided", "not evaluated"
# Under a wildcard, a group with this many texts is judged by its value. On fewer, chance alone would often fail one.
ENOUGH_TEXTS = 30
# With a dozen groups of that size, one is still often a single text beyond the limit. That takes more texts to count.
ENOUGH_FOR_ONE_TEXT = 60
# How often a limit on changes may fail a model that is no worse, over all the keys that it covers.
FALSE_REGRESSION = 0.05
# With fewer changed texts than this, McNemar's test cannot be significant, so it is not counted as a test.
_MIN_CHANGED = 5

# For each summary: the groups' metric that it sums up, and the overall rate from which it measures their gaps.
_SUMMARIES: dict[Metric, tuple[Metric, Metric | None]] = {
    **{POWER_MEANS[auc]: (GROUP_AUCS[auc], None) for auc in POWER_MEANS},
    **{
        own: (GROUP_RATES[rate], all_) for rate, all_ in [("fpr", FPR), ("fnr", FNR)] for own in GROUP_DIFFERENCES[rate]
    },
}


class Check(TypedDict):
    limit: str
    key: str
    status: str  # passed, failed, undecided or not evaluated
    reason: str


def check_limits(measured: Section, limits: Sequence[str], strict: bool = False) -> list[Check]:
    """Makes a check for each limit and each measurement that it covers."""
    checks = [check for limit in parse_limits(limits) for check in _Judge(measured, limit, strict).checks()]
    if limits and measured.count(FINDINGS_OF_KIND, "no_skill"):
        reason = "a model without skill passes no gate"
        checks.insert(0, Check(limit="every gate", key=FINDINGS_OF_KIND.key("no_skill"), status=FAILED, reason=reason))
    if limits and too_many_refused(measured):
        reason = f"more than {MOST_REFUSED:.0%} of the texts got no score"
        checks.insert(0, Check(limit="every gate", key=REFUSED.key(), status=NOT_EVALUATED, reason=reason))
    return checks


def gate_passes(checks: Sequence[Check], strict: bool) -> bool:
    """Whether no check stands in the way. An undecided one does so only if the gate is strict."""
    return all(check["status"] == PASSED or (check["status"] == UNDECIDED and not strict) for check in checks)


def nearest_keys(measured: Section, key: str) -> str:
    """Lists the measured keys that are spelt most like `key`, for a message."""
    return listed(get_close_matches(key, measured.by_key, 3, 0.4)) or "none"


@dataclass
class _Judge:
    """The checks of one limit."""

    measured: Section
    limit: Limit
    strict: bool

    def __post_init__(self) -> None:
        self.covered = [own for own in self.measured if self.limit.covers(own.key)]
        if self.limit.has_wildcard and self.covered:
            self.covered += [own for own in self._absent_groups() if self.limit.covers(own.key)]
        tested = self.covered + [self._in_probes(own) for own in self.covered if self._is_small(own)]
        self.tests = sum(own.chance is not None and (own.hits is None or own.hits >= _MIN_CHANGED) for own in tested)

    def checks(self) -> Iterator[Check]:
        decided = False
        for measurement in self.covered:
            status, reason = self._judge_small(measurement) if self._is_small(measurement) else self._judge(measurement)
            decided |= status != UNDECIDED or not self._is_small(measurement)
            yield self._check(measurement.key, status, reason)
            yield from self._check_left_out_groups(measurement)
        if not self.covered:
            reason = f"no such metric; the nearest are {nearest_keys(self.measured, self.limit.key)}"
            yield self._check(self.limit.key, NOT_EVALUATED, reason)
        elif not decided:
            yield self._check(self.limit.key, NOT_EVALUATED, "no group has enough texts to decide")

    def _check(self, key: str, status: str, reason: str) -> Check:
        return Check(limit=self.limit.written, key=key, status=status, reason=reason)

    def _is_small(self, measurement: Measurement) -> bool:
        """Whether a wildcard reached it, and it has too few texts to be judged by its value."""
        if not self.limit.has_wildcard or not measurement.subject or measurement.texts is None:
            return False
        return measurement.too_few or measurement.texts < self._texts_needed(measurement)

    def _texts_needed(self, measurement: Measurement) -> int:
        # More probes cannot be had, and every group has the same templates.
        if measurement.dataset.kind == "probes":
            return 0
        hits, texts = measurement.counts
        if measurement.hits is None or measurement.dataset.change or not texts or self.limit.allows(hits / texts):
            return ENOUGH_TEXTS
        by_one_text = self.limit.allows((hits - 1) / texts) or self.limit.allows((hits + 1) / texts)
        return ENOUGH_FOR_ONE_TEXT if by_one_text and texts >= ENOUGH_TEXTS else ENOUGH_TEXTS

    def _judge(self, measurement: Measurement) -> tuple[str, str]:
        if measurement.too_few:
            if self._surely_beyond(measurement):
                return FAILED, "its whole interval is beyond the limit"
            return NOT_EVALUATED, "too few texts"
        if (value := measurement.value) is None:
            return NOT_EVALUATED, "undefined on this data"
        if measurement.chance is not None and not self.limit.allows(value) and self.limit.allows(0):
            if self._surely_beyond(measurement):
                return FAILED, "a regression, by the paired test"
            return UNDECIDED, "beyond the limit, but by the paired test it may be chance"
        is_exact = isinstance(value, int) or measurement.chance is not None
        if self.strict and measurement.interval is None and not is_exact:
            return NOT_EVALUATED, "no interval"
        sides = {self.limit.allows(number) for number in (value, *(measurement.interval or ()))}
        reason = "its interval crosses the limit" if len(sides) > 1 else ""
        return PASSED if (all(sides) if self.strict else self.limit.allows(value)) else FAILED, reason

    def _judge_small(self, measurement: Measurement) -> tuple[str, str]:
        texts, probes = measurement.texts or 0, self._in_probes(measurement)
        counted = "1 text" if texts == 1 else f"{texts} texts"
        if self._surely_beyond(measurement):
            return FAILED, f"surely beyond the limit, though on only {counted}"
        _, low, high = _cautious(measurement)
        if self.limit.allows(low) and self.limit.allows(high):
            return PASSED, f"surely within the limit, though on only {counted}"
        on_probes = "" if probes.value is None else f", and {probes.value:{probes.metric.form}} on its probe sentences"
        if self._surely_beyond(probes):
            return FAILED, f"{counted}{on_probes}, which is surely beyond the limit"
        missing = self._texts_needed(measurement) - texts
        more = f"{missing} more would decide" if missing > 0 else "fewer than audit.min_group_size"
        return UNDECIDED, f"{counted}{on_probes}; {more}"

    def _surely_beyond(self, measurement: Measurement) -> bool:
        if measurement.value is None or self.limit.allows(measurement.value):
            return False
        if measurement.chance is not None:
            return measurement.chance < FALSE_REGRESSION / max(1, self.tests) and self.limit.allows(0)
        _, low, high = _cautious(measurement)
        return low <= high and not self.limit.allows(low) and not self.limit.allows(high)

    def _in_probes(self, measurement: Measurement) -> Measurement:
        """The same group's measurement on the probes, which stand in for the split alone."""
        if measurement.dataset.kind != "split":
            return Measurement(measurement.metric)
        subject = [name.removesuffix(BY_TERM).casefold() for name in measurement.subject]
        return self.measured.get(measurement.metric, *subject, dataset=replace(measurement.dataset, kind="probes"))

    def _absent_groups(self) -> Iterator[Measurement]:
        """An empty measurement for each group that the probes have and the split lacks."""
        present = {key.casefold() for key in self.measured.by_key}
        for own in self.measured:
            if own.dataset.kind == "probes" and own.subject and own.texts is not None:
                absent = Measurement(
                    own.metric, own.subject, texts=0, too_few=True, dataset=replace(own.dataset, kind="split")
                )
                if absent.key.casefold() not in present:
                    yield absent

    def _check_left_out_groups(self, summary: Measurement) -> Iterator[Check]:
        """A summary may not pass by leaving out a group that is surely beyond the limit all by itself."""
        if summary.metric not in _SUMMARIES or summary.dataset.change:
            return
        metric, overall = _SUMMARIES[summary.metric]
        groups = [*self.measured.each(metric, summary.dataset), *self._absent_groups()]
        for group in groups:
            if group.metric is metric and group.dataset == summary.dataset and (group.too_few or group.left_out):
                for own in (group, self._in_probes(group)):
                    if self._is_beyond_by_itself(own, overall):
                        yield self._check(own.key, FAILED, f"left out of {summary.key}, and surely beyond the limit")
                        break

    def _is_beyond_by_itself(self, group: Measurement, overall: Metric | None) -> bool:
        _, low, high = _cautious(group)
        if not low <= high:
            return False
        if overall is None:
            return not self.limit.is_upper and not self.limit.allows(high)
        rate = self.measured.get(overall, dataset=group.dataset).estimate.value
        return self.limit.is_upper and not self.limit.allows(max(0, low - rate, rate - high))


def _cautious(measurement: Measurement) -> Estimate:
    """Its estimate, and for a rate also the exact interval. Wilson's would take 1 of 1 for more than 20%."""
    if measurement.hits is None or measurement.dataset.change:
        return measurement.estimate
    return measurement.estimate.widened(exact_proportion(*measurement.counts))
