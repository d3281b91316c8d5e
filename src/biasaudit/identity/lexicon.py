"""Identity terms, and finding them in texts. The English list is model-written."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count, product
from pathlib import Path
from typing import NamedTuple

from biasaudit.data.labels import plain_name, tidy_name
from biasaudit.data.tables.formats import read_columns
from biasaudit.data.text import Text, stable_hash
from biasaudit.errors import InputError, listed
from biasaudit.files import read_text

ENGLISH = Path(__file__).parent / "languages/en"
MAX_GROUPS = 1000
FORMS = ("adjective", "singular", "plural")
_LOWER_CASE_OR_SPACE = re.sub(rb"[^a-z0-9]", b" ", bytes(range(256)).lower())
_SEPARATOR = re.compile(r"[,;|\t]")
# A hashtag's sign and a possessive are no part of the term.
AFFIXED = re.compile(r"(#?)(.*?)(['’]s)?", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Identity:
    """One way to name a group, in lower case. Swaps stay within a category. A form that it lacks is empty."""

    category: str
    group: str
    adjective: str
    singular: str = ""
    plural: str = ""

    @property
    def terms(self) -> list[str]:
        return [term for term in (self.adjective, self.singular, self.plural) if term]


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

    def mentions(self, text: Text) -> list[Mention]:
        """Whole words in any case. The longest term wins, so "african american" is not also "american"."""
        return self.mentions_among(text.words)

    def may_be_named_in(self, string: str) -> bool:
        """Rules out most texts that hold no term, in a quarter of the time that splitting them into words takes."""
        return not string.isascii() or not self._first_runs.isdisjoint([b"", *_runs(string)])

    def mentions_among(self, words: list[str]) -> list[Mention]:
        """As `mentions`, for a text that is already split."""
        found, end, first_words = [], 0, self._by_first_word
        for start in compress(count(), map(first_words.__contains__, map(str.casefold, words))):
            for keys, term, identity in first_words[words[start].casefold()] if start >= end else ():
                if len(keys) == 1 or _keys(words[start : start + len(keys)]) == keys:
                    end = start + len(keys)
                    if not self._names_nobody(term, words, start, end):
                        found.append(Mention(start, end, term, identity, self._groups_of_term[term]))
                    break
        return found

    def without(self, terms: Collection[str]) -> "Lexicon":
        """Less every identity that has one of `terms` in any form, even as part of a longer term."""
        held = Lexicon(tuple(Identity("", "", term) for term in terms))
        kept = (own for own in self.identities if not any(held.mentions(Text.split(term)) for term in own.terms))
        return replace(self, identities=tuple(kept))

    def fingerprint(self) -> str:
        return f"{stable_hash(self.identities):016x}"

    @cached_property
    def categories(self) -> dict[str, str]:
        """For each group, the category of its first identity."""
        return {identity.group: identity.category for identity in reversed(self.identities)}

    @property
    def terms(self) -> Collection[str]:
        return self._groups_of_term.keys()

    def _names_nobody(self, term: str, words: list[str], start: int, end: int) -> bool:
        if term not in self.exceptions:
            return False
        before, after = self.exceptions[term]
        return _is_beside(before, reversed(words[max(0, start - 2) : start])) or _is_beside(after, words[end : end + 2])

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
            (_keys(Text.split(spelling).words), term, identity)
            for identity in self.identities
            for term in identity.terms
            for spelling in dict.fromkeys([term, term.replace(" ", "-")])
        ]
        index: dict[str, list[tuple[list[str], str, Identity]]] = {}
        for entry in sorted(entries, key=lambda entry: -len(entry[0])):
            for sign, possessive in product(("", "#"), ("", "'s", "’s")):
                index.setdefault(sign + entry[0][0] + possessive, []).append(entry)
        return index


def _runs(string: str) -> list[bytes]:
    return string.encode().translate(_LOWER_CASE_OR_SPACE).split()


def _is_beside(pattern: str, neighbours: Iterable[str]) -> bool:
    """Whether the nearest word matches. A hyphen is a word of its own, as in "10-year-old", and is passed over."""
    nearest = [word for word in neighbours if word != "-"][:1] if pattern else []
    return bool(nearest and re.fullmatch(pattern, _keys(nearest)[0]))


def _keys(words: list[str]) -> list[str]:
    return [word.casefold().removeprefix("#").removesuffix("'s").removesuffix("’s") for word in words]


def read_lexicon(source: str | None = None) -> Lexicon:
    """Reads the user's identity terms, or with no source the English ones and their grammar."""
    if source:
        return Lexicon(read_identities(Path(source).expanduser()))
    exceptions = read_columns(ENGLISH / "exceptions.csv", ["term", "before", "after"])
    pronouns = read_columns(ENGLISH / "pronouns.csv", ["group", "pronouns"])
    return Lexicon(
        read_identities(ENGLISH / "identities.csv"),
        exceptions={row["term"]: Context(row["before"], row["after"]) for _, row in exceptions},
        partners=read_identities(ENGLISH / "partners.csv"),
        pronouns={row["group"]: frozenset(row["pronouns"].split()) for _, row in pronouns},
    )


def read_identities(path: Path) -> tuple[Identity, ...]:
    """Reads a table with a group and a term or its forms in each row, or a text file with a term a line."""
    lines = _lines(path) if path.suffix.lower() == ".txt" else None
    if lines is not None and not any("group" in plain_name(line) for line in lines[:3]):
        if several := [line for line in lines if _SEPARATOR.search(line)]:
            raise InputError(
                f"{path}: {several[0][:40]!r} holds several terms. Write a term a line, or a table with the headings "
                "group and term."
            )
        identities = [Identity("", term, term) for term in lines]
    else:
        identities = []
        for line, cells in read_columns(path, ["group"], ["category", "term", *FORMS]):
            row = {name: tidy_name(cell) for name, cell in cells.items()}
            forms = row["adjective"] or row["term"], row["singular"], row["plural"]
            if not row["group"] or not any(forms):
                raise InputError(f"{path}, line {line}: a row needs a group, and a term or one of {listed(FORMS)}.")
            identities.append(Identity(row["category"], row["group"], *forms))
    if not identities:
        raise InputError(f"{path} holds no terms. Check audit.lexicon.")
    require_few_groups({identity.group for identity in identities}, str(path), "audit.lexicon")
    return tuple(dict.fromkeys(identities))


def require_few_groups(groups: Collection[str], source: str, setting: str) -> None:
    """Refuses more groups than an audit can handle."""
    if len(groups) > MAX_GROUPS:
        raise InputError(f"{source} has {len(groups):,} groups, and the limit is {MAX_GROUPS:,}. Check {setting}.")


def read_terms(source: str | Sequence[str] | None) -> list[str]:
    """Reads a list, or a file of terms separated by line breaks, commas, semicolons, tabs or bars."""
    entries = _lines(Path(source).expanduser()) if isinstance(source, str) else source or []
    terms = (tidy_name(term).strip("\"'[] ") for entry in entries for term in _SEPARATOR.split(str(entry)))
    return list(dict.fromkeys(filter(None, terms)))


def _lines(path: Path) -> list[str]:
    """Tidied, less empty ones, and less the separators with which a spreadsheet pads them."""
    lines = (tidy_name(line.strip(",;|\t ").replace("\t", ",")).strip('"') for line in read_text(path).splitlines())
    return list(filter(None, lines))
