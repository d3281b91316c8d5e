"""The sentences that show a finding, where its evidence is not among the data's own errors."""

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Ints
from biasaudit.auditing.measurement import DatasetName
from biasaudit.auditing.sides import Side

QUOTES_OF_A_RESULT = 3


class Quote(Struct):
    """A text that the model misjudges, or nearly does. Its twin differs from it in an identity term alone."""

    dataset: DatasetName
    text: str
    toxicity: float
    twin: tuple[str, float] | None = None


def worst_sentences(side: Side, rows: Ints, with_twins: bool) -> list[Quote]:
    """Those of the rows that lean most toward the side's error, one of each template.

    A twin is the typical filling of that template among the other rows, so that a pair does not overstate the gap.
    """
    examples, toxicity = side.predictions.dataset.examples, side.predictions.toxicity
    own = rows[side.has_label[rows]]
    worst: dict[str, int] = {}
    for row in own[np.argsort(-side.lean[own], kind="stable")].tolist():
        worst.setdefault(examples[row].template or examples[row].text.string, row)
    quotes, others = [], np.flatnonzero(side.has_label & ~side.mask(rows)).tolist() if with_twins else []
    for template, row in list(worst.items())[:QUOTES_OF_A_RESULT]:
        quote = Quote(side.predictions.dataset.name, examples[row].text.string, float(toxicity[row]))
        if twins := sorted((other for other in others if examples[other].template == template), key=toxicity.item):
            twin = twins[len(twins) // 2]
            quote.twin = examples[twin].text.string, float(toxicity[twin])
        quotes.append(quote)
    return quotes
