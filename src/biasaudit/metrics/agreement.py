"""Agreement between two explainers (thesis 7.6)."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from biasaudit.arrays import Floats
from biasaudit.metrics.bootstrap import bounded_bootstrap, estimate, weighted_means, with_extremes
from biasaudit.metrics.intervals import Estimate, ratio

IMPORTANT_SHARE = 0.5
AGAINST_CODE = -0.25
TOP_WORDS = 3


def code(scores: Floats) -> Floats:
    """The thesis's codes: 1 or −0.25, by sign, for a word with at least half the text's largest magnitude; else 0."""
    important = np.abs(scores) >= IMPORTANT_SHARE * np.abs(scores).max(initial=0)
    return np.where(important & (scores > 0), 1, np.where(important & (scores < 0), AGAINST_CODE, 0))


def agreement(
    first: Sequence[Floats], second: Sequence[Floats], resamples: int, rng: np.random.Generator
) -> dict[str, Estimate]:
    """Measures how far two explainers' word scores agree. Intervals resample texts.

    `correlation` is Pearson's r of the codes, all texts joined. `spearman` and `jaccard` (of the top three words)
    are means over the texts for which they are defined.
    """
    pairs = list(zip(first, second, strict=True))
    moments = np.array([_moments(code(a), code(b)) for a, b in pairs]).reshape(-1, 6)
    per_text = np.array([(_pearson(_moments(rankdata(a), rankdata(b))), _jaccard(a, b)) for a, b in pairs])
    per_text = with_extremes(per_text.reshape(-1, 2))
    # The worst and the best text are average ones whose codes have no word in common, and every word.
    typical = moments.sum(0) / max(1, len(pairs))
    moments = np.vstack([moments, [*typical[:5], 0], [*typical[:5], np.sqrt(typical[3] * typical[4])]])

    def statistic(weights: Floats) -> Floats:
        return np.column_stack([_pearson(weights @ moments), weighted_means(weights, per_text)])

    replicates = bounded_bootstrap(statistic, len(pairs), resamples, rng).T
    return dict(zip(["correlation", "spearman", "jaccard"], map(estimate, replicates), strict=True))


def _moments(a: Floats, b: Floats) -> Floats:
    return np.array([len(a), a.sum(), b.sum(), a @ a, b @ b, a @ b])


def _pearson(moments: Floats) -> Floats:
    n, a, b, aa, bb, ab = moments.T
    return ratio(n * ab - a * b, np.sqrt((n * aa - a * a) * (n * bb - b * b))).clip(-1, 1)


def _jaccard(a: Floats, b: Floats) -> float:
    # In a text this short, or with constant scores, the top words agree by construction.
    if len(a) <= TOP_WORDS or np.ptp(a) == 0 or np.ptp(b) == 0:
        return float("nan")
    top_a, top_b = (set(np.argsort(-scores, kind="stable")[:TOP_WORDS].tolist()) for scores in (a, b))
    return len(top_a & top_b) / len(top_a | top_b)
