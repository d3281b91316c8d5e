"""Mitigations that work on identity terms."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from torch import Tensor

from biasaudit.data.corpus import Example
from biasaudit.errors import InputError, require_range
from biasaudit.identity.probes import read_templates, templates_file
from biasaudit.identity.swaps import swap_identities
from biasaudit.training.mitigations.base import Mitigation, MitigationContext, Step
from biasaudit.training.rows import Row


def _require_terms(name: str, context: MitigationContext) -> None:
    """Refuses data whose commonest language has no identity terms."""
    if not (main := context.lexicon.parts[0]).identities:
        raise InputError(
            f"{name} needs identity terms, and there are none for the language {main.language!r}, or all are held out. "
            "Set audit.lexicon, or if the language is another, audit.language."
        )


class _Swapping(Mitigation):
    def prepare(self, context: MitigationContext) -> None:
        _require_terms(self.name, context)
        rng = np.random.default_rng(0)
        if not any(swap_identities(example, context.lexicon, rng) for example in context.corpus.splits["train"]):
            raise InputError(f"{self.name} finds no identity term to swap in the training texts. Set audit.lexicon.")


@dataclass
class CounterfactualAugmentation(_Swapping):
    """The thesis's other proposal: each time a text is drawn, with chance `share` its identity terms are swapped."""

    share: float
    name = "counterfactual_augmentation"

    def __post_init__(self) -> None:
        require_range("mitigation.share", self.share, 0, 1)

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        swaps = [rng.random() < self.share and swap_identities(row.example, context.lexicon, rng) for row in rows]
        return [Row(swap, row.twin_of) if swap else row for row, swap in zip(rows, swaps, strict=True)]


@dataclass
class LogitPairing(_Swapping):
    """The mean distance in the toxicity's log-odds between a text and its swap (Garg et al. 2019)."""

    weight: float
    name = "logit_pairing"
    adds_twins: ClassVar[bool] = True

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        swaps = [swap_identities(row.example, context.lexicon, rng) for row in rows]
        return [*rows, *(Row(swap, twin_of=place) for place, swap in enumerate(swaps) if swap)]

    def term(self, step: Step) -> Tensor:
        twins = step.log_odds[len(step.batch.labels) :]
        return (twins - step.log_odds[step.batch.twin_of]).abs().sum() / max(1, len(twins))


@dataclass
class CounterExamples(Mitigation):
    """Adds `rate` sentences for each row of a batch, from templates that treat every identity alike.

    A toxic sentence takes the data's first toxic label, and a harmless one its first other label.
    """

    rate: float
    toxic_share: float
    templates: str | None
    name = "counter_examples"

    def __post_init__(self) -> None:
        require_range("mitigation.rate", self.rate, 0, 4)
        require_range("mitigation.toxic_share", self.toxic_share, 0, 1)
        if self.templates:
            self._read(Path(self.templates).expanduser())

    def _read(self, path: Path) -> None:
        found = read_templates(path)
        self._by_side = [[template for template in found if template.toxic == toxic] for toxic in (False, True)]
        if not all(self._by_side[toxic] for toxic in (0, 1) if self.toxic_share != 1 - toxic):
            raise InputError("mitigation.templates lacks toxic or harmless templates. Add some, or set toxic_share.")

    def prepare(self, context: MitigationContext) -> None:
        _require_terms(self.name, context)
        main = context.lexicon.parts[0]
        if not (path := templates_file(main, "counter_examples.csv", self.templates)):
            raise InputError(f"{self.name} has no templates in {main.language!r}. Set mitigation.templates.")
        self._read(path)

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        corpus, lexicon, added = context.corpus, context.lexicon.parts[0], []
        for toxic in (rng.random(int(self.rate * len(rows) + rng.random())) < self.toxic_share).tolist():
            template = self._by_side[toxic][rng.integers(len(self._by_side[toxic]))]
            label = next(label for label in corpus.labels if (label in corpus.positive_labels) == toxic)
            if sentence := template.fill(lexicon.identities[rng.integers(len(lexicon.identities))], lexicon.grammar):
                added.append(Row(Example(self.name, sentence[0], label)))
        return [*rows, *added]


@dataclass
class GroupReweighting(Mitigation):
    """Repeats or drops rows so that each identity group's texts are as often toxic as all texts (Kamiran and Calders).

    A row weighs P(its side) / P(its side | group), at most `limit`; with several groups, the mean of theirs.
    """

    limit: float
    name = "group_reweighting"

    def __post_init__(self) -> None:
        require_range("mitigation.limit", self.limit, 1, 100)

    def prepare(self, context: MitigationContext) -> None:
        _require_terms(self.name, context)
        examples = context.corpus.splits["train"]
        counts = Counter(key for example in examples for key in self._keys(example, context))
        sides = Counter(example.label in context.corpus.positive_labels for example in examples)
        self._weights = {
            (group, toxic): min(self.limit, sides[toxic] / len(examples) * (count + counts[group, not toxic]) / count)
            for (group, toxic), count in counts.items()
        }

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        weights = [np.mean([self._weights.get(key, 1) for key in self._keys(row.example, context)]) for row in rows]
        return [
            row for row, weight in zip(rows, weights, strict=True) for _ in range(int(weight + rng.random()))
        ] or rows

    def _keys(self, example: Example, context: MitigationContext) -> list[tuple[str, bool]]:
        """Texts that name nobody are a group too."""
        groups = sorted({name for mention in context.lexicon.mentions(example.text) for name in mention.groups}) or [""]
        return [(group, example.label in context.corpus.positive_labels) for group in groups]
