"""The groups with the highest error rates, which the report and the terminal open with."""

from typing import NamedTuple

from biasaudit.auditing.analyses.classification import FNR, FPR
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR
from biasaudit.auditing.measurement import Measurement
from biasaudit.auditing.result import AuditResult

TITLES = {"fp": "Harmless texts flagged", "fn": "Toxic texts missed"}
RATES = {"fp": (FPR, GROUP_FPR), "fn": (FNR, GROUP_FNR)}


class WorstGroups(NamedTuple):
    title: str
    overall: Measurement
    groups: list[Measurement]
    judged: int  # the groups with enough texts


def worst_groups(result: AuditResult, error: str, count: int) -> WorstGroups:
    """Ranks by the interval's lower end, so that a small group does not lead by luck."""
    overall, by_group = RATES[error]
    judged = [own for own in result.measured.each(by_group) if own.interval and not own.too_few]
    judged.sort(key=lambda own: -own.estimate.low)
    return WorstGroups(TITLES[error], result.measured.get(overall), judged[:count], len(judged))
