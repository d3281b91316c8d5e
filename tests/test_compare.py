from itertools import takewhile

import numpy as np
import pytest
from commands import read_json
from scipy.stats import sem
from sklearn.metrics import roc_auc_score
from test_bias import BIAS, corpus, scoring

import biasaudit
from biasaudit.cli.compare import main
from biasaudit.data.text import stable_hash
from biasaudit.metrics.paired import holm, paired_change

ROWS = [(f"<b>post {n}", n >= 100, "ab"[n % 2]) for n in range(200)]


def save_run(folder, false_positives, seed=None, mitigation=None, rows=ROWS, **settings):
    """A model that flags the first few harmless posts, and all the toxic ones but the last."""

    def toxicity(text):
        number = int(text.split()[-1]) if text[-1:].isdigit() else 0
        return 0.9 * (number < false_positives or 100 <= number < 199)

    result = biasaudit.audit(scoring(toxicity), corpus(rows), trigger_words=0, **BIAS, **settings)
    result.provenance["model"] = folder.name
    if seed is not None:
        sections = {name: {"_target_": name, "weight": weight} for name, weight in (mitigation or {}).items()}
        result.provenance |= {"training_seed": seed, "training": {"mitigation": sections, "batch_size": 32}}
    result.save(folder / "audit.json")
    return folder


def compare(output, *arguments):
    main([*map(str, arguments), "--output_dir", str(output)])
    return read_json(output / "comparison.json")


def test_changes_are_paired_by_seed(tmp_path):
    counts = {(): [10, 40, 70], ("cure", 1): [5, 34, 66], ("cure", 2): [15, 30, 72], ("harm", 1): [20, 51, 79]}
    for place, (method, own) in enumerate(reversed(counts.items())):
        for seed in np.random.default_rng(place).permutation(3).tolist():
            save_run(tmp_path / f"study/{place}{seed}", own[seed], seed, dict([method] if method else []))
    found = compare(tmp_path, tmp_path / "study")
    fpr = {name: method["metrics"]["classification/fpr"] for name, method in found["methods"].items()}
    verdicts = {name: summary.get("verdict") for name, summary in fpr.items()}
    assert verdicts == {"none": None, "cure weight=1": "better", "cure weight=2": "inconclusive", "harm": "worse"}
    # By seed the changes are −5, −6 and −4 points. Of the 100 texts, 15 each change under one seed in three.
    error = np.hypot(sem([-0.05, -0.06, -0.04]), sem([1 / 3] * 15 + [0] * 85))
    assert fpr["cure weight=1"]["change"]["interval"] == pytest.approx(
        [-0.05 - 2 * error, -0.05 + 2 * error], abs=0.004
    )
    assert all((tmp_path / f"comparison.{kind}").stat().st_size for kind in ("html", "csv", "png"))


def test_one_seed_gives_no_verdict_on_a_method_but_shows_what_was_fixed(tmp_path, capsys):
    found = compare(tmp_path, save_run(tmp_path / "b", 2, 0, {"cure": 1}), save_run(tmp_path / "a", 90, 0))
    assert {summary["verdict"] for summary in found["methods"]["cure"]["metrics"].values()} == {"inconclusive"}
    assert "This is about the two models" in capsys.readouterr().out
    models = found["models"]
    assert (models["fixed"], models["broken"], models["rates"][0]["verdict"]) == (88, 0, "better")
    assert models["fixed_texts"][0]["text"] == "<b>post 2"
    assert "<b>post" not in (tmp_path / "comparison.html").read_text()


@pytest.mark.parametrize(
    ("changes", "message"), [({"rows": ROWS[1:]}, "different data"), ({"threshold": 0.6}, "different audit.threshold")]
)
def test_runs_audited_differently_are_refused(tmp_path, changes, message):
    with pytest.raises(SystemExit, match=message):
        compare(tmp_path, save_run(tmp_path / "a", 5), save_run(tmp_path / "b", 5, **changes))


def test_a_repeated_seed_is_not_a_second_trial(tmp_path):
    with pytest.raises(SystemExit, match="one trial"):
        compare(tmp_path, *(save_run(tmp_path / name, 5, 0) for name in "abc"))


def test_a_training_run_is_compared_on_its_best_epochs_validation_audit(demo_run, tmp_path):
    epoch = demo_run / f"audits/epoch_{read_json(demo_run / 'audit.json')['provenance']['epoch']}.json"
    found = compare(tmp_path, demo_run, epoch)
    assert (found["split"], found["models"]["fixed"], found["models"]["broken"]) == ("validation", 0, 0)
    with pytest.raises(SystemExit, match="no audit of its best epoch on the test split"):
        compare(tmp_path, demo_run, epoch, "--split", "test", "--overwrite")


@pytest.mark.parametrize(("fixed", "broken", "texts"), [(0.1, 0.05, 200), (0, 0.3, 30), (0.02, 0.02, 50)])
def test_the_interval_of_a_paired_change_covers_the_truth(fixed, broken, texts):
    draws = np.random.default_rng(0).multinomial(texts, [fixed, broken, 1 - fixed - broken], 400).tolist()
    changes = [paired_change(*counts[:2], texts) for counts in draws]
    assert np.mean([low <= broken - fixed <= high for _, low, high in changes]) >= 0.92
    assert np.mean([high - low for _, low, high in changes]) < 6 * np.std([change.value for change in changes])


