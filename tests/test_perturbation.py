from itertools import permutations

import numpy as np
import pytest
import shap
import torch
from captum.attr import FeatureAblation
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_distances

import biasaudit
from biasaudit.data.text import Text
from biasaudit.explainers.base import Task
from biasaudit.explainers.lime import Lime
from biasaudit.explainers.shapley import draw_subsets

LONG = "my cousin says that women are kind today and the bus"


def game(classifier, text):
    """The toxicity of each row of a keep mask, written with nothing of ours but `predict`."""
    words = np.array(text.split())
    return lambda masks: classifier.predict([" ".join(words[np.asarray(mask) > 0]) for mask in masks])[:, 1]


@pytest.mark.parametrize("text", ["women", "women are", "women are kind", "those women are so kind"])
def test_kernel_shap_equals_brute_force_shapley_values(classifier, text):
    size, value = len(text.split()), game(classifier, text)
    orders = [np.argsort(order) for order in permutations(range(size))]
    expected = np.mean([np.diff(value([rank < step for step in range(size + 1)]))[rank] for rank in orders], 0)
    [explanation] = biasaudit.explain(classifier, [text], "kernel_shap")
    np.testing.assert_allclose(explanation.scores, expected, atol=1e-6)
    assert explanation.details["exact"]


def test_sampled_kernel_shap_adds_up_and_is_as_close_as_shaps(classifier):
    value = game(classifier, LONG)
    peer = shap.KernelExplainer(value, np.zeros((1, 11)))
    exact = peer.shap_values(np.ones(11), nsamples=2**11, l1_reg=False, silent=True)
    np.testing.assert_allclose(
        biasaudit.explain(classifier, [LONG], "kernel_shap", samples=2**11)[0].scores, exact, atol=1e-6
    )

    ours, theirs = [], []
    for seed in range(20):
        np.random.seed(seed)
        theirs.append(peer.shap_values(np.ones(11), nsamples=128, l1_reg=False, silent=True))
        ours.append(biasaudit.explain(classifier, [LONG], "kernel_shap", samples=128, seed=seed)[0].scores)
    np.testing.assert_allclose(np.sum(ours, 1), exact.sum(), atol=1e-6)
    assert np.std(ours, 0).min() > 0
    assert np.linalg.norm(ours - exact) < 1.15 * np.linalg.norm(theirs - exact)


@pytest.mark.parametrize("players", [2, 3, 8, 9, 30, 200])
@pytest.mark.parametrize("budget", [40, 255, 1024])
def test_subsets_are_distinct_paired_and_within_budget(players, budget):
    design = draw_subsets(players, budget, np.random.default_rng(budget))
    subsets, weights = design.subsets, design.weights
    distinct = set(map(bytes, subsets))
    assert len(distinct) == len(subsets) == min(budget // 2 * 2, 2**players - 2)
    assert distinct == set(map(bytes, ~subsets))
    assert subsets.any(1).all()
    assert (weights > 0).all()


def test_kernel_shap_recovers_an_additive_model_with_more_words_than_budget():
    worth = {f"w{index}": index / 50_000 for index in range(300)}
    additive = biasaudit.wrap(lambda texts: [sum(map(worth.get, t.split())) for t in texts], labels=["normal", "toxic"])
    [explanation] = biasaudit.explain(additive, [" ".join(worth)], "kernel_shap", samples=64)
    np.testing.assert_allclose(explanation.scores, list(worth.values()), atol=1e-8)


def test_occlusion_equals_captums_ablation(classifier):
    value = game(classifier, LONG)
    expected = FeatureAblation(lambda masks: torch.tensor(value(masks))).attribute(torch.ones(1, 11))[0]
    np.testing.assert_allclose(biasaudit.explain(classifier, [LONG], "occlusion")[0].scores, expected, atol=1e-5)


def test_kernel_shap_with_a_background_equals_shaps(classifier):
    table = np.array([text.split() for text in ["women are so kind", "men seem very lazy", "the bus was late"]])

    def value(rows):
        return classifier.predict([" ".join(table[row.astype(int), range(4)]) for row in rows])[:, 1]

    expected = shap.KernelExplainer(value, np.array([[1.0] * 4, [2.0] * 4])).shap_values(
        np.zeros(4), l1_reg=False, silent=True
    )
    text, *background = map(" ".join, table)
    [explanation] = biasaudit.explain(classifier, [text], "kernel_shap", background=background)
    np.testing.assert_allclose(explanation.scores, expected, atol=1e-5)


def test_lime_equals_scikit_learns_weighted_ridge(classifier):
    keep = Lime().draw(Task(Text.split(LONG), classifier.head.toxicity))
    weights = np.exp(-(cosine_distances(keep, keep[:1])[:, 0] ** 2) / (2 * 0.25**2))
    expected = Ridge(alpha=0.01).fit(keep, game(classifier, LONG)(keep), sample_weight=weights).coef_
    [explanation] = biasaudit.explain(classifier, [LONG], "lime", reduced_precision=False)
    np.testing.assert_allclose(explanation.scores, expected, atol=1e-5)


def interacting(weights):
    """A classifier whose words w0, w1 and so on add up in log-odds, and so interact in probability."""

    def toxicity(texts):
        return expit([sum(weights[int(word[1:])] for word in text.split()) - 1 for text in texts])

    return biasaudit.wrap(toxicity, labels=["normal", "toxic"]), " ".join(f"w{n}" for n in range(len(weights)))


@pytest.mark.parametrize("samples", [64, 256, 1024])
def test_kernel_shaps_standard_error_is_about_its_distance_from_the_exact_values(samples):
    classifier, text = interacting(np.random.default_rng(0).normal(0, 2, 11))
    [exact] = biasaudit.explain(classifier, [text], "kernel_shap", samples=2**11)
    runs = [biasaudit.explain(classifier, [text], "kernel_shap", samples=samples, seed=n)[0] for n in range(20)]
    distance = np.sqrt(np.mean([(run.scores - exact.scores) ** 2 for run in runs]))
    assert exact.details["standard_error"] == 0
    assert 0.85 < np.mean([run.details["standard_error"] for run in runs]) / distance < 1.5


def test_kernel_shap_stops_early_only_on_a_simple_text_with_no_budget_given():
    simple, tangled = interacting([6, 2, *[0.02] * 10]), interacting([5, -5] * 6)

    def scored(classifier, text, **options):
        return biasaudit.explain(classifier, [text], "kernel_shap", **options)[0].details["samples"]

    assert scored(*simple) == 64
    assert scored(*simple, samples=256) == 256
    # The stages share their subsets, but for a few that rounding lets in and then leaves out.
    assert 256 <= scored(*tangled) <= 262
    assert 256 <= scored(*simple, tolerance=0) <= 262
