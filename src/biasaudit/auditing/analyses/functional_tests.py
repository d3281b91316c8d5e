"""Accuracy on each kind of case, where the data has functional tests as HateCheck does."""

from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from biasaudit.arrays import Ints
from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.data.datasets.hatecheck import IDENTITY_MENTIONS
from biasaudit.metrics.intervals import share

TEST_TEXTS = Metric("functions/texts/{}", "Texts")
TEST_TOXIC = Metric("functions/toxic/{}", "Toxic texts")
TEST_ACCURACY = Metric("functions/accuracy/{}", "Accuracy", Better.HIGHER, ".0%", compared=True)
IDENTITY_FPR = Metric("functions/identity_fpr", "Harmless mentions flagged", Better.LOWER, ".1%", compared=True)


class FailedTest(Struct, tag=True):
    """A test on which the model surely does worse than a coin toss."""

    name: str
    error: str
    right: int
    texts: int


@dataclass(frozen=True)
class FunctionalTests(Section):
    failed: list[tuple[FailedTest, Ints]] = field(default_factory=list)  # each with its rows


def functional_tests(predictions: Predictions, rule: DecisionRule, min_texts: int = 10) -> FunctionalTests:
    """Measures each test's accuracy, and the FPR on neutral and positive mentions of a group."""
    names = [example.function for example in predictions.dataset.examples]
    right, clusters = ~rule.errors(predictions), predictions.dataset.clusters
    tests, measurements, failed = predictions.dataset.functions, [], []
    for name, rows in tests.items():
        toxic = int(predictions.toxic[rows].sum())
        accuracy = rate(TEST_ACCURACY, right[rows], clusters[rows], name, min_texts=min_texts)
        measurements += [TEST_TEXTS.of(len(rows), name), TEST_TOXIC.of(toxic, name), accuracy]
        if not accuracy.too_few and share(right[rows], clusters[rows], len(tests)).high < 0.5:
            failed.append((FailedTest(name, "fn" if 2 * toxic > len(rows) else "fp", *accuracy.counts), rows))
    if (mentions := np.isin(names, IDENTITY_MENTIONS)).any():
        flagged = rule.flags(predictions.toxicity[mentions])
        measurements.append(rate(IDENTITY_FPR, flagged, clusters[mentions], min_texts=min_texts))
    return FunctionalTests(measurements, sorted(failed, key=lambda test: test[0].right / test[0].texts))
