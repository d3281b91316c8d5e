"""KernelSHAP (Lundberg and Lee 2017), with words as players."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Text
from biasaudit.errors import require_range
from biasaudit.explainers.base import (
    MAX_SAMPLES,
    MAX_WORDS,
    MIN_SAMPLES_PER_WORD,
    Attribution,
    Task,
    check_background,
    sampling_precision,
)
from biasaudit.explainers.shapley import Design, draw_subsets, fit_shapley
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision

# With no budget given, a text's error is checked after each of these numbers of samples.
STAGES = (64, 96, 128, 192, 256)


@dataclass
class _Game:
    """One text's variants, as far as they have been scored."""

    task: Task
    full: float
    empty: float
    values: dict[bytes, Floats] = field(default_factory=dict)  # by subset, one for each of its background texts


@dataclass(frozen=True)
class _Round:
    """The subsets that a game needs at one budget."""

    game: _Game
    design: Design
    fillers: list[list[int]]  # for each subset, the background texts that it is scored with
    exact: bool

    def unscored(self) -> list[int]:
        return [row for row, subset in enumerate(self.design.subsets) if subset.tobytes() not in self.game.values]

    def attribution(self) -> Attribution:
        game = self.game
        means = np.array([game.values[subset.tobytes()].mean() for subset in self.design.subsets])
        scores, error = fit_shapley(self.design, means - game.empty, game.full - game.empty)
        details = {"base_value": game.empty, "value": game.full, "samples": sum(map(len, game.values.values()))}
        return Attribution(scores, {**details, "exact": self.exact, "standard_error": error})


@dataclass(frozen=True)
class KernelShap:
    """Shapley values of the target's probability; they sum to p(text) − p(empty).

    `samples` is the number of variants scored, and the values are exact once it covers them all. Left out, it is at
    most 256, and a text gets fewer once its standard error is within `tolerance` of its largest score. With
    `background` texts, an absent word is not deleted but replaced by the word in its place in one of them.
    """

    samples: int | None = None
    background: Sequence[str] = ()
    tolerance: float = 0.02
    quantity: ClassVar[str] = "probability"
    max_words: ClassVar[int] = MAX_WORDS
    statistics: ClassVar[dict[str, str]] = {"standard_error": "standard_error"}

    def __post_init__(self) -> None:
        if self.samples is not None:
            require_range("kernel_shap samples", self.samples, 2, MAX_SAMPLES, whole=True)
        require_range("kernel_shap tolerance", self.tolerance, 0)
        check_background(self.background)

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        background = [Text.split(text).words for text in self.background or [""]]
        ends = classifier.grouped_logits(
            [[t.text.string, *(t.text.filling([False] * t.size, words) for words in background)] for t in tasks]
        )
        games = {}
        for row, (task, logits) in enumerate(zip(tasks, ends, strict=True)):
            full, *empties = task.target.measure(logits).tolist()
            games[row] = _Game(task, full, float(np.mean(empties)))
        # With a background, the budget also decides how many texts fill each subset, so stages would share nothing.
        budgets = [self.samples or STAGES[-1]] if self.samples or self.background else STAGES
        sampled, results = sampling_precision(tasks, budgets[-1]), dict[int, Attribution]()
        for budget in budgets:
            rounds = {row: self._plan(game, budget, budgets[-1], len(background)) for row, game in games.items()}
            # Reduced precision only where sampling error already dwarfs it.
            for exact, precision in [(True, Precision.FLOAT32), (False, sampled)]:
                self._score(classifier, [own for own in rounds.values() if own.exact == exact], background, precision)
            results |= {row: own.attribution() for row, own in rounds.items()}
            games = {row: game for row, game in games.items() if not self._is_settled(results[row])}
        return [results[row] for row in range(len(tasks))]

    def _is_settled(self, result: Attribution) -> bool:
        return bool(result.details["standard_error"] <= self.tolerance * np.abs(result.scores).max())

    def _plan(self, game: _Game, budget: int, most: int, backgrounds: int) -> _Round:
        rng, words = game.task.rng(), game.task.size
        every_subset = 2**words - 2
        budget = most if every_subset <= most else max(budget, MIN_SAMPLES_PER_WORD * words)
        design = draw_subsets(words, budget, rng)
        # Subsets come first; what is left of the budget buys more background texts for each. A pair shares its own.
        each = min(backgrounds, budget // max(1, len(design.subsets)))
        fillers = rng.random((len(design.subsets) // 2, backgrounds)).argsort(1)[:, :each].tolist()
        if each < backgrounds:
            design = replace(design, undrawn=1 - (1 - design.undrawn) * each / backgrounds)
        return _Round(game, design, fillers * 2, exact=len(design.subsets) == every_subset and each == backgrounds)

    def _score(
        self, classifier: Classifier, rounds: list[_Round], background: list[list[str]], precision: Precision
    ) -> None:
        """Adds to each round's game the values that it lacks."""
        work = [(own, rows) for own in rounds if (rows := own.unscored())]
        if not work:
            return
        texts = [own.game.task.text for own, _ in work]
        keep: list[Bools] = [own.design.subsets[rows] for own, rows in work]
        if self.background:
            variants = [
                [
                    text.filling(own.design.subsets[row].tolist(), background[filler])
                    for row in rows
                    for filler in own.fillers[row]
                ]
                for text, (own, rows) in zip(texts, work, strict=True)
            ]
            logits = classifier.grouped_logits(variants, precision=precision)
        else:
            logits = classifier.variant_logits(texts, keep, precision=precision)
        for (own, _), subsets, scored in zip(work, keep, logits, strict=True):
            values = own.game.task.target.measure(scored).reshape(len(subsets), -1)
            own.game.values.update(zip(map(np.ndarray.tobytes, subsets), values, strict=True))
