"""Accuracy on each kind of case, where the data has functional tests as HateCheck does."""

import numpy as np

from biasaudit.auditing.analyses.classification import rate
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.data.datasets.hatecheck import IDENTITY_MENTIONS
from biasaudit.identity.groups import rows_by_name

TEST_TEXTS = Metric("functions/texts/{}", "Texts")
TEST_TOXIC = Metric("functions/toxic/{}", "Toxic texts")
TEST_ACCURACY = Metric("functions/accuracy/{}", "Accuracy", Better.HIGHER, ".0%", compared=True)
IDENTITY_FPR = Metric("functions/identity_fpr", "Harmless mentions flagged", Better.LOWER, ".1%", compared=True)


def functional_tests(predictions: Predictions, rule: DecisionRule, min_texts: int = 10) -> Section:
    """Measures each test's accuracy, and the FPR on neutral and positive mentions of a group."""
    names = [example.function for example in predictions.dataset.examples]
    right, measurements = ~rule.errors(predictions), []
    for name, rows in rows_by_name([name] if name else [] for name in names).items():
        measurements += [
            TEST_TEXTS.of(len(rows), name),
            TEST_TOXIC.of(int(predictions.toxic[rows].sum()), name),
            rate(TEST_ACCURACY, right[rows], name, min_texts=min_texts),
        ]
    if (mentions := np.isin(names, IDENTITY_MENTIONS)).any():
        measurements.append(rate(IDENTITY_FPR, rule.flags(predictions.toxicity)[mentions], min_texts=min_texts))
    return Section(measurements)
