"""Choosing texts and running an audit's explainers on them."""

import heapq
import logging
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from biasaudit.auditing.plan import Plan
from biasaudit.auditing.result import AuditResult
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text, stable_hash
from biasaudit.errors import first_line
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.run import explain
from biasaudit.models.head import Target

log = logging.getLogger(__name__)


def draw(examples: Sequence[Example], rows: Iterable[int], count: int, seed: int) -> list[int]:
    """Each text has a fixed rank, so a choice changes only as the candidates do, and different choices overlap."""
    copies = Counter[str]()

    def rank(row: int) -> int:
        # Each further copy of a text has its own rank, or one much-repeated post could fill a sample.
        copies[string := examples[row].text.string] += 1
        return stable_hash(seed, string, *range(1, copies[string])[-1:])

    return heapq.nsmallest(count, map(int, rows), key=rank)


class Explainers:
    """Explains each text once. An explainer that fails is reported and dropped, and the audit goes on."""

    def __init__(self, plan: Plan, result: AuditResult) -> None:
        self.plan, self.result = plan, result
        self._known: dict[tuple[str, Text, Target], Explanation] = {}

    def __call__(
        self, explainers: dict[str, Explainer], texts: Sequence[Text], targets: Sequence[Target]
    ) -> dict[str, list[Explanation]]:
        wanted, found = list(zip(texts, targets, strict=True)), {}
        for name, explainer in explainers.items():
            if name in self.result.failures:
                continue
            started = time.perf_counter()
            try:
                for target in dict.fromkeys(targets):
                    new = [text for text, goal in wanted if goal == target and (name, text, goal) not in self._known]
                    self._explain(name, explainer, list(dict.fromkeys(new)), target)
                found[name] = [self._known[name, text, target] for text, target in wanted]
            except Exception as error:  # Running out of memory, and a user's own explainer, can raise any type.
                self.result.failures[name] = f"{type(error).__name__}: {first_line(error)}"
                log.warning("The explainer %s failed, and is left out. %s", name, self.result.failures[name])
            self.result.timings[name] = self.result.timings.get(name, 0) + time.perf_counter() - started
        return found

    def _explain(self, name: str, explainer: Explainer, texts: list[Text], target: Target) -> None:
        classifier, settings = self.plan.classifier, self.plan.settings
        explanations = explain(
            classifier,
            texts,
            explainer,
            target=[classifier.labels[output] for output in target.outputs],
            seed=self.plan.seed,
            reduced_precision=settings.reduced_precision,
            threshold=settings.threshold,
        )
        self._known |= {(name, text, target): found for text, found in zip(texts, explanations, strict=True)}
