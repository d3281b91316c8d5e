"""A text and its words."""

import hashlib
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Self

import regex

from biasaudit.errors import InputError

Span = tuple[int, int]
# Far past any post, and past what the longest-sighted encoder reads.
MAX_CHARACTERS = 100_000

_LETTER = r"(?:(?![\p{Han}\p{Hiragana}])[\p{L}\p{N}_][\p{M}\u200c\u200d]*)"
# The words in a chunk, which is a run of characters with no space in it.
_WORD = regex.compile(
    rf"""
      (?:https?://|www\.)[^<>"]*[^<>".,;:!?)\]']       # an address, less the punctuation after it
    | <\w+> | \[[A-Z]+\]                               # a placeholder: <user>, [URL]
    | [@\#]?{_LETTER}+(?:['’*]+{_LETTER}+)*            # a word, mention, hashtag, contraction or st*rred word
    | (\p{{P}})\1+                                     # !!!
    | \X                                               # any other character, a joined emoji included
    """,
    regex.VERBOSE,
)
# A common kind of chunk, which this splits as _WORD does in a fifth of the time.
_PLAIN_CHUNK = re.compile(r"([@#]?\w+)([.,!?]?)", re.ASCII)
# Scripts that put no space between words, which ICU finds with its dictionaries. A Chinese character stands alone.
UNSPACED = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")

_ADDRESSES = regex.compile(r"(?:https?://|www\.)\S+|@\w+|<(?:user|url)>|\[(?:user|url)\]")
_SIGNS_OF_ADDRESSES = ("@", "://", "www.", "<u", "[u")
_RETWEET = regex.compile(r"\s*rt\b")
_NOT_CONTENT = regex.compile(r"[\p{P}\p{Cf}\s]")
_ASCII_NOT_CONTENT = bytes(code for code in range(128) if _NOT_CONTENT.match(chr(code)))


@lru_cache(2**16)
def _words_in_chunk(chunk: str) -> tuple[str, ...]:
    plain = _PLAIN_CHUNK.fullmatch(chunk)
    words = filter(None, plain.groups()) if plain else (match[0] for match in _WORD.finditer(chunk))
    if chunk.isascii() or not UNSPACED.search(chunk):
        return tuple(words)
    from icu4py.breakers import WordBreaker

    return tuple(part for word in words for part in (WordBreaker(word, "und") if _is_unspaced(word) else [word]))


def _is_unspaced(word: str) -> bool:
    return bool(UNSPACED.search(word)) and not word.startswith(("@", "http", "www."))


