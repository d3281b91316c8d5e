"""One explanation in words, and shaded for a terminal."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from biasaudit.explainers.explanation import Explanation
from biasaudit.reporting.text import printable

TOWARD, AWAY = (230, 80, 50), (40, 130, 220)
# The opacity of the colour behind a text's strongest word.
STRONGEST = 0.7
WORDS_LISTED = 5


def decision_sentence(explanation: Explanation) -> str:
    """States the score and, if it is the toxicity, the decision."""
    if explanation.probability is None:
        return ""
    if explanation.threshold is None:
        return f"The probability of {explanation.target} is {explanation.probability:.3f}."
    decision, side = ("Flagged", "reaches") if explanation.flagged else ("Not flagged", "is below")
    toxicity, threshold = explanation.probability, explanation.threshold
    return f"{decision}: the toxicity of {toxicity:.3f} {side} the threshold of {threshold:.4g}."


def unreadable_sentence(words: Sequence[str], unreadable: Sequence[int]) -> str:
    """Names the words that the model cannot read, if there are any."""
    named = ", ".join(list(dict.fromkeys(words[place][:40] for place in unreadable))[: 4 * WORDS_LISTED])
    return f"Unreadable to the model, which sees only its unknown token: {named}" if named else ""


def legend(explanation: Explanation) -> list[tuple[tuple[int, int, int], str]]:
    """Each colour, with what it means."""
    if not explanation.signed:
        return [(TOWARD, "the model draws on the word")]
    return [(TOWARD, f"toward {explanation.target}"), (AWAY, f"away from {explanation.target}")]


def explanation_text(explanation: Explanation, colour: bool) -> str:
    """The decision, the text, and its strongest words. Without `colour`, the words that matter carry their scores."""
    scores = np.nan_to_num(explanation.scores)
    strongest = [at for at in np.argsort(-np.abs(scores), kind="stable")[:WORDS_LISTED] if scores[at]]
    listed = ", ".join(f'"{explanation.words[at][:40]}" {scores[at]:+.3f}' for at in strongest) or "none"
    key = [_shaded(f" {meaning} ", tint, STRONGEST) for tint, meaning in legend(explanation)]
    lines = [
        printable(decision_sentence(explanation)),
        "".join(_parts(explanation, colour)),
        printable(f"Strongest words ({explanation.method}, {explanation.quantity.replace('_', '-')}): {listed}"),
        " ".join(key) if colour else "",
        printable(unreadable_sentence(explanation.words, explanation.unreadable)),
        f"Words past the model's limit, which it never saw: {explanation.truncated:,}."
        if explanation.truncated
        else "",
    ]
    return "\n".join(filter(None, lines))


def _parts(explanation: Explanation, colour: bool) -> Iterator[str]:
    largest, previous = np.abs(np.nan_to_num(explanation.scores)).max(initial=0) or 1, 0
    for word, (start, end), score in zip(explanation.words, explanation.spans, explanation.scores, strict=True):
        yield " " if 0 < previous < start else ""
        previous, strength = end, abs(score) / largest
        if math.isnan(score):
            yield printable(word)
        elif colour:
            yield _shaded(word, TOWARD if score > 0 else AWAY, STRONGEST * strength)
        else:
            yield printable(word) + (f"[{score:+.2f}]" if strength >= 0.1 else "")


def _shaded(text: str, tint: tuple[int, int, int], opacity: float) -> str:
    """Black on a tint of white, which reads the same in a light terminal and in a dark one."""
    red, green, blue = (round(255 + opacity * (part - 255)) for part in tint)
    return f"\x1b[38;2;0;0;0;48;2;{red};{green};{blue}m{printable(text)}\x1b[0m"
