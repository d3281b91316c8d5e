"""POTATO's rule files (Kovács et al. 2022)."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from json import JSONDecoder
from pathlib import Path
from typing import Any

from biasaudit.errors import InputError
from biasaudit.files import parse_json, read_text
from biasaudit.models.rules.patterns import Pattern, Word, parse_pattern


@dataclass(frozen=True)
class Rule:
    label: str
    positives: list[Pattern]
    negatives: list[Pattern]

    def fire(self, graph: Any) -> set[int]:
        """The matched nodes, if every positive matches and no negative does."""
        matched: set[int] = set()
        for pattern in self.positives:
            if not (nodes := pattern.matches(graph)):
                return set()
            matched |= nodes
        return set() if any(pattern.matches(graph) for pattern in self.negatives) else matched


def read_rules(path: Path) -> list[Rule]:
    """Reads the rules of a JSON or TSV file."""
    text = read_text(path)
    rules = list(_from_json(path, text) if path.suffix.lower() == ".json" else _from_table(path, text))
    if not rules:
        raise InputError(f"{path} holds no rules. Check checkpoint.")
    return rules


def _from_json(path: Path, text: str) -> Iterator[Rule]:
    # As pairs, so that a label written twice keeps both its lists.
    labels = parse_json(text, path, JSONDecoder(object_pairs_hook=tuple))
    if not isinstance(labels, tuple) or not all(isinstance(entries, list) for _, entries in labels):
        raise InputError(f'{path} is no rule file. It should read {{"label": [[positives, negatives, "label"], ...]}}.')
    for label, entries in labels:
        for number, entry in enumerate(entries, 1):
            where = f"{path}, rule {number} of {label!r}"
            match entry:
                case str() if len(entry.split()) == 1:
                    yield Rule(label, [Word(entry.strip().lower())], [])
                case [list() as positives, list() as negatives, *_]:
                    yield _rule(label, positives, negatives, where)
                case _:
                    raise InputError(f"{where}: expected one word, or [[positives], [negatives], label]. Mend it.")


def _from_table(path: Path, text: str) -> Iterator[Rule]:
    for line, cells in enumerate(csv.reader(io.StringIO(text, newline=""), delimiter="\t"), 1):
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < 2 or not cells[0].strip() or any(map(str.strip, cells[3:])):
            raise InputError(f"{path}, line {line}: expected a label, positives and negatives, parted by tabs.")
        positives, negatives = ([*filter(str.strip, cell.split(";"))] for cell in [*cells, ""][1:3])
        yield _rule(cells[0].strip(), positives, negatives, f"{path}, line {line}")


def _rule(label: str, positives: list[Any], negatives: list[Any], where: str) -> Rule:
    def parse(kind: str, sources: list[Any]) -> Iterator[Pattern]:
        for number, source in enumerate(sources, 1):
            try:
                yield parse_pattern(str(source))
            except ValueError as error:
                raise InputError(f"{where}, {kind} {number}: {error}. Mend {str(source)[:80]!r}.") from error

    if not positives:
        raise InputError(f"{where}: a rule needs a positive pattern. Add one.")
    return Rule(label, list(parse("positive", positives)), list(parse("negative", negatives)))
