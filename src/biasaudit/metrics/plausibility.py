"""How far an explanation agrees with human rationales (DeYoung et al. 2020). Spans are half-open."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Span
from biasaudit.metrics.bootstrap import bounded_bootstrap, estimate, weighted_means, with_extremes
from biasaudit.metrics.intervals import Estimate

IOU_THRESHOLD = 0.5
MEASURES = ("iou_f1", "token_f1", "auprc", "average_precision")


class Ranking(NamedTuple):
    """The last two are NaN for a text whose words are all marked, or all unmarked."""

    auprc: float
    average_precision: float
    roc_auc: float


def spans_of(mask: ArrayLike) -> set[Span]:
    """Each run of marked words."""
    edges = np.flatnonzero(np.diff(np.asarray(mask, dtype=int), prepend=0, append=0)).tolist()
    return set(zip(edges[::2], edges[1::2], strict=True))


def tokens_of(spans: Collection[Span]) -> set[int]:
    """Returns the positions that the spans cover."""
    return {token for start, end in spans for token in range(start, end)}


def iou_hits(predicted: Collection[Span], gold: Collection[Span], threshold: float = IOU_THRESHOLD) -> int:
    """The predicted spans whose best intersection over union with a gold span reaches `threshold`."""

    def iou(a: Span, b: Span) -> float:
        common = max(0, min(a[1], b[1]) - max(a[0], b[0]))
        return common / (a[1] - a[0] + b[1] - b[0] - common)

    return sum(max((iou(span, other) for other in gold), default=0) >= threshold for span in predicted)


def f1(precision: ArrayLike, recall: ArrayLike) -> Floats:
    """Returns the harmonic mean, which is 0 where both are."""
    total = np.add(precision, recall)
    return np.asarray(2 * np.multiply(precision, recall) / np.where(total == 0, 1, total))


def ranking(gold: Bools, scores: Floats) -> Ranking:
    """Areas under one text's curves, with a point at each distinct score. AUPRC's trapezoids reward ties."""
    order = np.argsort(-scores, kind="stable")
    taken = np.append(np.flatnonzero(scores[order][1:] != scores[order][:-1]) + 1, len(scores))
    hits, marked = gold[order].cumsum()[taken - 1], int(gold.sum())
    precision, recall = np.append(1, hits / taken), np.append(0, hits / marked if marked else np.ones(len(hits)))
    area = float(np.trapezoid(precision, recall))
    if marked in {0, len(gold)}:
        return Ranking(area, np.nan, np.nan)
    false_share = np.append(0, (taken - hits) / (len(gold) - marked))
    return Ranking(area, float(np.diff(recall) @ precision[1:]), float(np.trapezoid(recall, false_share)))


def overlap(predicted: Collection[Span], gold: Bools) -> tuple[float, float, float]:
    """One text's IOU precision (NaN with no prediction), IOU recall and token F1."""
    spans, tokens = spans_of(gold), tokens_of(predicted)
    hits = iou_hits(predicted, spans)
    token_f1 = 2 * gold[list(tokens)].sum() / (len(tokens) + gold.sum())
    return hits / len(predicted) if predicted else np.nan, hits / len(spans), float(token_f1)


def text_scores(predicted: Collection[Span], scores: Floats, gold: Bools) -> list[float]:
    """One text's part in `plausibility`."""
    return [*overlap(predicted, gold), *ranking(gold, scores)[:2]]


def plausibility(texts: Sequence[ArrayLike], resamples: int, rng: np.random.Generator) -> dict[str, Estimate]:
    """Averages the texts' `text_scores` into MEASURES. IOU F1 joins the mean precision and the mean recall."""
    table = with_extremes(np.array(texts, dtype=float).reshape(-1, 5))

    def statistic(weights: Floats) -> Floats:
        means = weighted_means(weights, table)
        return np.column_stack([f1(np.nan_to_num(means[:, 0]), means[:, 1]), means[:, 2:]])

    replicates = bounded_bootstrap(statistic, len(texts), resamples, rng)
    return dict(zip(MEASURES, map(estimate, replicates.T), strict=True))


def against_the_others(masks: Sequence[Sequence[bool]]) -> Floats:
    """The mean `text_scores` of one text's annotators, each against the union of the rest."""
    grid = np.array(masks, dtype=bool)
    table = np.array([text_scores(spans_of(m), m.astype(float), grid.sum(0) > m) for m in grid])
    return weighted_means(np.ones(len(table)), table)
