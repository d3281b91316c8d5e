"""A rule file as a classifier."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import networkx
import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.labels import REST, is_harmless, plain_name
from biasaudit.data.text import Text
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Head
from biasaudit.models.precision import Precision
from biasaudit.models.rules.dependencies import DEFAULT_PARSER, ROOT, load_parser, to_graph
from biasaudit.models.rules.files import read_rules
from biasaudit.progress import track

# The logit of a label that is not chosen: finite, and a probability of exactly 0.
_NEVER = -800.0


class RuleSystem(Classifier):
    """Gives the label of the first rule that fires, or REST, with probability 1."""

    default_explainers = ("rules", "occlusion")
    removals = ("delete", "unknown", "nodes")

    def __init__(self, path: Path, parser: str | None = None) -> None:
        self.name, self.rules = str(path), read_rules(path)
        self._content = path.read_bytes()
        self._parser = load_parser(parser or DEFAULT_PARSER)
        names = {plain_name(REST): REST}
        for rule in self.rules:
            names.setdefault(plain_name(rule.label), rule.label)
        self._outputs = [list(names).index(plain_name(rule.label)) for rule in self.rules]
        self.head = Head(tuple(names.values()), tuple(name for name in names.values() if not is_harmless(name)))
        if not self.head.positive_labels:
            raise InputError(f"The rules in {path} give harmless labels only, so they flag nothing. Add others.")

    def distances(self, texts: Sequence[Text], outputs: Sequence[Iterable[int]]) -> list[Floats]:
        """For each word, the edges to the nearest word that a firing rule for one of `outputs` matched; else inf."""
        results = []
        for text, graph, wanted in zip(texts, self._parse([t.string for t in texts]), outputs, strict=True):
            rules = [rule for rule, output in zip(self.rules, self._outputs, strict=True) if output in wanted]
            matched = {node for rule in rules for node in rule.fire(graph)} - {ROOT}
            steps = networkx.multi_source_dijkstra_path_length(graph.to_undirected(), matched) if matched else {}
            nodes = _word_nodes(text, graph)
            results.append(np.array([min((steps.get(n, np.inf) for n in own), default=np.inf) for own in nodes]))
        return results

    def variant_logits(
        self,
        texts: Sequence[Text],
        keep: Sequence[Bools],
        *,
        precision: Precision = Precision.FLOAT32,
        removal: str = "delete",
    ) -> list[Floats]:
        if removal != "nodes":
            return super().variant_logits(texts, keep, removal=removal)
        results = []
        for text, graph, masks in zip(texts, self._parse([t.string for t in texts]), keep, strict=True):
            nodes = _word_nodes(text, graph)
            dropped = ({node for word in np.flatnonzero(~mask) for node in nodes[word]} for mask in masks)
            results.append(self._decide(graph.subgraph(set(graph) - gone).copy() for gone in dropped))
        return results

    def fingerprint(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        return self._decide(self._parse(texts))

    def _parse(self, texts: list[str]) -> Iterator[Any]:
        return map(to_graph, self._parser.pipe(track(texts, "text"), batch_size=128))

    def _decide(self, graphs: Iterable[Any]) -> Floats:
        rules = list(zip(self.rules, self._outputs, strict=True))
        chosen = [next((output for rule, output in rules if rule.fire(graph)), 0) for graph in graphs]
        return np.where(np.arange(len(self.labels)) == np.array(chosen)[:, None], 0, _NEVER)


def _word_nodes(text: Text, graph: Any) -> list[list[int]]:
    """The parser's tokens that overlap each word."""
    starts, ends = np.array([graph.nodes[node]["span"] for node in range(len(graph) - 1)]).reshape(-1, 2).T
    return [
        list(range(np.searchsorted(ends, start, "right"), np.searchsorted(starts, end))) for start, end in text.spans
    ]
