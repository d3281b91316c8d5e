"""Mitigations that work on identity terms."""

import logging
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import logit
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from biasaudit.data.corpus import Example
from biasaudit.errors import InputError, require_range
from biasaudit.identity.counter_sentences import CounterSentences, sole_target
from biasaudit.identity.swaps import swap_identities
from biasaudit.training.mitigations.base import Mitigation, MitigationContext, Step
from biasaudit.training.mitigations.margin import shortfall
from biasaudit.training.rows import Row

log = logging.getLogger(__name__)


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
        twins = step.log_odds[len(step.batch.labels) :][: len(step.batch.twin_of)]
        return (twins - step.log_odds[step.batch.twin_of]).abs().sum() / max(1, len(twins))


@dataclass
class CounterExamples(Mitigation):
    """Adds `rate` sentences for each row of a batch, from templates that treat every identity alike.

    They come in pairs that differ only in the identity. The term asks both for the same score, on their own side of the
    threshold, so they teach nothing about the classes on that side.
    """

    rate: float
    toxic_share: float
    templates: str | None
    scope: str
    weight: float
    name = "counter_examples"
    adds_sentences: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_range("mitigation.rate", self.rate, 0, 4)
        require_range("mitigation.toxic_share", self.toxic_share, 0, 1)

    def prepare(self, context: MitigationContext) -> None:
        _require_terms(self.name, context)
        main = context.lexicon.parts[0]
        sentences = CounterSentences.read(main, context.held_out_terms, self.templates)
        if (self.toxic_share > 0 and not sentences.toxic) or (self.toxic_share < 1 and not sentences.harmless):
            raise InputError("mitigation.templates lacks toxic or harmless templates. Add some, or set toxic_share.")
        self._sentences = sentences.within(self.scope, context.toxic_texts, main)

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        pairs = int(self.rate * len(rows) / 2 + rng.random())
        sides = (rng.random(pairs) < self.toxic_share).tolist()
        added = [Row.of_sentence(own, toxic) for toxic in sides for own in self._sentences.draw(toxic, rng, fillings=2)]
        return [*rows, *added]

    def term(self, step: Step) -> Tensor:
        loss = shortfall(step.log_odds, step.batch.toxic)
        if not self._sentences.interchangeable:
            return loss
        # The margin alone lets a term shift the score anywhere beyond it, which carries over badly to unseen terms.
        pairs = step.log_odds[len(step.log_odds) - len(step.batch.toxic) :].reshape(-1, 2)
        return loss + (pairs[:, 0] - pairs[:, 1]).abs().sum() / max(1, len(pairs))


@dataclass
class GroupReweighting(Mitigation):
    """Repeats the harmless rows about groups whose rows are mostly toxic, which a model would learn to flag.

    Such a row weighs its groups' odds of being toxic over the overall odds, between 1 and `limit`. The odds are from a
    logistic regression, so a group is not blamed for another that is often named beside it.
    """

    limit: float
    name = "group_reweighting"

    def __post_init__(self) -> None:
        require_range("mitigation.limit", self.limit, 1, 100)

    def prepare(self, context: MitigationContext) -> None:
        examples = context.corpus.splits["train"]
        if not any(example.groups for example in examples):
            _require_terms(self.name, context)
        self._effects, self._offset = dict[tuple[str, str], float](), 0.0
        if group := sole_target(context.toxic_texts, context.lexicon):
            log.info("No row is reweighted: the task is about %s, so naming them is real evidence.", group)
            return
        columns = DictVectorizer()
        groups = columns.fit_transform([dict.fromkeys(self._groups(example, context), 1) for example in examples])
        toxic = np.array([example.label in context.corpus.positive_labels for example in examples])
        if groups.nnz and 0 < toxic.mean() < 1:
            fitted = LogisticRegression().fit(groups, toxic)
            self._effects = dict(zip(columns.feature_names_, fitted.coef_[0].tolist(), strict=True))
            self._offset = float(fitted.intercept_[0] - logit(toxic.mean()))

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        return [row for row in rows for _ in range(int(self._weight(row.example, context) + rng.random()))]

    def _weight(self, example: Example, context: MitigationContext) -> float:
        if example.label in context.corpus.positive_labels or not (groups := self._groups(example, context)):
            return 1
        log_odds_ratio = self._offset + sum(self._effects.get(group, 0) for group in groups)
        return float(np.clip(np.exp(log_odds_ratio), 1, self.limit))

    def _groups(self, example: Example, context: MitigationContext) -> list[tuple[str, str]]:
        """Those that the data gives it, and those that it names."""
        named = {name for mention in context.lexicon.mentions(example.text) for name in mention.groups}
        return [*(("given", name) for name in example.groups), *(("named", name) for name in sorted(named))]
