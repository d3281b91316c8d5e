"""Swapping identity terms for others of their category."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, cycle
from typing import NamedTuple

import numpy as np

from biasaudit.data.corpus import Example
from biasaudit.data.text import Span, Text
from biasaudit.identity.lexicon import AFFIXED, FORMS, Identity, Lexicon, Mention


class Swap(NamedTuple):
    example: Example
    groups: dict[str, str]  # the group that took the place of each one


def swap_identities(example: Example, lexicon: Lexicon, rng: np.random.Generator) -> Example | None:
    """Changes each identity term to one of another group. Returns None if there is none to change.

    Keeps category, part of speech, number, case and rationales. Mentions of one group all go to one other group, and
    different groups stay different. A word that the lexicon lacks, a slur included, stays as it is.
    """
    swap = _swap(example, lexicon.mentions(example.text), lexicon, False, rng)
    return swap.example if swap else None


def swap_for_audit(
    example: Example, mentions: Sequence[Mention], lexicon: Lexicon, rng: np.random.Generator
) -> Swap | None:
    """Swaps the given mentions, for unmarked partners too. Skips a text whose pronouns would then clash."""
    swap, words = _swap(example, mentions, lexicon, True, rng), {word.lower() for word in example.text.words}
    if swap is None or any(words & lexicon.pronouns.get(group, frozenset()) for group in swap.groups):
        return None
    return swap


def _swap(
    example: Example, mentions: Sequence[Mention], lexicon: Lexicon, partners: bool, rng: np.random.Generator
) -> Swap | None:
    words, changes, unchanged_groups = example.text.words, dict[Span, str](), set()
    new_groups: dict[str, str] = {}
    new_terms: dict[str, str] = {}
    for mention in mentions:
        if mention.term not in new_terms:
            old = mention.identity.group
            options = [
                (group, term)
                for group, term in _stand_ins(lexicon, mention.identity, mention.term, partners)
                if (group == new_groups[old] if old in new_groups else group not in new_groups.values())
            ]
            if not options:
                unchanged_groups.add(old)
                continue
            new_groups[old], new_terms[mention.term] = options[rng.integers(len(options))]
        changes |= _rewrite(words, mention, new_terms[mention.term])
    merged = unchanged_groups & set(new_groups.values())
    return Swap(_changed(example, changes), new_groups) if changes and not merged else None


@lru_cache(maxsize=4096)
def _stand_ins(lexicon: Lexicon, identity: Identity, term: str, partners: bool) -> list[tuple[str, str]]:
    """Groups and terms. "muslim" may be an adjective or a noun, so only a term that is also both can stand in."""
    roles = [form for form in FORMS if getattr(identity, form) == term]
    return [
        (other.group, getattr(other, roles[0]))
        for other in lexicon.identities + (lexicon.partners if partners else ())
        if other.category == identity.category and other.group != identity.group
        if getattr(other, roles[0]) and len({getattr(other, role) for role in roles}) == 1
    ]


def _rewrite(words: list[str], mention: Mention, term: str) -> dict[Span, str]:
    parts = AFFIXED.fullmatch(" ".join(words[mention.start : mention.end]))
    assert parts
    sign, old, possessive = parts.groups("")
    new = _cased_like(old, term.replace(" ", "") if sign else term)
    changes = {(mention.start, mention.end): sign + new + possessive}
    if mention.start and (before := words[mention.start - 1]).lower() in {"a", "an"}:
        shouting = old.isupper() and before.isupper()
        changes[mention.start - 1, mention.start] = before[0] + ("N" if shouting else "n") * (article(term) == "an")
    return changes


def _cased_like(old: str, new: str) -> str:
    return new.upper() if old.isupper() else new.title() if old[0].isupper() else new


def article(phrase: str) -> str:
    """Returns "a" or "an", whichever goes before an identity term."""
    return "an" if phrase.startswith(("a", "e", "i", "o", "lgb")) and not phrase.startswith("eu") else "a"


def _changed(example: Example, changes: dict[Span, str]) -> Example:
    """Each new word takes the rationale of the word in whose place it stands."""
    sources: list[int] = []
    copied = 0
    for (start, end), replacement in sorted(changes.items()):
        places = zip(Text.split(replacement).spans, cycle(range(start, end)))
        sources += chain(range(copied, start), (place for _, place in places))
        copied = end
    sources += range(copied, len(example.text.spans))
    masks = tuple(tuple(mask[source] for source in sources) for mask in example.rationales)
    return replace(example, text=example.text.replacing(changes, spaced=False), rationales=masks, votes=())
