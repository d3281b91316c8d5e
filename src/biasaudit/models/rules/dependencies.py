"""Texts as Universal Dependencies graphs, by spaCy."""

from typing import Any

import networkx
import spacy

from biasaudit.errors import InputError, first_line

DEFAULT_PARSER = "en_core_web_sm"
ROOT = -1
# spaCy's English models use ClearNLP's labels. Those missing here are the same in both schemes, or are moved below.
_UNIVERSAL = {
    "ROOT": "root",
    "acomp": "xcomp",
    "attr": "xcomp",
    "auxpass": "aux:pass",
    "csubjpass": "csubj:pass",
    "dative": "iobj",
    "dobj": "obj",
    "intj": "discourse",
    "neg": "advmod",
    "npadvmod": "obl:npmod",
    "nsubjpass": "nsubj:pass",
    "oprd": "xcomp",
    "poss": "nmod:poss",
    "preconj": "cc:preconj",
    "predet": "det:predet",
    "prt": "compound:prt",
    "quantmod": "advmod",
    "relcl": "acl:relcl",
}


def load_parser(name: str) -> Any:
    """Loads a spaCy model for dependency parsing."""
    try:
        return spacy.load(name, exclude=["ner"])
    except OSError as error:
        raise InputError(
            f"Cannot load the parser {name} ({first_line(error)}).\nInstall it: python -m spacy download {name}"
        ) from error


def to_graph(document: Any) -> Any:
    """A node for each token, with its lemma as `label`, its `form` and its `span`; and ROOT above each sentence."""
    heads = [ROOT if token.head.i == token.i else token.head.i for token in document]
    labels = [token.dep_ for token in document]

    def promote(child: int, label: str, demoted_label: str) -> None:
        """UD has content words as heads: the child takes its head's place and dependents."""
        parent = heads[child]
        heads[child], labels[child] = heads[parent], label
        heads[:] = [child if head == parent else head for head in heads]
        heads[parent], labels[parent] = child, demoted_label

    for child in range(len(heads)):
        if (parent := heads[child]) == ROOT:
            continue
        if labels[child] in {"attr", "acomp"} and document[parent].lemma_ == "be":
            promote(child, labels[parent], "cop")
        elif labels[child] in {"pobj", "pcomp"} and labels[parent] in {"prep", "agent", "dative"}:
            nominal = document[parent].head.pos_ in {"NOUN", "PROPN", "PRON", "NUM"}
            if labels[child] == "pobj":
                promote(child, "nmod" if nominal else "obl", "case")
            else:
                promote(child, "acl" if nominal else "advcl", "mark")

    graph = networkx.DiGraph()
    graph.add_node(ROOT, label="root", form="", span=(0, 0))
    for token in document:
        graph.add_node(token.i, label=token.lemma_, form=token.lower_, span=(token.idx, token.idx + len(token)))
    for child, (head, label) in enumerate(zip(heads, labels, strict=True)):
        graph.add_edge(head, child, label=_UNIVERSAL.get(label, label))
    return graph