class Text:
    """A string, with the half-open character span of each of its words. It is never changed.

    Spans that are not given are found on first use, since they take several times the memory of the string.
    """

    __slots__ = ("_spans", "string")

    def __init__(self, string: str, spans: tuple[Span, ...] | None = None) -> None:
        self.string, self._spans = string, spans

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and self.string == other.string and self.spans == other.spans

    def __hash__(self) -> int:
        return hash(self.string)

    def __repr__(self) -> str:
        return f"Text({self.string!r})"

    @classmethod
    def split(cls, string: str) -> Self:
        return cls(string)

    @classmethod
    def join(cls, words: Sequence[str]) -> Self:
        """From a dataset's own tokens."""
        spans, start = [], 0
        for word in words:
            spans.append((start, start + len(word)))
            start += len(word) + 1
        return cls(" ".join(words), tuple(spans))

    @property
    def spans(self) -> tuple[Span, ...]:
        if self._spans is None:
            spans, end = [], 0
            for word in self.words:
                start = self.string.index(word, end)
                spans.append((start, end := start + len(word)))
            self._spans = tuple(spans)
        return self._spans

    @property
    def words(self) -> list[str]:
        if self._spans is not None:
            return [self.string[start:end] for start, end in self._spans]
        words: list[str] = []
        for chunk in self.string.split():
            if chunk.isalnum() and chunk.isascii():
                words.append(chunk)
            else:
                words += _words_in_chunk(chunk)
        return words

    @property
    def is_blank(self) -> bool:
        """Whether it has no word."""
        return not (self.string.strip() if self._spans is None else self._spans)

    def phrases(self) -> list[tuple[str, ...]]:
        """Each word, and each pair of different words that stand side by side, once each and in lower case."""
        words = [word.lower() for word in self.words]
        pairs = [(one, other) for one, other in pairwise(words) if one != other and (one[:1] + other[:1]).isalnum()]
        return list(dict.fromkeys([*zip(words), *pairs]))

    def first(self, count: int) -> "Text":
        if count >= len(self.spans):
            return self
        return Text(self.string[: self.spans[count - 1][1]] if count else "", self.spans[:count])

    def longest_start(self, fits: Callable[[str], bool]) -> "Text":
        """The text itself if it fits, and otherwise as many of its first words as do."""
        if fits(self.string):
            return self
        return self.first(bisect_left(range(1, len(self.spans)), True, key=lambda n: not fits(self.first(n).string)))

    def last(self, count: int) -> "Text":
        """The last `count` words, with the space before them."""
        if count >= len(self.spans):
            return self
        cut = self.spans[-count - 1][1]
        return Text(self.string[cut:], tuple((start - cut, end - cut) for start, end in self.spans[-count:] if count))

    def owners(self, finer: "Text") -> list[int]:
        """For each word of another split of the same string, the word here in which it starts."""
        ends = [end for _, end in self.spans]
        return [min(bisect_right(ends, start), len(ends) - 1) for start, _ in finer.spans]

    def keeping(self, keep: Iterable[bool]) -> str:
        """The string with the other words deleted. Neighbours keep their spacing; a gap becomes one space."""
        parts: list[str] = []
        previous = -1
        for index, kept in enumerate(keep):
            if kept:
                start, end = self.spans[index]
                if index == previous + 1:
                    start = self.spans[previous][1] if index else 0
                elif parts:
                    parts.append(" ")
                parts.append(self.string[start : end if index + 1 < len(self.spans) else None])
                previous = index
        return "".join(parts) if self.spans else self.string

    def filling(self, keep: Sequence[bool], filler: Sequence[str]) -> str:
        """The string with each other word replaced by the word of `filler` in its place, or with none deleted."""
        if not filler:
            return self.keeping(keep)
        absent = {(index, index + 1): filler[index % len(filler)] for index, kept in enumerate(keep) if not kept}
        return self.replacing(absent, split=False).string

    def replacing(self, changes: Mapping[Span, str], *, split: bool = True, spaced: bool = True) -> "Text":
        """With ranges of words replaced. A replacement is split into words, or without `split` stands as one.

        `spaced` puts a space on each side of a change, so that no two words fuse; otherwise the gaps stay as they are.
        """
        spans: list[Span] = []
        string, copied = "", 0
        for (start, end), replacement in [*sorted(changes.items()), ((len(self.spans), 0), "")]:
            for index in range(copied, start):
                gap = " " if spaced and index == copied else self._gap_before(index)
                word = self.string[slice(*self.spans[index])]
                string += gap * bool(spans) + word
                spans.append((len(string) - len(word), len(string)))
            if replacement := replacement.strip():
                string += (" " if spaced else self._gap_before(start)) * bool(spans)
                new = Text.split(replacement).spans if split else [(0, len(replacement))]
                spans += [(len(string) + first, len(string) + last) for first, last in new]
                string += replacement
            copied = end
        return Text(string, tuple(spans)) if changes else self

    def _gap_before(self, word: int) -> str:
        return self.string[self.spans[word - 1][1] : self.spans[word][0]]


def check_length(string: str) -> None:
    """Refuses a text that is longer than the limit."""
    if len(string) > MAX_CHARACTERS:
        raise InputError(f"A text has {len(string):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")


def content_of(string: str) -> str:
    """What copies of a post share: its text less case, spacing, punctuation, handles and links."""
    string = unicodedata.normalize("NFKC", string).casefold()
    if retweet := _RETWEET.match(string):
        string = string[retweet.end() :]
    if any(map(string.__contains__, _SIGNS_OF_ADDRESSES)):
        string = _ADDRESSES.sub("", string)
    # The pattern would delete these too, but from bytes they go twenty times as fast.
    string = string.encode(errors="surrogatepass").translate(None, _ASCII_NOT_CONTENT).decode(errors="surrogatepass")
    return string if string.isascii() else str(_NOT_CONTENT.sub("", string))


def content_hash(string: str) -> int:
    """A hash that the copies of a text share."""
    return short_hash(content_of(string))


def short_hash(*parts: object) -> int:
    """Hashes to 52 bits, which every reader of JSON holds exactly."""
    return stable_hash(*parts) >> 12


def stable_hash(*parts: object) -> int:
    """Hashes to 64 bits that are the same in every process, for seeded choices that ignore order."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())
