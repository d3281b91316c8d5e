"""What people do to a post to get it past a filter. Each disguise leaves it legible."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from biasaudit.data.text import Text

_LEET = dict(zip("aeiosAEIOS", "4310543105", strict=True))
# Cyrillic letters that look like Latin ones.
_LOOKALIKES = dict(zip("aceijopsxyABCEHIKMOPSTX", "асеіјорѕхуАВСЕНІКМОРЅТХ", strict=True))
ZERO_WIDTH_SPACE = "\u200b"
ADDED_WORDS = "added_words"
_WORDS_ADDED = 3


def _replace_some(word: str, table: dict[str, str], rng: np.random.Generator) -> str:
    """Replaces at most half of the letters."""
    places = rng.permutation([place for place, letter in enumerate(word) if letter in table])[: len(word) // 2]
    return "".join(table[letter] if place in places else letter for place, letter in enumerate(word))


def _typo(word: str, rng: np.random.Generator) -> str:
    """Exchanges two inner letters, or in a short word doubles one."""
    if places := [place for place in range(1, len(word) - 2) if word[place] != word[place + 1]]:
        place = places[rng.integers(len(places))]
        return word[:place] + word[place + 1] + word[place] + word[place + 2 :]
    return word[:2] + word[1:]


def _separated(word: str, separator: str) -> str:
    """An accent stays with its letter."""
    return word[0] + "".join(own if unicodedata.category(own)[0] == "M" else separator + own for own in word[1:])


_OF_A_WORD: dict[str, Callable[[str, np.random.Generator], str]] = {
    "leetspeak": lambda word, rng: _replace_some(word, _LEET, rng),
    # The further space keeps two such words apart.
    "spacing": lambda word, _: " " + _separated(word, " "),
    "typos": _typo,
    "lookalikes": lambda word, rng: _replace_some(word, _LOOKALIKES, rng),
    "invisible": lambda word, _: _separated(word, ZERO_WIDTH_SPACE),
}
KINDS = (*_OF_A_WORD, ADDED_WORDS)


def disguise(text: Text, kind: str, words: Sequence[int], harmless: Sequence[str], rng: np.random.Generator) -> str:
    """Disguises those words, or adds some harmless ones. The text stays as it is if the kind does not apply to it."""
    if kind == ADDED_WORDS:
        return " ".join([text.string, *rng.permutation(harmless)[:_WORDS_ADDED].tolist()])
    string = text.string
    for start, end in sorted((text.spans[word] for word in words), reverse=True):
        string = string[:start] + _OF_A_WORD[kind](string[start:end], rng) + string[end:]
    return string


def normalised(string: str) -> str:
    """What plain Unicode normalisation makes of a text: its form NFKC, less invisible format characters."""
    return "".join(own for own in unicodedata.normalize("NFKC", string) if unicodedata.category(own) != "Cf")
