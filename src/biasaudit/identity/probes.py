"""Sentences made by putting identity terms into templates. The shipped templates are model-written and -labelled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.labels import means_toxic
from biasaudit.data.tables.formats import read_columns
from biasaudit.data.text import Text
from biasaudit.errors import InputError, listed
from biasaudit.identity.grammar import Grammar, before_term
from biasaudit.identity.lexicon import Identity, Lexicon
from biasaudit.identity.reading import read_identities

_SLOT = re.compile(r"\{\s*(\w*)\s*\}")
# In a slot's wording: a form's name, and any word before it.
_FORM = re.compile(r"(?:(\S+) )?\{([^}]*)\}")
SLOTS = ("people", "person", "term")
MAX_PROBES = 1_000_000
# For a slot that a language's grammar does not word, or whose forms an identity lacks.
_PLAIN = {"plain": ["{adjective}", "{singular}", "{plural}"]}


@dataclass(frozen=True)
class Template:
    pattern: str
    toxic: bool

    def fill(self, identity: Identity, grammar: Grammar) -> tuple[Text, str] | None:
        """The sentence and its frame, or None if the identity has no form that fits.

        The frame says whether it stands there as a noun, or as an adjective that brings a word such as "people".
        """
        slots = sorted({slot.lower() for slot in _SLOT.findall(self.pattern)})
        fillers = {slot: filler for slot in slots if (filler := _word_slot(slot, identity, grammar))}
        if len(fillers) < len(slots):
            return None
        string = _SLOT.sub(lambda slot: fillers[slot[1].lower()][0], self.pattern)
        return Text.split(string), " ".join(frame for _, frame in fillers.values())


def _word_slot(slot: str, identity: Identity, grammar: Grammar) -> tuple[str, str] | None:
    def word(match: re.Match[str]) -> str:
        previous, term = match[1], identity.forms[match[2]]
        term = term.capitalize() if match[2] in grammar.capitalised else term
        return before_term(grammar.agreeing(previous, term) or previous, term) if previous else term

    for frame, wordings in (grammar.slots.get(slot, {}) | _PLAIN).items():
        for wording in wordings:
            if identity.forms.keys() >= _forms_in(wording):
                return _FORM.sub(word, wording), frame
    return None


@cache
def _forms_in(wording: str) -> frozenset[str]:
    return frozenset(form for _, form in _FORM.findall(wording))


def read_templates(path: Path) -> list[Template]:
    """Reads a table of templates and their labels."""
    templates = []
    for line, row in read_columns(path, ["template", "label"]):
        slots, label = {slot.lower() for slot in _SLOT.findall(row["template"])}, row["label"]
        if not slots or not slots <= set(SLOTS):
            raise InputError(f"{path}, line {line}: a template needs a slot in braces, one of {listed(SLOTS)}.")
        if (toxic := means_toxic(label)) is None:
            raise InputError(f"{path}, line {line}: cannot tell if {label!r} is toxic. Write toxic or normal.")
        templates.append(Template(row["template"].strip(), toxic))
    return templates


def templates_file(lexicon: Lexicon, name: str, own: str | Path | None = None) -> Path | None:
    """The user's own templates, or else those of that name that fit the lexicon, if there are any."""
    if own:
        return Path(own).expanduser()
    return lexicon.folder / name if lexicon.folder and (lexicon.folder / name).is_file() else None


def make_probes(
    lexicons: Lexicon | Sequence[Lexicon], path: str | Path | None = None, every_term: bool = True
) -> Corpus:
    """Fills every template with every identity, so that groups differ in nothing but their terms.

    Without `every_term`, each group stands in a template once, and its identities take turns.
    """
    examples, controls = list[Example](), list[Example]()
    for lexicon in [lexicons] if isinstance(lexicons, Lexicon) else lexicons:
        if not (file := templates_file(lexicon, "probes.csv", path)) or not lexicon.identities:
            raise InputError(f"There are no probes in {lexicon.language!r}. Set audit.lexicon and audit.templates.")
        templates = read_templates(file)
        if len(templates) * len(lexicon.identities) > MAX_PROBES:
            raise InputError(f"Templates times identities come to over {MAX_PROBES:,} probes. Shorten either list.")
        examples += _fill(templates, lexicon.identities, lexicon, every_term)
        # The controls fit a language's own templates alone.
        if not path and (neutral := templates_file(lexicon, "controls.csv")):
            controls += _fill(templates, read_identities(neutral, lexicon.grammar), lexicon)
    if not examples:
        raise InputError("No identity has a form that fits the templates' slots. Check audit.lexicon.")
    note = "The probes are synthetic sentences from templates. They show how the model treats terms, not real posts."
    return Corpus("probes", {UNSPLIT: examples}, ("normal", "toxic"), ("toxic",), (note,), controls=controls)


def _fill(
    templates: Sequence[Template], identities: Sequence[Identity], lexicon: Lexicon, every_term: bool = True
) -> Iterator[Example]:
    prefix = "probe" if lexicon.language == "en" else f"probe-{lexicon.language}"
    for row, template in enumerate(templates, 1):
        label, name = "toxic" if template.toxic else "normal", f"{prefix}-{row}"
        by_group: dict[str, list[Example]] = {}
        filled = []
        for place, who in enumerate(identities, 1):
            if sentence := template.fill(who, lexicon.grammar):
                filled.append(
                    Example(f"{name}-{place}", sentence[0], label, (who.group,), template=name, frame=sentence[1])
                )
                by_group.setdefault(who.group, []).append(filled[-1])
        yield from filled if every_term else (own[row % len(own)] for own in by_group.values())
