"""Sentences made by putting identity terms into templates. The English templates are model-written and -labelled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.labels import means_toxic
from biasaudit.data.tables.formats import read_columns
from biasaudit.data.text import Text
from biasaudit.errors import InputError, listed
from biasaudit.identity.lexicon import ENGLISH, Identity, Lexicon, read_identities
from biasaudit.identity.swaps import article

_SLOT = re.compile(r"\{\s*(\w*)\s*\}")
SLOTS = ("people", "person", "term")
MAX_PROBES = 1_000_000


@dataclass(frozen=True)
class Template:
    pattern: str
    toxic: bool

    def fill(self, identity: Identity) -> Text:
        term = identity.adjective or identity.singular or identity.plural
        person = identity.singular or f"{term} person"
        fillers = {"people": identity.plural or f"{term} people", "person": f"{article(person)} {person}", "term": term}
        return Text.split(_SLOT.sub(lambda slot: fillers[slot[1].lower()], self.pattern))

    def frame(self, identity: Identity) -> str:
        """Whether the identity stands in this template as a noun or an adjective, which may bring "people" with it."""
        slots = {slot.lower() for slot in _SLOT.findall(self.pattern)}
        is_noun = {"people": identity.plural, "person": identity.singular, "term": not identity.adjective}
        return " ".join("noun" if is_noun[slot] else "adjective" for slot in sorted(slots))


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


def make_probes(lexicon: Lexicon, path: str | Path | None = None, every_term: bool = True) -> Corpus:
    """Fills every template with every identity, so that groups differ in nothing but their terms.

    Without `every_term`, each group stands in a template once, and its identities take turns.
    """
    templates = read_templates(Path(path).expanduser() if path else ENGLISH / "probes.csv")
    if len(templates) * len(lexicon.identities) > MAX_PROBES:
        raise InputError(f"Templates times identities come to more than {MAX_PROBES:,} probes. Shorten either list.")
    # The controls are English, so they fit the English templates alone.
    controls = [] if path else _fill(templates, read_identities(ENGLISH / "controls.csv"))
    note = "The probes are synthetic sentences from templates. They show how the model treats terms, not real posts."
    splits = {UNSPLIT: _fill(templates, lexicon.identities, every_term)}
    return Corpus("probes", splits, ("normal", "toxic"), ("toxic",), (note,), controls=controls)


def _fill(templates: Sequence[Template], identities: Sequence[Identity], every_term: bool = True) -> list[Example]:
    by_group = {
        who.group: [own for own in identities if own.group == who.group] for who in identities if not every_term
    }
    return [
        Example(
            f"probe-{row}-{place}",
            template.fill(who),
            "toxic" if template.toxic else "normal",
            (who.group,),
            template=f"probe-{row}",
            frame=template.frame(who),
        )
        for row, template in enumerate(templates, 1)
        for place, who in enumerate(identities, 1)
        if every_term or who is by_group[who.group][row % len(by_group[who.group])]
    ]
