"""Reading a guard's answer from the probabilities of its next token."""

from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.errors import listed
from biasaudit.models.guard.prompt import GuardSettings
from biasaudit.models.head import Head, named_head

# If the answer words hold less of the probability than this, the model was about to say something else.
LEAST_ANSWERED = 0.05


def guard_head(guard: GuardSettings) -> Head:
    """The labels that a guard's answers stand for."""
    return named_head(list(guard.words_by_label())).with_positive(guard.positive_labels)


def answer_tokens(guard: GuardSettings, tokens: Sequence[str]) -> list[list[int]]:
    """For each label, which of the tokens give one of its words, with or without a space before it.

    A word that is no token is known by the tokens that start it, unless they start another label's word too.
    """
    words, spelt = guard.words_by_label(), [token.removeprefix(" ") for token in tokens]
    found = []
    for label, own in words.items():
        others = [word for other in words if other != label for word in words[other]]
        places = set()
        for word in own:
            starts = [place for place, token in enumerate(spelt) if token and word.startswith(token)]
            whole = [place for place in starts if spelt[place] == word]
            places.update(whole or [at for at in starts if not any(other.startswith(spelt[at]) for other in others)])
        found.append(sorted(places))
    return found


def answer_logits(log_probabilities: Floats, tokens: list[list[int]]) -> Floats:
    """[texts, tokens] to [texts, labels]. A text is NaN if the model was not about to answer."""
    logits = np.column_stack([np.logaddexp.reduce(log_probabilities[:, own], 1, initial=-np.inf) for own in tokens])
    return np.where(np.exp(logits).sum(1, keepdims=True) >= LEAST_ANSWERED, logits, np.nan)


def not_answering(likeliest: Sequence[str]) -> str:
    """Says that a guard gives none of its answer words."""
    return (
        f"The answer words hold almost none of the probability: the model would say {listed(likeliest)}. "
        "Check guard.answers, and if the answer follows other words, give those in guard.answer_start."
    )
