import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

from biasaudit.metrics.agreement import agreement, code
from biasaudit.metrics.attention_maps import map_types, row_entropy
from biasaudit.metrics.bootstrap import bootstrap, bounded_means, estimate, estimate_share
from biasaudit.metrics.classification import auc_interval, f1_scores, roc_auc
from biasaudit.metrics.intervals import Estimate, effective_size, exact_proportion, proportion, share
from biasaudit.metrics.patterns import MAP_TYPES, vertical_sums


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("hits", "total"), [(0, 20), (7, 20), (20, 20), (1, 1)])
def test_proportions_have_wilsons_interval(hits, total):
    assert proportion(hits, total)[1:] == pytest.approx(stats.binomtest(hits, total).proportion_ci(method="wilson"))


def test_f1_and_auc_equal_scikit_learns(rng):
    for classes in (2, 3, 4):
        gold, predicted, scores = rng.integers(min(classes, 3), size=(3, 60))
        scores = scores / 4  # many ties, but no hard labels
        macro, _ = f1_scores(gold, predicted, classes, np.arange(60), 100, rng)
        assert macro.value == pytest.approx(f1_score(gold, predicted, average="macro"))
        assert roc_auc(gold > 0, scores, np.arange(60), 100, rng).value == pytest.approx(
            roc_auc_score(gold > 0, scores)
        )


def test_the_auc_interval_agrees_with_scipys_bootstrap(rng):
    toxic = rng.random(200) < 0.4
    scores = rng.normal(toxic)

    def auc(toxic, scores):
        return (scores[toxic > 0, None] > scores[toxic == 0]).mean()

    expected = stats.bootstrap((toxic, scores), auc, paired=True, n_resamples=2000, method="percentile", random_state=0)
    assert roc_auc(toxic, scores, np.arange(200), 2000, rng)[1:] == pytest.approx(
        expected.confidence_interval, abs=0.01
    )


@pytest.mark.parametrize("values", [np.array([1.0, 2.0]), np.zeros(50)])
def test_no_interval_is_claimed_from_too_little(values, rng):
    measured = estimate(bootstrap(lambda weights: weights @ values / len(values), len(values), 100, rng))
    assert measured.value == values.mean()
    assert np.isnan(measured.low)


@pytest.mark.parametrize(("hits", "total"), [(0, 20), (7, 20), (1, 1)])
def test_exact_proportions_have_clopper_and_pearsons_interval(hits, total):
    assert exact_proportion(hits, total)[1:] == pytest.approx(stats.binomtest(hits, total).proportion_ci())


def test_copies_add_nothing_to_a_rate_and_unrelated_texts_count_in_full(rng):
    hits = rng.random(40) < 0.3
    assert share(hits.repeat(5), np.arange(40).repeat(5)) == pytest.approx(proportion(hits.sum(), 40))
    assert effective_size(1.0 * (rng.random(4000) < 0.3), np.arange(400).repeat(10)) > 3200


def test_a_few_errors_in_twenty_templates_do_not_rule_out_a_template_that_always_fails():
    assert share(np.arange(2000) < 3, np.arange(2000) % 20).high > 1 / 20


def test_a_perfect_auc_on_a_few_texts_has_newcombes_bound():
    # With one text a side, the variance is θ(1 − θ), and the interval is Wilson's for 1 of 1.
    assert auc_interval(Estimate(1), 1, 1) == pytest.approx(proportion(1, 1))
    assert 0.75 < auc_interval(Estimate(1), 10, 10).low < 0.85


def test_a_sample_that_is_all_alike_still_has_a_bound(rng):
    assert estimate_share(np.zeros(101), 20) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 20)))
    [(value, low, high)] = bounded_means(np.zeros((20, 1)), 20, 4000, rng)
    assert (value, low, high) == pytest.approx((0, 0, stats.beta.ppf(0.975, 0.5, 20.5)), abs=0.015)


def test_the_adjusted_ratio_removes_a_difference_in_length_and_its_interval_covers(rng):
    group, covered = np.arange(400) < 150, 0
    for _ in range(100):
        columns = np.where(rng.random(400) < np.where(group, 0.8, 0.2), 4000, 1000)
        # The rate itself grows with length, and the group's is truly 1.2 times the rest's.
        vertical = rng.poisson(columns**2 * 1e-5 * np.where(group, 1.2, 1) * rng.gamma(4, 1 / 4, 400))[:, None]
        inside, outside = (
            vertical_sums(vertical, columns, members, np.arange(400), 200, rng) for members in (group, ~group)
        )
        assert inside.rate[0, 0] == pytest.approx(vertical[group].sum() / columns[group].sum())
        assert inside.count[0, 0] / outside.count[0, 0] > 2
        _, low, high = estimate(inside.adjusted_ratio(outside)[:, 0])
        covered += low < 1.2 < high
        assert high - low < 0.6
    assert covered >= 88


def test_map_types_of_textbook_maps():
    column, diagonal = torch.zeros(12, 12).index_fill(1, torch.tensor(0), 1), torch.eye(12)
    block = torch.block_diag(torch.ones(6, 6) - torch.eye(6), torch.ones(6, 6) - torch.eye(6)) / 5
    maps = torch.stack([column, diagonal, (column + diagonal) / 2, block, torch.full((12, 12), 1 / 12)])
    assert [MAP_TYPES[index] for index in map_types(maps, (maps > 2 / 12).float().mean(1) > 0.5)] == list(MAP_TYPES)
    assert row_entropy(maps)[[0, 4]].tolist() == pytest.approx([0, 1])


def test_the_thesis_codes():
    assert code(np.array([1.0, 0.5, 0.49, -0.2, -0.8])).tolist() == [1, 1, 0, 0, -0.25]
    assert code(np.zeros(2)).tolist() == [0, 0]


def test_agreement_equals_scipys(rng):
    first = [rng.normal(size=size).round(1) for size in rng.integers(4, 15, 30)]
    second = [scores + rng.normal(size=len(scores)) for scores in first]
    measured = agreement(first, second, 200, rng)
    joined = [np.concatenate([code(scores) for scores in side]) for side in (first, second)]
    assert measured["correlation"].value == pytest.approx(stats.pearsonr(*joined).statistic)
    assert measured["spearman"].value == pytest.approx(np.mean([r for r, _ in map(stats.spearmanr, first, second)]))
    assert all(low < value < high for value, low, high in measured.values())
    assert agreement([np.array([4, 3, 2, 1.0])], [np.array([4, 3, 1, 2.0])], 100, rng)["jaccard"].value == 2 / 4


@pytest.mark.parametrize("scores", [[], [np.ones(1)], [np.zeros(5)] * 6])
def test_agreement_on_nothing_is_undefined(scores, rng):
    assert all(np.isnan(measured.value) for measured in agreement(scores, scores, 100, rng).values())
