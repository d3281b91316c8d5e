"""Comparing an audit's measurements with its limits."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TypedDict

from biasaudit.auditing.limits import Limit, parse_limits
from biasaudit.auditing.measurement import Measurement, Section
from biasaudit.errors import listed


class Check(TypedDict):
    limit: str
    key: str
    status: str  # passed, failed or not evaluated
    reason: str


def check_limits(measured: Section, limits: Sequence[str], strict: bool = False) -> list[Check]:
    """A check for each limit and each measurement that it covers."""
    checks = []
    for limit in parse_limits(limits):
        covered = [measurement for measurement in measured if limit.covers(measurement.key)]
        for measurement in covered:
            status, reason = _judge(measurement, limit, strict)
            checks.append(Check(limit=limit.written, key=measurement.key, status=status, reason=reason))
        if not covered:
            reason = f"no such metric; the nearest are {nearest_keys(measured, limit.key)}"
            checks.append(Check(limit=limit.written, key=limit.key, status="not evaluated", reason=reason))
    return checks


def nearest_keys(measured: Section, key: str) -> str:
    """Lists the measured keys that are spelt most like `key`, for a message."""
    return listed(get_close_matches(key, measured.by_key, 3, 0.4)) or "none"


def _judge(measurement: Measurement, limit: Limit, strict: bool) -> tuple[str, str]:
    if measurement.too_few:
        return "not evaluated", "too few texts"
    if (value := measurement.value) is None:
        return "not evaluated", "undefined on this data"
    if strict and measurement.interval is None and not isinstance(value, int):
        return "not evaluated", "no interval"
    sides = {limit.allows(number) for number in (value, *(measurement.interval or ()))}
    reason = "its interval crosses the limit" if len(sides) > 1 else ""
    return "passed" if (all(sides) if strict else limit.allows(value)) else "failed", reason
