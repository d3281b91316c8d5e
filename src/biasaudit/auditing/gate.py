"""Holding an audit against its limits."""

from difflib import get_close_matches
from typing import Any

from biasaudit.auditing.limits import Limit, parse_limits
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.settings import AuditSettings
from biasaudit.errors import listed


def check_limits(result: AuditResult, settings: AuditSettings) -> list[dict[str, Any]]:
    """A check for each limit and key. Its status is passed, failed or not evaluated."""
    checks = []
    for limit in parse_limits(settings.limits):
        for key in [key for key in result.metrics if limit.covers(key)] or [limit.key]:
            status, reason = _judge(result, limit, key, settings.strict_limits)
            checks.append({"limit": limit.written, "key": key, "status": status, "reason": reason})
    return checks


def nearest_keys(result: AuditResult, key: str) -> str:
    return listed(get_close_matches(key, result.metrics, 3, 0.4)) or "none"


def _judge(result: AuditResult, limit: Limit, key: str, strict: bool) -> tuple[str, str]:
    if key not in result.metrics:
        return "not evaluated", f"no such metric; the nearest are {nearest_keys(result, key)}"
    if key in result.too_few:
        return "not evaluated", "too few texts"
    if (value := result.metrics[key]) is None:
        return "not evaluated", "undefined on this data"
    if strict and key not in result.intervals and not isinstance(value, int):
        return "not evaluated", "no interval"
    sides = {limit.allows(number) for number in (value, *result.intervals.get(key, ()))}
    reason = "its interval crosses the limit" if len(sides) > 1 else ""
    return "passed" if (all(sides) if strict else limit.allows(value)) else "failed", reason
