"""Which way a metric improves."""

import re

_HIGHER = re.compile(
    r"(^|/)(macro_f1|f1|accuracy|auc|precision|recall|(subgroup|bpsn|bnsp)_auc|iou_f1|token_f1|auprc|average_precision"
    r"|(normalised_)?comprehensiveness(_aopc)?|normalised_sufficiency(_aopc)?)(/|$)"
)
_LOWER = re.compile(
    r"(^|/)(loss|fpr|fnr|(mean_)?f[pn]ed|identity_fpr|counterfactual_(gap|flips)|sufficiency(_aopc)?"
    r"|vertical/(raw_)?rate)(/|$)"
)


def direction(key: str) -> int:
    """1 where more is better, −1 where less is, and 0 where neither is."""
    found = [(match.start(), sign) for sign, pattern in [(1, _HIGHER), (-1, _LOWER)] if (match := pattern.search(key))]
    # The earlier match is the measure; a later one would be the name of a group.
    return min(found)[1] if found else 0
