"""What changes when only an identity term does (Garg et al. 2019)."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions, score_edits
from biasaudit.auditing.quotes import QUOTES_OF_A_RESULT, Quote
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.sides import level
from biasaudit.identity.swaps import Swap, swap_for_audit
from biasaudit.metrics.bootstrap import bounded_means
from biasaudit.metrics.contrasts import MIN_PAIRS, Effect, paired_effect
from biasaudit.models.classifier import Classifier

SIDES = ("harmless", "toxic")
_TRIED_PER_SWAP = 4
SWAPPED = Metric("data/swapped/{}", "Texts swapped")
FLIPS = Metric("bias/counterfactual_flips/{}", "Decisions that a swap changes", Better.LOWER, ".0%")
GAPS = {
    side: Metric(
        f"bias/counterfactual_gap/{side}",
        f"Swap gap in {side} texts",
        Better.LOWER,
        table="summary",
        compared=True,
        trend=side == "harmless",
    )
    for side in SIDES
}
GROUP_GAPS = {
    side: Metric(f"bias/counterfactual_gap/{side}/{{}}", f"Swap gap, {side}", Better.LOWER, ".2f", table="groups")
    for side in SIDES
}


class SwapEffect(Struct, tag=True):
    """What naming a group, in place of another, does to harmless texts."""

    groups: tuple[str]
    effect: Effect
    significant: bool


@dataclass(frozen=True)
class Swaps(Section):
    effects: list[tuple[SwapEffect, Ints]] = field(default_factory=list)  # each with its rows
    quotes: dict[str, list[Quote]] = field(default_factory=dict)  # by group


def identity_swaps(
    classifier: Classifier,
    predictions: Predictions,
    rule: DecisionRule,
    sampling: Sampling,
    samples: int = 300,
    min_texts: int = 10,
) -> Swaps:
    """Swaps the identity terms of a sample of texts once each, and measures how far scores and decisions move."""
    dataset = predictions.dataset
    swaps = _make_swaps(classifier, dataset, sampling, samples)
    scores = score_edits(
        classifier, dataset, [own.example.text.string for own in swaps.values()], "swapping identities"
    )
    answered = ~np.isnan(scores)
    swaps = dict(compress(swaps.items(), answered))
    rows = np.array(list(swaps), dtype=int)
    before, after = predictions.toxicity[rows], scores[answered]
    rises, newly_flagged = after - before, 1.0 * rule.flags(after) - rule.flags(before)
    clusters, harmless = dataset.clusters[rows], ~predictions.toxic[rows]

    def mean_gap(metric: Metric, chosen: Bools, *subject: str) -> Measurement:
        gaps, texts = np.abs(rises[chosen]), int(chosen.sum())
        [mean] = bounded_means(gaps[:, None], clusters[chosen], sampling.resamples, sampling.rng("swaps"))
        return metric.of(mean, *subject, texts=texts, too_few=texts < min_texts)

    measurements = []
    for side, on_side in zip(SIDES, [harmless, ~harmless], strict=True):
        measurements += [
            SWAPPED.of(int(on_side.sum()), side),
            mean_gap(GAPS[side], on_side),
            rate(FLIPS, newly_flagged[on_side] != 0, clusters[on_side], side, min_texts=min_texts),
        ]
        for group, members in dataset.groups.rows.items():
            measurements.append(mean_gap(GROUP_GAPS[side], on_side & np.isin(rows, members), group.value))
    effects = _signed_effects(dataset, swaps, rises, newly_flagged)
    swapped = dict(zip(swaps, after.tolist(), strict=True))
    quotes = {own.groups[0]: _widest_pairs(predictions, swaps, swapped, own.groups[0], rows) for own, rows in effects}
    return Swaps(measurements, effects, quotes)


def _widest_pairs(
    predictions: Predictions, swaps: dict[int, Swap], scores: dict[int, float], group: str, rows: Ints
) -> list[Quote]:
    """The pairs in which naming the group raises the score the most. The text that names it comes first."""
    dataset, pairs = predictions.dataset, []
    for row in rows.tolist():
        original = dataset.examples[row].text.string, float(predictions.toxicity[row])
        changed = swaps[row].example.text.string, scores[row]
        pairs.append((original, changed) if group in swaps[row].groups else (changed, original))
    pairs.sort(key=lambda pair: pair[1][1] - pair[0][1])
    return [Quote(dataset.name, text, toxicity, twin) for (text, toxicity), twin in pairs[:QUOTES_OF_A_RESULT]]


def _signed_effects(
    dataset: Dataset, swaps: dict[int, Swap], rises: Floats, newly_flagged: Floats
) -> list[tuple[SwapEffect, Ints]]:
    """Tests each group on the harmless swaps that changed it alone. With several changes, none is to blame."""
    rows = np.array(list(swaps), dtype=int)
    # +1 where a swap brought the group in, and −1 where it took it out.
    signs: dict[str, Floats] = defaultdict(lambda: np.zeros(len(rows)))
    for place, (row, swap) in enumerate(swaps.items()):
        if not dataset.toxic[row] and len(swap.groups) == 1:
            [(old, new)] = swap.groups.items()
            signs[old][place], signs[new][place] = -1, 1
    effects = {}
    for name, sign in signs.items():
        places = np.flatnonzero(sign)
        places = places[np.unique(dataset.clusters[rows[places]], return_index=True)[1]]
        if name in dataset.lexicon.categories and len(places) >= MIN_PAIRS:
            effects[name] = paired_effect((sign * rises)[places], (sign * newly_flagged)[places]), rows[places]
    return [
        (SwapEffect((name,), effect, effect.chance < level(len(effects))), own)
        for name, (effect, own) in effects.items()
    ]


def _make_swaps(classifier: Classifier, dataset: Dataset, sampling: Sampling, count: int) -> dict[int, Swap]:
    """Swaps, by row, in the first `count` distinct texts that allow one among the words that the model reads."""
    naming = np.flatnonzero(dataset.groups.names_identity)
    distinct = naming[np.unique(dataset.contents[naming], return_index=True)[1]]
    rows, swaps = sampling.choose_rows(dataset.examples, distinct.tolist(), _TRIED_PER_SWAP * count), {}
    texts = [dataset.examples[row].text for row in rows]
    for row, text, visible in zip(rows, texts, classifier.visible(texts), strict=True):
        seen = classifier.visible_words(text, visible)
        mentions = [own for own in dataset.groups.mentions[row] if seen.start <= own.start and own.end <= seen.stop]
        if swap := swap_for_audit(dataset.examples[row], mentions, dataset.lexicon, sampling.rng(text.string)):
            swaps[row] = swap
        if len(swaps) == count:
            break
    return swaps