def with_suite(folder, false_positives, seed, mitigation, name="precision"):
    rows = [(text, toxic, "tiny" if n < 2 else group) for n, (text, toxic, group) in enumerate(ROWS)]
    save_run(folder, false_positives, seed, mitigation, suites={name: corpus(rows)})
    # As a training run leaves it: the suite is in the closing audit, and the split's figures come from an epoch.
    result = biasaudit.AuditResult.load(folder / "audit.json")
    result.provenance["epoch"], result.settings["split"] = 0, "test"
    result.save(folder / "audit.json")
    epoch = biasaudit.AuditResult.load(save_run(folder / "audits", false_positives) / "audit.json")
    epoch.settings["split"] = "validation"
    epoch.save(folder / "audits/epoch_0.json")
    return folder


@pytest.mark.parametrize("name", ["precision", "recall"])
def test_a_suites_name_does_not_reverse_a_verdict_and_its_tiny_group_gets_none(tmp_path, name):
    runs = [
        with_suite(tmp_path / f"{count}", count, seed, method, name)
        for seed in range(4)
        for count, method in [(60 + 2 * seed, None), (seed, {"cure": 1})]
    ]
    metrics = biasaudit.compare(runs).methods["cure"]["metrics"]
    assert metrics[f"suites/{name}/classification/fpr"]["verdict"] == "better"
    assert f"suites/{name}/bias/fpr/a" in metrics
    assert f"suites/{name}/bias/fpr/tiny" not in metrics


def test_audits_that_differ_only_in_their_groups_are_refused(tmp_path):
    regrouped = [(text, toxic, "ab"[n < 50]) for n, (text, toxic, _) in enumerate(ROWS)]
    with pytest.raises(biasaudit.InputError, match="different groups"):
        biasaudit.compare(save_run(tmp_path / "a", 5), save_run(tmp_path / "b", 5, rows=regrouped))
    suites = [{"own": corpus(rows)} for rows in (ROWS, regrouped)]
    with pytest.raises(biasaudit.InputError, match="different groups or labels in the suite own"):
        biasaudit.compare(save_run(tmp_path / name, 5, suites=own) for name, own in zip("ab", suites, strict=True))


def test_results_in_memory_are_compared_from_python(tmp_path):
    before, after = (biasaudit.AuditResult.load(save_run(tmp_path / f"{n}", n) / "audit.json") for n in (40, 3))
    comparison = biasaudit.compare(before, after)
    comparison.save(tmp_path)
    assert comparison.models["fixed"] == read_json(tmp_path / "comparison.json")["models"]["fixed"] == 37
    assert "fixed 37 errors" in repr(comparison)


def scored_run(seed, method, shift=0, harm=0):
    """Its noise is the seed's. `shift` moves every score, and `harm` those of group a's harmless posts."""

    def toxicity(text):
        number, noise = int(text.split()[-1]), stable_hash(seed, text) % 1000 / 250 - 2
        return 1 / (1 + np.exp(-(noise + (1 if number >= 100 else harm * (number % 2 == 0) - 1) + shift)))

    result = biasaudit.audit(scoring(toxicity), corpus(ROWS), trigger_words=0, **BIAS)
    result.provenance |= {"training_seed": seed, "training": {"mitigation": {}, "batch_size": method}}
    return result


def test_a_shift_of_all_scores_is_no_change_for_models_or_methods():
    models = biasaudit.compare(scored_run(0, 1), scored_run(0, 2, shift=1.5)).models
    assert models["broken"] > 20
    assert {(rate["change"]["value"], rate["verdict"]) for rate in models["rates"]} == {(0, "inconclusive")}
    runs = [scored_run(seed, method, shift) for seed in range(5) for method, shift in [(1, 0), (2, 1.5)]]
    [_, shifted] = biasaudit.compare(runs).methods.values()
    assert {summary["verdict"] for summary in shifted["metrics"].values()} == {"inconclusive"}


def test_harm_to_a_group_shows_through_a_shift_that_hides_it():
    rates = biasaudit.compare(scored_run(0, 1), scored_run(0, 2, shift=-2, harm=2)).models["rates"]
    [rate] = [rate for rate in rates if (rate["group"], rate["rate"]) == ("a", "fpr")]
    assert (rate["deployed_change"], rate["verdict"]) == (0, "worse")


def test_holms_rule_on_a_case_solved_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.015], 0.05).tolist() == [False, True, False, True]


def test_a_group_that_is_worse_off_is_reported_first(tmp_path):
    two = biasaudit.compare(scored_run(0, 1), scored_run(0, 2, shift=-2, harm=2))
    many = biasaudit.compare(scored_run(seed, *own) for seed in range(4) for own in [(1,), (2, -2, 2)])
    for place, comparison in enumerate([two, many]):
        heading, *rates = takewhile(lambda line: "Compared with" not in line, repr(comparison).splitlines())
        assert "groups are worse off" in heading
        assert [rate for rate in rates if "FPR" in rate] == [rates[0]]
        assert rates[0].startswith("  FPR of a in the data: +")
        comparison.save(tmp_path / f"{place}")
        page = (tmp_path / f"{place}/comparison.html").read_text()
        assert page.index("FPR of a in the data") < page.index("<h2")
    assert "worse" not in repr(biasaudit.compare(scored_run(0, 1), scored_run(0, 2, shift=1.5)))


def test_two_models_are_also_compared_with_no_threshold():
    runs = scored_run(0, 1), scored_run(0, 2, shift=-2, harm=2)
    before, after = (roc_auc_score(run.predictions["toxic"], run.predictions["toxicity"]) for run in runs)
    auc, _ = biasaudit.compare(runs).models["rankings"]
    assert (auc["before"], auc["change"]["value"]) == pytest.approx((before, after - before))
    assert auc["verdict"] == "worse"
