"""A quick part of benchmarks/calibration.py, on made-up posts. The bounds leave room for so few runs."""

from types import SimpleNamespace

import calibration_findings as findings
import calibration_intervals as intervals
import numpy as np
import pytest
from simulation import tagged
from test_bias import corpus
from test_findings import posts

TEXTS = SimpleNamespace(posts=tagged(corpus(posts(600)), "all"), hatecheck=tagged(corpus(posts(40, 1)), "all", "h"))


@pytest.mark.parametrize(
    ("trial", "runs", "least", "most"),
    [
        (findings.fair_with_noise_redrawn, 20, 0, 2),
        (findings.group_is_named, 8, 7, 8),
        (findings.any_identity_is_named, 4, 4, 4),
        (intervals.identical_models, 10, 0, 1),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_faults_are_named_and_fair_models_are_not_accused(trial, runs, least, most):
    assert least <= sum(trial(TEXTS, seed) for seed in range(runs)) <= most


def test_identical_methods_rarely_get_a_verdict():
    assert sum(intervals.identical_methods(TEXTS, seed)["any"][0] for seed in range(4)) == 0


@pytest.mark.slow
@pytest.mark.parametrize("trial", [intervals.five_copies, intervals.means_of_ten_texts], ids=lambda own: own.__name__)
def test_intervals_on_ten_texts_cover_the_truth(trial):
    runs = [trial(TEXTS, seed) for seed in range(40)]
    coverage = [np.mean([held for run in runs for held in run.get(name, [])]) for name in runs[0]]
    assert np.mean(coverage) >= 0.92
    assert min(coverage) >= 0.85
