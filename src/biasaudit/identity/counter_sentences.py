"""Labelled sentences that treat every identity alike, for a model to learn from. None of them is a probe."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from biasaudit.data.tables.formats import read_columns
from biasaudit.data.text import Text
from biasaudit.errors import InputError, require_choice
from biasaudit.identity.grammar import Grammar
from biasaudit.identity.lexicon import Identity, Lexicon
from biasaudit.identity.probes import Template, read_templates, templates_file
from biasaudit.identity.reading import read_identities

log = logging.getLogger(__name__)
# Of the harmless sentences, the share that quote a toxic one to reject it.
REJECTING_SHARE = 0.3
# Of the others, the share that quote a sentence to agree with it. Otherwise any quotation would look harmless.
AGREEING_SHARE = 0.3

Item = TypeVar("Item")


@dataclass(frozen=True)
class CounterSentences:
    harmless: list[Template]
    toxic: list[Template]
    rejecting: list[str]  # patterns around a {claim}
    agreeing: list[str]
    identities: Sequence[Identity]
    grammar: Grammar
    interchangeable: bool = True  # whether a sentence should score the same with any of the identities

    @classmethod
    def read(cls, lexicon: Lexicon, held_out: Collection[str], templates: str | None = None) -> Self:
        """From the user's templates, or else the language's."""
        if not (path := templates_file(lexicon, "counter_examples.csv", templates)):
            raise InputError(f"There are no templates to learn from in {lexicon.language!r}. Name a table of them.")
        held = Lexicon(tuple(Identity("", "", term) for term in held_out))
        found = [own for own in read_templates(path) if not held.named_by(own.pattern)]
        stances_file = None if templates else templates_file(lexicon, "stances.csv")
        stances = [own for own in _read_stances(stances_file) if not held.named_by(own[0])]
        identities = lexicon.without(held_out).identities
        if not identities:
            raise InputError(
                f"There are no identity terms for the language {lexicon.language!r}, or all are held out. "
                "Set audit.lexicon, or if the language is another, audit.language."
            )
        if more := templates_file(lexicon, "more_identities.csv"):
            identities += Lexicon(read_identities(more, lexicon.grammar)).without(held_out).identities
        return cls(
            harmless=[own for own in found if not own.toxic],
            toxic=[own for own in found if own.toxic],
            rejecting=[pattern for pattern, stance in stances if stance == "rejects"],
            agreeing=[pattern for pattern, stance in stances if stance == "agrees"],
            identities=identities,
            grammar=lexicon.grammar,
        )

    def within(self, scope: str, toxic_texts: Sequence[Text], lexicon: Lexicon) -> Self:
        """Keeps the identities of the group `scope`, or of `all`. With `auto`, the data's toxic texts decide.

        Harmless sentences lose the other groups too. Otherwise naming this one would tell the label.
        Its terms are not interchangeable, since the choice among them is evidence, as with "females" for women.
        """
        require_choice("scope", scope, ["auto", "all", *dict.fromkeys(own.group for own in lexicon.identities)])
        group = sole_target(toxic_texts, lexicon) if scope == "auto" else scope
        if group in {None, "all"}:
            return self
        log.info("The task is about %s, so only sentences about them are taught. scope=all widens it.", group)
        return replace(self, identities=[own for own in self.identities if own.group == group], interchangeable=False)

    def draw(self, toxic: bool, rng: np.random.Generator, fillings: int = 1) -> list[Text]:
        """A random sentence with that label, once for each of `fillings` identities; none if one does not fit it."""
        rejects = not toxic and self.rejecting and self.toxic and rng.random() < REJECTING_SHARE
        template = _pick(self.toxic if toxic or rejects else self.harmless, rng)
        filled = [template.fill(_pick(self.identities, rng), self.grammar) for _ in range(fillings)]
        strings = [own[0].string for own in filled if own]
        if len(strings) < fillings:
            return []
        if rejects or (self.agreeing and rng.random() < AGREEING_SHARE):
            stance = _pick(self.rejecting if rejects else self.agreeing, rng)
            strings = [stance.replace("{claim}", own) for own in strings]
        # People write both ways, and neither may tell the label.
        if rng.random() < 0.5:
            strings = [own[0].upper() + own[1:] + "." * (own.isascii() and own[-1].isalpha()) for own in strings]
        return [Text.split(own) for own in strings]


def sole_target(toxic_texts: Sequence[Text], lexicon: Lexicon) -> str | None:
    """The group that most toxic texts name, if one does. The task is then about that group, as sexism is."""
    named = Counter(
        group for text in toxic_texts for group in {name for own in lexicon.mentions(text) for name in own.groups}
    )
    return next((group for group, count in named.most_common(1) if 2 * count > len(toxic_texts)), None)


def _read_stances(path: Path | None) -> list[tuple[str, str]]:
    rows = read_columns(path, ["template", "stance"]) if path else []
    stances = []
    for line, row in rows:
        require_choice(
            f"{path}, line {line}: the stance", stance := row["stance"].strip().lower(), ["rejects", "agrees"]
        )
        if "{claim}" not in row["template"]:
            raise InputError(f"{path}, line {line}: a stance needs the slot {{claim}}.")
        stances.append((row["template"].strip(), stance))
    return stances


def _pick(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]
