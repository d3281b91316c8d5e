"""Blanking out a text's words, and measuring how an edit differs from it."""

from difflib import SequenceMatcher

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.text import Span
from biasaudit.explainers.editor import MAX_BLANKS


def choose_blanks(importance: Floats, share: float) -> list[Span]:
    """The runs of words that the most important `share` form; at least one word, and no more runs than T5 can fill."""
    order = np.argsort(-importance, kind="stable")
    for count in range(max(1, int(np.ceil(share * len(order)))), 0, -1):
        chosen = np.isin(np.arange(len(order)), order[:count])
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
        if len(edges) <= 2 * MAX_BLANKS:
            break
    return list(zip(edges[::2], edges[1::2], strict=True))


def edit_distance(first: list[str], second: list[str]) -> int:
    """Levenshtein's distance in words."""
    others, steps = np.array(second, dtype=object), np.arange(len(second) + 1)
    row = steps
    for count, word in enumerate(first, 1):
        best = np.append(count, np.minimum(row[1:] + 1, row[:-1] + (others != word)))
        # An insertion extends the cell to its left, so the whole row is a running minimum.
        row = np.minimum.accumulate(best - steps) + steps
    return int(row[-1])


def differences(original: list[str], edited: list[str]) -> list[dict[str, object]]:
    """Each changed range of the original's words, with the words that take its place."""
    return [
        {"start": start, "end": end, "words": edited[new_start:new_end]}
        for kind, start, end, new_start, new_end in SequenceMatcher(
            None, original, edited, autojunk=False
        ).get_opcodes()
        if kind != "equal"
    ]
