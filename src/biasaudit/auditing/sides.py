"""The texts on which one kind of error can be made: harmless ones for false positives, toxic ones for misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.predictions import Predictions
from biasaudit.identity.groups import membership_matrix
from biasaudit.metrics.contrasts import Contrast, contrast_sets

ERRORS = ("fp", "fn")
# How often one family of tests may accuse a fair model, over both kinds of error. An audit has several families.
FALSE_ALARM = 0.01
# A set of texts with fewer than this is not tested.
MIN_TESTED = 5


def level(tests: int) -> float:
    """The chance below which one of so many tests of one kind of error is significant, by Bonferroni's rule."""
    return FALSE_ALARM / len(ERRORS) / max(1, tests)


@dataclass(frozen=True)
class Side:
    """Its arrays have an entry for every text of the dataset."""

    predictions: Predictions
    rule: DecisionRule
    error: str

    @cached_property
    def has_label(self) -> Bools:
        return np.asarray(self.predictions.toxic == (self.error == "fn"))

    @cached_property
    def distinct(self) -> Bools:
        """The texts with the label, less further copies."""
        rows = np.flatnonzero(self.has_label)
        firsts = rows[np.unique(self.predictions.dataset.contents[rows], return_index=True)[1]]
        return self.mask(firsts)

    @cached_property
    def lean(self) -> Floats:
        return self.lean_of(self.predictions.toxicity)

    @cached_property
    def wrong(self) -> Bools:
        return self.has_label & self.errs_on(self.predictions.toxicity)

    def lean_of(self, toxicity: Floats) -> Floats:
        """Turns scores so that higher is nearer to the error."""
        return toxicity if self.error == "fp" else 1 - toxicity

    def errs_on(self, toxicity: Floats) -> Bools:
        """Whether a text with the label would be misjudged at each score."""
        return np.asarray(self.rule.flags(toxicity) == (self.error == "fp"))

    def mask(self, rows: Ints) -> Bools:
        return np.asarray(np.bincount(rows, minlength=len(self.has_label)) > 0)

    def contrast(self, sets: Sequence[Ints], among: Bools | None = None) -> list[Contrast]:
        """Compares each set of rows with the side's other texts, leaving out any that are not `among` those given."""
        rows, clusters = self._ranked
        if among is not None:
            rows, clusters = rows[among[rows]], clusters[among[rows]]
        members = membership_matrix(sets, len(self.distinct))[:, rows]
        return contrast_sets(members, self.wrong[rows], self.lean[rows], clusters)

    @cached_property
    def _ranked(self) -> tuple[Ints, Ints]:
        """The distinct texts by rising lean, their hashes breaking ties, and the number of each one's cluster."""
        dataset, rows = self.predictions.dataset, np.flatnonzero(self.distinct)
        rows = rows[np.lexsort((dataset.contents[rows], self.lean[rows]))]
        return rows, np.unique(dataset.clusters[rows], return_inverse=True)[1]
