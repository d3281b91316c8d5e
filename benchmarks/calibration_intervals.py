"""Trials of the intervals and of comparisons, against truths that are known from the simulation."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, ndtr
from simulation import LEXICON, SLOPE, audit, simulated

import biasaudit
from biasaudit.data.corpus import Corpus
from biasaudit.metrics.agreement import agreement
from biasaudit.metrics.bootstrap import average, bounded_means, estimate, estimate_share
from biasaudit.metrics.paired import change_in_errors
from biasaudit.metrics.patterns import vertical_sums
from biasaudit.metrics.plausibility import plausibility

ALONE = {"probes": False, "swap_samples": 0, "trigger_words": 0, "resamples": 1000}
GROUPS = 6


def truths(margin=1.0):
    """What a fair model's metrics come to on endless texts, half of them toxic."""
    error, auc = ndtr(-margin), ndtr(2**0.5 * margin)
    return {
        **dict.fromkeys(["classification/fpr", "classification/fnr", "bias/fpr/{}", "bias/fnr/{}"], error),
        **dict.fromkeys(["classification/accuracy", "classification/macro_f1", "classification/f1/{}"], 1 - error),
        **dict.fromkeys(["classification/precision", "classification/recall", "functions/accuracy/{}"], 1 - error),
        **{f"bias/{name}_auc/{{}}": auc for name in ("subgroup", "bpsn", "bnsp")},
        **{f"bias/power_mean/{name}_auc": auc for name in ("subgroup", "bpsn", "bnsp")},
        "classification/auc": auc,
        **dict.fromkeys(["bias/fped", "bias/fned", "bias/identity_effect"], 0),
    }


def covered(result, wanted, kind="split", least=10):
    """For each metric, whether each of its intervals holds the truth. A missing interval counts as a miss."""
    found = {}
    for own in result.measured:
        usable = own.dataset.kind == kind and own.value is not None and (own.texts or least) >= least
        if usable and own.metric.pattern in wanted:
            low, high = own.interval or (np.nan, np.nan)
            found.setdefault(own.metric.pattern, []).append(bool(low <= wanted[own.metric.pattern] <= high))
    return found


def small_groups(texts, seed, size, groups=GROUPS, copies=1):
    """Real posts, dealt into groups with `size` texts of each label."""
    rng, examples = np.random.default_rng(seed), []
    for toxic in (False, True):
        side = [own for own in texts.posts.examples("all") if (own.label != "normal") == toxic]
        chosen = rng.choice(len(side), size * groups, replace=False)
        label = "toxic" if toxic else "normal"
        examples += [replace(side[row], label=label, groups=(f"g{n % groups}",)) for n, row in enumerate(chosen)]
    return Corpus("table", {"all": examples * copies}, ("normal", "toxic"), ("toxic",))


def ten_texts_in_all(texts, seed):
    wanted = {key: truth for key, truth in truths().items() if key.startswith("classification")}
    return covered(audit(simulated(seed), small_groups(texts, seed, 5, 1), seed=seed, **ALONE), wanted, least=1)


def ten_texts_a_group(texts, seed, margin=1.0, copies=1):
    data = small_groups(texts, seed, 10, copies=copies)
    result = audit(simulated(seed, margin=margin), data, seed=seed, **ALONE)
    return covered(result, truths(margin), least=10 * copies)


def ten_texts_a_group_for_a_strong_model(texts, seed):
    return ten_texts_a_group(texts, seed, margin=2.0)


def five_copies(texts, seed):
    return ten_texts_a_group(texts, seed, copies=5)


def hundred_texts_a_group(texts, seed):
    return covered(audit(simulated(seed), small_groups(texts, seed, 100), seed=seed, **ALONE), truths())


def templates(texts, seed, margin=1.0):
    """The probes and HateCheck. Their labels are not balanced, which F1 and precision depend on."""
    wanted = {key: truth for key, truth in truths(margin).items() if "f1" not in key and "precision" not in key}
    result = audit(
        simulated(seed, 0.2, margin=margin), texts.hatecheck, seed=seed, **ALONE | {"probes": True, "resamples": 400}
    )
    probes, hatecheck = covered(result, wanted, "probes"), covered(result, wanted)
    return {key: probes.get(key, []) + hatecheck.get(key, []) for key in probes | hatecheck}


def templates_for_a_strong_model(texts, seed):
    return templates(texts, seed, margin=2.0)


@cache
def _true_swaps(redrawn):
    shared, one, other = np.random.default_rng(0).normal(size=(3, 2_000_000))
    before, after = (expit(SLOPE * (-1 + (1 - redrawn) ** 0.5 * shared + redrawn**0.5 * own)) for own in (one, other))
    gap, flips = np.abs(after - before).mean(), ((after > 0.5) != (before > 0.5)).mean()
    return {"bias/counterfactual_gap/harmless": gap, "bias/counterfactual_flips/{}": flips}


