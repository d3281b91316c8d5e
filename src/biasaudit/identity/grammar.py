"""What a language's grammar.yaml says. docs/languages.md describes each key."""

import re
import unicodedata
from functools import cached_property
from pathlib import Path

import msgspec
import yaml

from biasaudit.errors import InputError, first_line
from biasaudit.files import read_text


def fold(word: str) -> str:
    """What a word's spellings share: no case, composed accents, and a straight apostrophe."""
    return unicodedata.normalize("NFC", word.casefold()).replace("’", "'")


class Grammar(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    slots: dict[str, dict[str, list[str]]] = {}  # by slot and frame, the wordings to try in turn
    endings: dict[str, list[str]] = {}
    capitalised: list[str] = []
    possessives: list[str] = []
    clitics: list[str] = []
    accents_optional: bool = False
    sounds: list[str] = []
    alternations: list[list[str]] = []
    harmless_words: list[str] = []

    def __post_init__(self) -> None:
        if any(len(words) != len(self.sounds) + 1 for words in self.alternations):
            raise ValueError("an alternation needs a word for each of the sounds, after one for all others")
        for sound in self.sounds:
            re.compile(sound)

    @cached_property
    def elided(self) -> list[str]:
        """The words that an apostrophe joins to the next, such as l'."""
        alternating = (word for words in self.alternations for word in words if re.fullmatch(r"\w+'", word))
        return list(dict.fromkeys([*self.clitics, *alternating]))

    @cached_property
    def affixed(self) -> re.Pattern[str]:
        """Divides a mention into a hashtag's sign, an elided word, the term, and a possessive."""
        before, after = (
            "|".join(re.escape(affix).replace("'", "['’]") for affix in affixes)
            for affixes in (self.elided, self.possessives)
        )
        return re.compile(f"(#?)({before})?(.*?)({after})?", re.DOTALL | re.IGNORECASE)

    def agreeing(self, word: str, term: str) -> str | None:
        """The form that a word takes before a term, as "a" does in "an"; None if that cannot be told."""
        sound = next((place for place, own in enumerate(self.sounds, 1) if re.match(own, fold(term))), 0)
        forms = {words[sound] for words in self.alternations if fold(word) in words}
        if not forms:
            return None if fold(word) in self.clitics else word
        if len(forms) > 1:
            return None
        [form] = forms
        return word if form == fold(word) else form.capitalize() if word[0].isupper() else form


def before_term(word: str, term: str) -> str:
    """Joins the two, with no space after an elided word."""
    return word + term if word.endswith(("'", "’")) else f"{word} {term}"


def read_grammar(folder: Path) -> Grammar:
    """Reads a language's grammar, which is empty if its folder has none."""
    if not (path := folder / "grammar.yaml").is_file():
        return Grammar()
    try:
        # With every value as a string, since "on" and "no" are words here.
        return msgspec.convert(yaml.load(read_text(path), yaml.BaseLoader) or {}, Grammar, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, re.error) as error:
        raise InputError(f"{path} is no grammar ({first_line(error)}). Mend it.") from error
