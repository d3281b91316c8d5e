"""Running an audit's explainers, so that each text is explained once and a failure costs only its own results."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.errors import RefusedError, StoppedError, first_line
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.explanation import Explanation
from biasaudit.explainers.run import attribute, prepare, split_units, word_limit
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import Target

log = logging.getLogger(__name__)


class ExplainerRunner:
    def __init__(
        self,
        classifier: Classifier,
        explainers: dict[str, Explainer],
        settings: AuditSettings,
        threshold: float,
        seed: int = 0,
    ) -> None:
        self.classifier, self.explainers, self.settings, self.seed = classifier, explainers, settings, seed
        self.threshold = threshold
        self.failures: dict[str, str] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self._known: dict[tuple[str, Text, Target], Explanation] = {}

    def explainable(self, examples: Sequence[Example], rows: Iterable[int]) -> list[int]:
        """The rows whose texts are short enough for every explainer."""
        if not self.explainers:
            return list(rows)
        limit, rows = min(self.settings.most_words, *map(word_limit, self.explainers.values())), list(rows)
        # A text has no more words or pieces than characters.
        long = [row for row in rows if len(examples[row].text.string) > limit]
        texts = split_units(self.classifier, [examples[row].text for row in long], self.settings.judged_unit)
        visible = self.classifier.visible(texts)
        too_long = {row for row, text in zip(long, visible, strict=True) if len(text.spans) > limit}
        return [row for row in rows if row not in too_long]

    def answered(self, examples: Sequence[Example], rows: Iterable[int], unit: str, target: Target) -> list[int]:
        """The rows for which the classifier scores every variant that the explainers need."""
        rows = list(rows)
        try:
            texts = split_units(self.classifier, [examples[row].text for row in rows], unit)
            self.explain(self.explainers, texts, [target] * len(texts))
        except RefusedError:
            return [row for row in rows if len(rows) > 1 and self.answered(examples, [row], unit, target)]
        return rows

    def explain(
        self, explainers: dict[str, Explainer], texts: Sequence[Text], targets: Sequence[Target]
    ) -> dict[str, list[Explanation]]:
        """Each explainer's explanations of the texts. One that fails is recorded in `failures` and left out."""
        wanted, found = list(zip(texts, targets, strict=True)), {}
        for name, explainer in explainers.items():
            if name in self.failures:
                continue
            started = time.perf_counter()
            try:
                for target in dict.fromkeys(targets):
                    new = [text for text, goal in wanted if goal == target and (name, text, goal) not in self._known]
                    self._explain(name, explainer, list(dict.fromkeys(new)), target)
                found[name] = [self._known[name, text, target] for text, target in wanted]
            except (RefusedError, StoppedError):
                raise
            except Exception as error:  # Running out of memory, and a user's own explainer, can raise any type.
                self.failures[name] = f"{type(error).__name__}: {first_line(error)}"
                log.warning("The explainer %s failed, and is left out. %s", name, self.failures[name])
            self.seconds[name] += time.perf_counter() - started
        return found

    def _explain(self, name: str, explainer: Explainer, texts: list[Text], target: Target) -> None:
        explanations = attribute(
            self.classifier,
            texts,
            prepare(self.classifier, explainer, {}),
            target=[self.classifier.labels[output] for output in target.outputs],
            seed=self.seed,
            reduced_precision=self.settings.reduced_precision,
            threshold=self.threshold,
        )
        self._known |= {(name, text, target): found for text, found in zip(texts, explanations, strict=True)}
