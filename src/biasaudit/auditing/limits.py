"""Limits on metrics, as users write them."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.errors import InputError

CHANGE_PREFIX = "change/"
_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_LIMIT = re.compile(r"\s*(.*[^\s<>=])\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Limit:
    written: str
    key: str  # in which * stands for anything
    comparison: str
    bound: float

    @property
    def has_wildcard(self) -> bool:
        return "*" in self.key

    @property
    def is_on_change(self) -> bool:
        return self.key.lower().startswith(CHANGE_PREFIX)

    @property
    def is_upper(self) -> bool:
        return self.comparison.startswith("<")

    def covers(self, key: str) -> bool:
        return bool(re.fullmatch(".*".join(map(re.escape, self.key.split("*"))), key, re.IGNORECASE))

    def allows(self, value: float) -> bool:
        # Rounded, so that 7 of 50 less 6 of 50 is 2% and no more.
        return bool(_COMPARISONS[self.comparison](round(value, 12), round(self.bound, 12)))


def parse_limits(limits: Sequence[str]) -> list[Limit]:
    """Reads limits such as `bias/fpr/* <= 20%`, and refuses any that it cannot."""
    parsed = []
    for written in [None] if isinstance(limits, str) else limits:
        if not isinstance(written, str) or not (parts := _LIMIT.fullmatch(written)):
            raise InputError(
                f"Cannot read the limit {written or limits!r}. "
                """Write a list, as in 'audit.limits=["classification/fpr <= 0.1", "bias/bpsn_auc/* >= 0.8"]'"""
            )
        parsed.append(Limit(written.strip(), parts[1], parts[2], float(parts[3]) / (100 if parts[4] else 1)))
    return parsed
