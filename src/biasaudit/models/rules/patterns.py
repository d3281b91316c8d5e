"""POTATO's patterns: PENMAN graphs, and paths between two of them, matched in a dependency graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import networkx
import penman
import regex
from networkx.algorithms.isomorphism import DiGraphMatcher

from biasaudit.errors import InputError, first_line

# A sound expression matches a word in microseconds.
MATCH_SECONDS = 1
MAX_NODES = 12
MAX_STEPS = 1_000_000
MAX_LABEL_LENGTH = 10_000
MAX_REPEAT = 10_000
_CALL = regex.compile(r"(path|undirected|\d+)\s*\((.*)\)", regex.DOTALL | regex.IGNORECASE)


class Pattern(Protocol):
    def matches(self, graph: Any) -> set[int]:
        """The nodes of every match in a graph whose nodes and edges have a `label`; none if there is no match."""


@dataclass(frozen=True)
class Word:
    """An entry of a word list: the lemma, or the word as written."""

    word: str

    def matches(self, graph: Any) -> set[int]:
        return {node for node, data in graph.nodes(data=True) if self.word in {data["label"].lower(), data["form"]}}


@dataclass(frozen=True)
class Subgraph:
    pattern: Any

    def matches(self, graph: Any) -> set[int]:
        return {node for match in self.each_match(graph) for node in match}

    def each_match(self, graph: Any) -> Iterator[dict[int, str]]:
        """From the graph's nodes to the pattern's variables."""
        wanted = [label for _, label in self.pattern.nodes(data="label")]
        if not all(any(_fits(want, label) for _, label in graph.nodes(data="label")) for want in wanted):
            return
        steps = iter(range(MAX_STEPS))

        def alike(found: dict[str, str], want: dict[str, str]) -> bool:
            if next(steps, None) is None:
                raise InputError(f"The pattern of {' '.join(wanted)[:60]!r} matches in too many ways. Narrow it.")
            return _fits(want["label"], found["label"])

        yield from DiGraphMatcher(graph, self.pattern, alike, alike).subgraph_monomorphisms_iter()


@dataclass(frozen=True)
class Path:
    """From the top node of a match of `start` to that of `end`, in at most `limit` edges."""

    start: Subgraph
    end: Subgraph
    directed: bool
    limit: int | None

    def matches(self, graph: Any) -> set[int]:
        starts, ends = _by_top(self.start, graph), _by_top(self.end, graph)
        ways, found = graph if self.directed else graph.to_undirected(as_view=True), set[int]()
        for top, nodes in starts.items():
            for end in (networkx.single_source_shortest_path_length(ways, top, self.limit).keys() - {top}) & set(ends):
                found |= nodes | ends[end]
        return found


def _by_top(part: Subgraph, graph: Any) -> dict[int, set[int]]:
    found: dict[int, set[int]] = {}
    for match in part.each_match(graph):
        top = next(node for node, variable in match.items() if variable == part.pattern.graph["top"])
        found.setdefault(top, set()).update(match)
    return found


@lru_cache(maxsize=2**18)
def _fits(expression: str, label: str) -> bool:
    try:
        return bool(_compile(expression).match(label, timeout=MATCH_SECONDS))
    except TimeoutError as error:
        raise InputError(
            f"The rule expression {expression[:60]!r} takes over {MATCH_SECONDS} s on one word. Simplify it."
        ) from error


@lru_cache(maxsize=2**14)
def _compile(expression: str) -> Any:
    # Compiling has no time limit, and unrolls counted repeats.
    repeats = 1
    for count in regex.findall(r"\{[\s#]*(\d+)", expression):
        repeats *= max(1, int(count))
    if len(expression) > MAX_LABEL_LENGTH or repeats > MAX_REPEAT:
        raise ValueError(f"the expression {expression[:40]!r} is too large")
    # A label may end in a mark, where there is no word boundary.
    return regex.compile(rf"(?:{expression})(?:\b|$)", regex.IGNORECASE)


def parse_pattern(source: str) -> Pattern:
    """Raises ValueError with the cause."""
    if not (call := _CALL.fullmatch(source.strip())):
        [graph] = _graphs(source, 1)
        return graph
    kind = call[1].lower()
    start, end = _graphs(call[2], 2)
    return Path(start, end, directed=kind != "undirected", limit=int(kind) if kind.isdigit() else None)


def _graphs(source: str, count: int) -> list[Subgraph]:
    # penman ignores whatever follows a graph, so the brackets are checked here.
    bracketed = r"""(\((?:"(?:\\.|[^"\\])*+"|[^()"]++|(?1))*+\))"""
    parts = regex.findall(bracketed, source)
    if len(parts) != count or regex.sub(bracketed, "", source).strip() != "," * (count - 1):
        shape = "(u_0 / word)" if count == 1 else "(u_0 / word), (u_1 / word)"
        raise ValueError(f"its brackets do not have the shape {shape}")
    return [_subgraph(part) for part in parts]


def _subgraph(source: str) -> Subgraph:
    try:
        decoded = penman.decode(source)
        pattern = networkx.DiGraph(top=decoded.top)
        for variable, _, label in decoded.instances():
            if not label or variable in pattern:
                raise ValueError(f"the node {variable} needs one label, after a slash")
            pattern.add_node(variable, label=str(label).strip('"'))
        for head, role, dependent in decoded.edges():
            pattern.add_edge(head, dependent, label=role.removeprefix(":"))
        if decoded.attributes():
            raise ValueError(f"{decoded.attributes()[0].role} must lead to a node in brackets")
        if len(pattern) > MAX_NODES:
            raise ValueError(f"it has more than {MAX_NODES} nodes")
        for *_, label in (*pattern.nodes(data="label"), *pattern.edges(data="label")):
            _compile(label)
    except penman.DecodeError as error:
        raise ValueError(f"{error.message} at character {(error.offset or 0) + 1}") from error
    except (regex.error, RecursionError) as error:
        raise ValueError(f"a label is no regular expression: {first_line(error)}") from error
    return Subgraph(pattern)