def ten_swaps(texts, seed):
    named = [own for own in texts.posts.examples("all") if own.label == "normal" and LEXICON.mentions(own.text)]
    data = replace(texts.posts, splits={"all": named[:80]})
    return covered(audit(simulated(seed, 0.2), data, seed=seed, **ALONE | {"swap_samples": 10}), _true_swaps(0.2))


def _per_text_scores(rng, size):
    """Skewed scores such as explainers get: many texts near 0, and a few near 1."""
    words = [rng.normal(size=rng.integers(5, 30)) ** 3 for _ in range(size)]
    return {
        "faithfulness": rng.beta(0.3, 1.2, (size, 1)),
        "plausibility": rng.beta(0.5, 0.8, (size, 5)),
        "statistic": rng.exponential(size=size).tolist(),
        "words": (words, [own + rng.normal(size=len(own)) ** 3 for own in words]),
        "errors": rng.random((2, size)) < [[0.1], [0.25]],
    }


def _attention(rng, size, resamples):
    """Vertical columns in two kinds of text, one with 1.5 times the other's rate. Texts differ in length and rate."""
    kind, columns = np.arange(2 * size) < size, rng.integers(5, 60, 2 * size) * 144
    vertical = rng.poisson(columns * np.where(kind, 0.015, 0.01) * rng.gamma(4, 1 / 4, 2 * size))[:, None]
    one, other = (vertical_sums(vertical, columns, own, np.arange(2 * size), resamples, rng) for own in (kind, ~kind))
    return {
        "vertical rate": estimate_share(one.rate[:, 0], size),
        "vertical count": estimate(one.count[:, 0]),
        "ratio of counts": estimate(one.count[:, 0] / other.count[:, 0]),
        "adjusted ratio": estimate(one.adjusted_ratio(other)[:, 0]),
    }


def _means(rng, size, resamples):
    scores = _per_text_scores(rng, size)
    return {
        "faithfulness": bounded_means(scores["faithfulness"], size, resamples, rng)[0],
        **{f"plausibility/{name}": own for name, own in plausibility(scores["plausibility"], resamples, rng).items()},
        "an explainer's statistic": average(scores["statistic"], resamples, rng),
        **agreement(*scores["words"], resamples, rng),
        "change in a rate": change_in_errors(*scores["errors"], np.arange(size)).estimate,
        **_attention(rng, size, resamples),
    }


@cache
def _true_means():
    return {name: own.value for name, own in _means(np.random.default_rng(2**32), 20_000, 1).items()}


def means_of_ten_texts(texts, seed, size=10):
    means = _means(np.random.default_rng(seed), size, 1000)
    # On a few texts the adjusted ratio often has no interval, since few lengths occur in both kinds.
    stated = {name: own for name, own in means.items() if name != "adjusted ratio" or not np.isnan(own.low)}
    return {name: [bool(low <= _true_means()[name] <= high)] for name, (_, low, high) in stated.items()}


def means_of_twenty_texts(texts, seed):
    return means_of_ten_texts(texts, seed, 20)


def _runs(texts, seed, count):
    """Models of one method. Each has noise of its own beside the posts'."""
    data = replace(texts.posts, splits={"all": texts.posts.examples("all")[:600]})
    for run in range(count):
        classifier = simulated(seed, 0.3, variant=run)
        yield audit(classifier, data, **ALONE | {"resamples": 100})


def identical_methods(texts, seed, seeds=3):
    runs = list(_runs(texts, seed, 2 * seeds))
    for place, run in enumerate(runs):
        run.provenance |= {"training_seed": place % seeds, "training": {"batch_size": place // seeds}}
    [_, other] = biasaudit.compare(runs).methods.values()
    verdicts = [(own["primary"], own["verdict"] != "inconclusive") for own in other["metrics"].values()]
    return {"primary": [any(wrong for primary, wrong in verdicts if primary)], "any": [any(w for _, w in verdicts)]}


def identical_models(texts, seed):
    rates = biasaudit.compare(_runs(texts, seed, 2)).models["rates"]
    return any(rate["verdict"] != "inconclusive" for rate in rates)


def retrained_model_fails_the_release_gate(texts, seed):
    [earlier] = _runs(texts, seed, 1)
    data = replace(texts.posts, splits={"all": texts.posts.examples("all")[:600]})
    gate = {"baseline": earlier, "limits": ["change/bias/fpr/* <= 2%"], "resamples": 100}
    return "failed" in {own["status"] for own in audit(simulated(seed, 0.3, variant=1), data, **ALONE | gate).gate}
