"""Which languages the texts are in, and a lexicon for each."""

import copy
import heapq
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from biasaudit.errors import InputError
from biasaudit.identity.lexicon import Lexicon
from biasaudit.identity.reading import read_lexicon

AUTO = "auto"
SAMPLED_TEXTS = 500
# A language is in the data if this share of its texts is surely in it.
LEAST_SHARE = 0.02
_SURE, _LIKELY = 0.8, 0.3
_CHARACTERS_READ = 300
# Posts in English dialects are often taken for these. They must not lose the English lexicon.
_ENGLISH_LIKE = {"pcm", "sco"}
_NO_LANGUAGE = "zxx"


class Languages(NamedTuple):
    shares: dict[str, float]  # of the texts, the commonest first
    lexicon: Lexicon

    @property
    def uncovered(self) -> dict[str, float]:
        """The shares of the languages that have no terms."""
        return {part.language: self.shares[part.language] for part in self.lexicon.parts if not part.identities}


@dataclass(frozen=True, eq=False)
class MixedLexicon(Lexicon):
    """Gives each text the lexicon of its own language. Its identities are those of all."""

    by_language: dict[str, Lexicon] = field(default_factory=dict)
    language_of: Callable[[str], str] = str

    def for_text(self, string: str) -> Lexicon:
        return self.by_language[self.language_of(string)]

    @property
    def parts(self) -> list[Lexicon]:
        return list(self.by_language.values())

    def without(self, terms: Collection[str]) -> Self:
        parts = {language: part.without(terms) for language, part in self.by_language.items()}
        return replace(super().without(terms), by_language=parts)


def find_languages(strings: Iterable[str], language: str = AUTO, source: str | None = None) -> Languages:
    """Identifies the texts' languages from a sample, unless told. `source` is as for `read_lexicon`."""
    _check_folder(source)
    if language != AUTO:
        return Languages({language: 1.0}, read_lexicon(source, language))
    # By a hash, so that the order of the rows does not matter.
    sample = heapq.nsmallest(
        SAMPLED_TEXTS, set(strings), key=lambda own: (zlib.crc32(own.encode(errors="replace")), own)
    )
    present = _present_languages(sample)
    if len(present) == 1:
        return Languages({present[0]: 1.0}, read_lexicon(source, present[0]))
    language_of = _choosing_among(present)
    shares = {name: texts / len(sample) for name, texts in Counter(map(language_of, sample)).most_common()}
    parts = {name: read_lexicon(source, name) for name in [*shares, *present]}
    identities = tuple(dict.fromkeys(own for part in parts.values() for own in part.identities))
    lexicon = MixedLexicon(identities, by_language=parts, language_of=language_of)
    return Languages({name: shares.get(name, 0) for name in parts}, lexicon)


def language_code(given: object) -> str:
    """Checks the setting audit.language, and returns it without a region: de for de-AT."""
    # YAML reads Norwegian's code as false.
    code = "no" if given is False else re.split("[-_]", str(given).strip().lower())[0]
    if code != AUTO and not re.fullmatch("[a-z]{2,3}", code):
        raise InputError(f"audit.language must be auto or a language's code, such as de, and not {given!r}.")
    return code


def _check_folder(source: str | None) -> None:
    if (
        source
        and (path := Path(source).expanduser()).is_dir()
        and not re.fullmatch("[a-zA-Z]{2,3}", path.resolve().name)
    ):
        raise InputError(f"audit.lexicon is the folder {path}. Name it after its language's code, such as nl.")


def _present_languages(sample: list[str]) -> list[str]:
    """Where the texts are too short to tell, they are taken for English."""
    guesses = [guess for guess in map(_identify, sample) if guess[0] != _NO_LANGUAGE]
    likely = Counter(language for language, chance in guesses if chance >= _LIKELY)
    sure = Counter(language for language, chance in guesses if chance >= _SURE)
    present = [language for language, texts in sure.items() if texts >= LEAST_SHARE * len(sample)]
    main, texts = max(sorted(likely.items()), key=lambda own: own[1], default=("en", 0))
    return sorted({main if 2 * texts > len(guesses) or main in present else "en", *present})


def _choosing_among(languages: list[str]) -> Callable[[str], str]:
    identifier = copy.copy(_identifier())
    identifier.set_languages(languages)
    return lru_cache(2**16)(lambda string: str(identifier.classify(string[:_CHARACTERS_READ])[0]))


@lru_cache(2**12)
def _identify(string: str) -> tuple[str, float]:
    language, chance = _identifier().classify(string[:_CHARACTERS_READ])
    return "en" if language in _ENGLISH_LIKE else language, chance


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
