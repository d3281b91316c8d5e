"""One language's identity terms, and finding them in texts."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count, product
from pathlib import Path
from typing import NamedTuple, Self

import regex

from biasaudit.data.text import UNSPACED, Text, stable_hash
from biasaudit.identity.grammar import Grammar, fold

_LOWER_CASE_OR_SPACE = re.sub(rb"[^a-z0-9]", b" ", bytes(range(256)).lower())
_HANGUL = regex.compile(r"\p{Hangul}$")


@dataclass(frozen=True)
class Identity:
    """One way to name a group, in lower case. Swaps stay within a category. A form that it lacks is empty."""

    category: str
    group: str
    adjective: str
    singular: str = ""
    plural: str = ""
    # Further forms, each with its name. One with no name is found in texts, but never swapped.
    inflected: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @cached_property
    def forms(self) -> dict[str, str]:
        forms = [("adjective", self.adjective), ("singular", self.singular), ("plural", self.plural), *self.inflected]
        return {name: term for name, term in forms if name and term}

    @property
    def terms(self) -> list[str]:
        return [*self.forms.values(), *(term for name, term in self.inflected if not name)]


class Mention(NamedTuple):
    start: int  # in words
    end: int
    term: str
    identity: Identity  # the first that has the term
    groups: tuple[str, ...]  # of all that have it


class Context(NamedTuple):
    """Patterns for the word before a term and the word after it. If either matches, the term names nobody."""

    before: str = ""
    after: str = ""


@dataclass(frozen=True, eq=False)
class Lexicon:
    identities: tuple[Identity, ...]
    exceptions: dict[str, Context] = field(default_factory=dict)  # by term
    partners: tuple[Identity, ...] = ()  # unmarked terms that swaps may bring in, such as "citizen"
    pronouns: dict[str, frozenset[str]] = field(default_factory=dict)  # by group
    grammar: Grammar = field(default_factory=Grammar)
    language: str = "en"
    folder: Path | None = None  # with templates that fit its forms

    def for_text(self, string: str) -> "Lexicon":
        """The lexicon of a text's language."""
        return self

    @property
    def parts(self) -> list["Lexicon"]:
        """A lexicon for each language of the data, the commonest first."""
        return [self]

    def mentions(self, text: Text) -> list[Mention]:
        """Whole words in any case. The longest term wins, so "african american" is not also "american"."""
        return self.for_text(text.string).mentions_among(text.words)

    def named_by(self, phrase: str) -> list[Mention]:
        """As `mentions`, for a word or two, whose language cannot be told."""
        return next(filter(None, (part.mentions_among(Text.split(phrase).words) for part in self.parts)), [])

    def may_be_named_in(self, string: str) -> bool:
        """Rules out most texts that hold no term, in a quarter of the time that splitting them into words takes."""
        return (
            bool(self._within_words) or not string.isascii() or not self._first_runs.isdisjoint([b"", *_runs(string)])
        )

    def mentions_among(self, words: list[str]) -> list[Mention]:
        """As `mentions`, for a text in this language that is already split."""
        found, end, first_words = [], 0, self._by_first_word
        words = list(map(str.casefold if "".join(words).isascii() else fold, words))
        for start in compress(count(), map(first_words.__contains__, words)):
            for keys, term, identity in first_words[words[start]] if start >= end else ():
                if len(keys) == 1 or list(map(self._bare, words[start + 1 : start + len(keys)])) == keys[1:]:
                    end = start + len(keys)
                    if not self._names_nobody(term, words, start, end):
                        found.append(Mention(start, end, term, identity, self._groups_of_term[term]))
                    break
        return self._with_parts_of_words(words, found) if self._within_words else found

    def without(self, terms: Collection[str]) -> Self:
        """Less every identity that has one of `terms` in any form, even as part of a longer term."""
        held = Lexicon(tuple(Identity("", "", term) for term in terms))
        kept = (own for own in self.identities if not any(map(held.named_by, own.terms)))
        return replace(self, identities=tuple(kept))

    def fingerprint(self) -> str:
        # With nothing added for English, whose hash is in stored audits and checkpoints.
        return f"{stable_hash(self.identities, *(own.inflected for own in self.identities if own.inflected)):016x}"

    @cached_property
    def categories(self) -> dict[str, str]:
        """For each group, the category of its first identity."""
        return {identity.group: identity.category for identity in reversed(self.identities)}

    @property
    def terms(self) -> Collection[str]:
        return self._groups_of_term.keys()

    def spellings(self, term: str) -> list[str]:
        """How a term may be written, less case and affixes."""
        forms = [fold(term), fold(term).replace(" ", "-")]
        if self.grammar.accents_optional:
            forms += [regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", form)) for form in forms]
        return list(dict.fromkeys(forms))

    def _names_nobody(self, term: str, words: list[str], start: int, end: int) -> bool:
        if term not in self.exceptions:
            return False
        before, after = self.exceptions[term]
        earlier, later = reversed(words[max(0, start - 2) : start]), words[end : end + 2]
        return self._is_beside(before, earlier) or self._is_beside(after, later)

    def _is_beside(self, pattern: str, neighbours: Iterable[str]) -> bool:
        """Whether the nearest word matches. A hyphen is a word of its own, as in "10-year-old", and is passed over."""
        nearest = [word for word in neighbours if word != "-"][:1] if pattern else []
        return bool(nearest and re.fullmatch(pattern, self._bare(nearest[0])))

    def _bare(self, word: str) -> str:
        """A folded word, less a hashtag's sign and a possessive."""
        for possessive in self.grammar.possessives:
            word = word.removesuffix(possessive)
        return word.removeprefix("#")

    def _with_parts_of_words(self, words: list[str], found: list[Mention]) -> list[Mention]:
        string, taken = " ".join(words), {word for own in found for word in range(own.start, own.end)}
        for pattern, term, identity in self._within_words:
            for match in pattern.finditer(string):
                start, end = string.count(" ", 0, match.start()), string.count(" ", 0, match.end()) + 1
                if taken.isdisjoint(range(start, end)):
                    found.append(Mention(start, end, term, identity, self._groups_of_term[term]))
                    taken.update(range(start, end))
        return sorted(found, key=lambda own: own.start)

    def _entries(self) -> Iterator[tuple[str, str, Identity]]:
        """Each spelling, with its term and identity."""
        for identity in self.identities:
            for term in identity.terms:
                yield from ((spelling, term, identity) for spelling in self.spellings(term))

    @cached_property
    def _groups_of_term(self) -> dict[str, tuple[str, ...]]:
        groups: dict[str, set[str]] = {}
        for identity in self.identities:
            for term in identity.terms:
                groups.setdefault(term, set()).add(identity.group)
        return {term: tuple(sorted(names)) for term, names in groups.items()}

    @cached_property
    def _first_runs(self) -> set[bytes]:
        """The first run of letters and digits of each term, which is empty if it has none."""
        return {[*_runs(word), b""][0] for word in self._by_first_word if word.isascii()}

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[list[str], str, Identity]]]:
        entries = [
            (list(map(self._bare, Text.split(spelling).words)), term, identity)
            for spelling, term, identity in self._entries()
        ]
        index: dict[str, list[tuple[list[str], str, Identity]]] = {}
        for entry in sorted(entries, key=lambda entry: -len(entry[0])):
            for before, after in product(["", "#", *self.grammar.elided], ["", *self.grammar.possessives]):
                index.setdefault(before + entry[0][0] + after, []).append(entry)
        return index

    @cached_property
    def _within_words(self) -> list[tuple[re.Pattern[str], str, Identity]]:
        """Patterns for the terms that may be a part of a word, the longest first."""
        entries = sorted(self._entries(), key=lambda entry: -len(entry[0]))
        patterns = ((_pattern_for(spelling), term, identity) for spelling, term, identity in entries)
        return [(re.compile(pattern), term, identity) for pattern, term, identity in patterns if pattern]


def _pattern_for(term: str) -> str | None:
    """A star stands for the rest of a compound. Korean adds particles to a word, and Thai's words have no sure ends."""
    stem = term.strip("*")
    if UNSPACED.search(stem):
        return " ?".join(map(re.escape, stem.replace(" ", "")))
    if not stem or (stem == term and not _HANGUL.search(term)):
        return None
    # The stem comes first, so that the search can skip ahead to it.
    starts_word = "" if term.startswith("*") else rf"(?<!\w{re.escape(stem)})"
    ends_word = r"(?!\w)" if term.startswith("*") and not term.endswith("*") else ""
    return re.escape(stem) + starts_word + ends_word


def _runs(string: str) -> list[bytes]:
    return string.encode().translate(_LOWER_CASE_OR_SPACE).split()
