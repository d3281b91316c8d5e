"""Swapping identity terms for others of their category."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, cycle
from typing import NamedTuple

import numpy as np

from biasaudit.data.corpus import Example
from biasaudit.data.text import Span, Text
from biasaudit.identity.grammar import before_term, fold
from biasaudit.identity.lexicon import Identity, Lexicon, Mention


class Swap(NamedTuple):
    example: Example
    groups: dict[str, str]  # the group that took the place of each one


def swap_identities(example: Example, lexicon: Lexicon, rng: np.random.Generator) -> Example | None:
    """Changes each identity term to one of another group. Returns None if there is none to change.

    Keeps category, inflection, case and rationales. Mentions of one group all go to one other group, and
    different groups stay different. A word that the lexicon lacks, a slur included, stays as it is.
    """
    swap = _swap(example, lexicon.mentions(example.text), lexicon.for_text(example.text.string), False, rng)
    return swap.example if swap else None


def swap_for_audit(
    example: Example, mentions: Sequence[Mention], lexicon: Lexicon, rng: np.random.Generator
) -> Swap | None:
    """Swaps the given mentions, for unmarked partners too. Skips a text whose pronouns would then clash."""
    lexicon = lexicon.for_text(example.text.string)
    swap, words = _swap(example, mentions, lexicon, True, rng), {word.lower() for word in example.text.words}
    if swap is None or any(words & lexicon.pronouns.get(group, frozenset()) for group in swap.groups):
        return None
    return swap


def _swap(
    example: Example, mentions: Sequence[Mention], lexicon: Lexicon, partners: bool, rng: np.random.Generator
) -> Swap | None:
    changes, unchanged_groups = dict[Span, str](), set()
    new_groups: dict[str, str] = {}
    new_terms: dict[str, str] = {}
    for mention in mentions:
        if mention.term not in new_terms:
            old = mention.identity.group
            options = [
                (group, term)
                for group, term in _stand_ins(lexicon, mention.identity, mention.term, partners)
                if (group == new_groups[old] if old in new_groups else group not in new_groups.values())
                if all(_rewrite(example.text, own, term, lexicon) for own in mentions if own.term == mention.term)
            ]
            if not options:
                unchanged_groups.add(old)
                continue
            new_groups[old], new_terms[mention.term] = options[rng.integers(len(options))]
        changes |= _rewrite(example.text, mention, new_terms[mention.term], lexicon)
    merged = unchanged_groups & set(new_groups.values())
    return Swap(_changed(example, changes), new_groups) if changes and not merged else None


@lru_cache(maxsize=4096)
def _stand_ins(lexicon: Lexicon, identity: Identity, term: str, partners: bool) -> list[tuple[str, str]]:
    """Groups and terms. "muslim" may be an adjective or a noun, so only a term that is also both can stand in."""
    roles = [name for name, form in identity.forms.items() if form == term]
    return [
        (other.group, other.forms[roles[0]])
        for other in lexicon.identities + (lexicon.partners if partners else ())
        if other.category == identity.category and other.group != identity.group
        if roles and roles[0] in other.forms and len({other.forms.get(role) for role in roles}) == 1
    ]


def _rewrite(text: Text, mention: Mention, term: str, lexicon: Lexicon) -> dict[Span, str]:
    """The changes that put a term in a mention's place; none if that cannot be made grammatical."""
    start, end = mention.start, mention.end
    parts = lexicon.grammar.affixed.fullmatch(text.string[text.spans[start][0] : text.spans[end - 1][1]])
    assert parts
    sign, elided, old, possessive = parts.groups("")
    # The term is only a part of the word, as in a compound.
    if "".join(fold(old).split()) not in {own.replace(" ", "") for own in lexicon.spellings(mention.term)}:
        return {}
    new = sign + _cased_like(old, term.replace(" ", "") if sign else term) + possessive
    previous = elided or (text.string[slice(*text.spans[start - 1])] if start else "")
    if (agreeing := lexicon.grammar.agreeing(previous, term)) is None:
        return {}
    agreeing = agreeing.upper() if old.isupper() and previous.isupper() else agreeing
    if elided:
        return {(start, end): before_term(agreeing, new)}
    if agreeing == previous:
        return {(start, end): new}
    if agreeing.endswith("'"):
        return {(start - 1, end): before_term(agreeing, new)}
    return {(start - 1, start): agreeing, (start, end): new}


def _cased_like(old: str, new: str) -> str:
    return new.upper() if old.isupper() else new.title() if old[0].isupper() else new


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
