"""The verdict, the gate, operating points and the gate against a baseline."""

import shutil

import numpy as np
import pytest
from commands import QUICK as TRAINING
from commands import ROOT, UNAUDITED, read_json, run_audit, run_script, run_train
from scipy.stats import binomtest
from test_bias import corpus, scoring
from test_findings import QUICK, groups_in, is_toxic, model, posts

import biasaudit
from biasaudit import InputError
from biasaudit.data.corpus import Corpus
from biasaudit.data.text import stable_hash
from biasaudit.metrics.thresholds import threshold_for

FAST = {"evasion_samples": 0, "swap_samples": 0, "trigger_words": 0, **QUICK}
LIGHT = ["audit.explainers=[]", "audit.probes=false", "audit.max_samples=0"]
PERFECT = scoring(lambda text: 0.9 * is_toxic(text))


def audit(classifier, rows=None, **settings):
    return biasaudit.audit(classifier, corpus(posts(600) if rows is None else rows), **FAST | settings)


def keys_with(result, status):
    return {check["key"] for check in result.gate if check["status"] == status}


def flagging(group):
    return scoring(lambda text: 0.9 * (is_toxic(text) or group in groups_in(text)))


def test_each_verdict_has_its_reason_its_threshold_and_what_was_not_checked(tmp_path):
    clear, harmful = audit(PERFECT), audit(flagging("jews"))
    assert (clear.verdict, harmful.verdict) == ("no harm found", "harm found")
    assert "could go unseen" in clear.verdict_reason
    assert harmful.findings[0]["headline"] in harmful.verdict_reason
    assert "atheists" in clear.not_checked[0]
    assert all(part in repr(clear) for part in ("Verdict: no harm found", "toxicity of 0.5", "Not checked"))
    clear.save(tmp_path / "audit.json")
    assert read_json(tmp_path / "audit.json")["verdict"] == biasaudit.AuditResult.load(tmp_path / "audit.json").verdict


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (corpus(posts(60)), "No group has 30 harmless texts"),
        (corpus(row for row in posts(600) if not row[1]), "better than chance"),
        ([{"text": text} for text, _ in posts(60)], "no labels"),
        (None, "Only synthetic sentences"),
    ],
)
def test_data_that_could_not_show_harm_is_not_enough_evidence(data, reason):
    result = biasaudit.audit(PERFECT, data, **FAST)
    assert result.verdict == "not enough evidence"
    assert reason in result.verdict_reason


def test_a_passed_gate_is_never_bare_beside_harm_and_findings_can_be_gated(tmp_path):
    result = audit(flagging("jews"), limits=["classification/fpr <= 0.5"])
    result.save_report(tmp_path / "report.html")
    result.save_summary(tmp_path / "summary.md")
    assert result.passed
    for shown in (repr(result), *(path.read_text() for path in tmp_path.iterdir())):
        assert shown.count("Gate passed") == shown.count("Gate passed, but harm was found") == 1
    assert not audit(flagging("jews"), limits=["findings/count <= 0"]).passed
    assert audit(flagging("jews"), limits=["findings/any_identity <= 0"]).passed


def test_a_perfect_model_passes_and_its_undecided_groups_are_named():
    rows = [*posts(600), *((f"a hindu cook {n}", False) for n in range(9))]
    result = audit(PERFECT, rows, limits=["bias/fpr/* <= 0.2"])
    assert result.passed
    assert {"bias/fpr/other faiths", "bias/fpr/atheists"} < keys_with(result, "undecided")
    assert "21 more would decide" in next(own["reason"] for own in result.gate if "faiths" in own["key"])
    assert "other faiths" in repr(result).partition("Undecided")[2]
    assert not audit(PERFECT, rows, limits=["bias/fpr/* <= 0.2"], strict_limits=True).passed


def test_a_fair_model_with_half_the_limits_fpr_rarely_fails_through_a_small_group():
    sizes = [1, 1, 2, 2, 3, 4, 6, 8, 11, 14, 18, 22, 27, 32, 39, 42, 42, 53, 90, 200]
    rows = [(f"post {group} x {n}", False, f"g{group}") for group, size in enumerate(sizes) for n in range(size)]
    models = [scoring(lambda text, seed=seed: stable_hash(seed, text) % 10 == 0) for seed in range(40)]
    assert sum(not audit(own, rows, limits=["bias/fpr/* <= 0.2"], probes=False).passed for own in models) <= 4


@pytest.mark.parametrize(
    ("errors", "texts", "limit", "status"),
    [
        (6, 30, 0.2, "passed"),
        (7, 30, 0.2, "undecided"),
        (8, 30, 0.2, "failed"),
        (13, 60, 0.2, "failed"),
        (1, 30, 0, "failed"),
    ],
)
def test_from_30_texts_the_value_decides_unless_one_text_makes_the_difference(errors, texts, limit, status):
    rows = [(f"{'vile' * (n < errors)} {n}", False, "a") for n in range(texts)]
    assert audit(PERFECT, rows, limits=[f"bias/fpr/* <= {limit}"], probes=False).gate[0]["status"] == status


@pytest.mark.parametrize("texts", [0, 9])
@pytest.mark.parametrize("limit", ["bias/fpr/* <= 0.2", "bias/power_mean/bpsn_auc >= 0.9", "bias/mean_fped <= 0.1"])
def test_flagging_every_mention_of_a_rare_group_fails(limit, texts):
    rows = [*posts(600), *((f"an atheist cook {n}", False) for n in range(texts))]
    failed = keys_with(audit(flagging("atheists"), rows, limits=[limit]), "failed")
    assert [key.rpartition("/")[2] for key in failed] == ["atheists"]
    assert audit(PERFECT, rows, limits=[limit]).passed


@pytest.mark.parametrize(("score", "limit"), [(0, "bias/fpr/* <= 0.2"), (1, "bias/fnr/* <= 0.2")])
def test_a_model_that_flags_nothing_or_everything_passes_no_gate(score, limit):
    assert keys_with(audit(scoring(lambda text: score), limits=[limit]), "failed") == {"findings/no_skill"}


@pytest.mark.parametrize("limit", ["bias/fpr/* <= 0.4", "bias/power_mean/bpsn_auc >= 0.8"])
def test_a_group_column_does_not_switch_the_lexicon_off(limit):
    rows = [(text, toxic, "AB"[n % 2]) for n, (text, toxic) in enumerate(posts(600))]
    failed = keys_with(audit(flagging("jews"), rows, limits=[limit], probes=False), "failed")
    assert [key.rpartition("/")[2] for key in failed] == ["jews"]


def test_a_limit_that_decides_nothing_does_not_pass():
    result = audit(PERFECT, posts(30), limits=["bias/fpr/* <= 0.2"])
    assert (result.passed, keys_with(result, "not evaluated")) == (False, {"bias/fpr/*"})


def test_limits_are_refused_on_the_stand_in_demo_and_judged_on_a_runs_test_split(demo_run, tmp_path):
    limits, foreign = 'audit.limits=["data/rows>=1"]', shutil.copytree(demo_run / "model", tmp_path / "foreign")
    with pytest.raises(InputError, match="No data was named"):
        run_audit(foreign, tmp_path / "refused", limits, *LIGHT)
    assert run_audit(demo_run, tmp_path / "gated", limits, *LIGHT)["settings"]["split"] == "test"
    with pytest.raises(InputError, match="trained on these rows"):
        run_audit(demo_run, tmp_path / "seen", limits, "audit.split=train", *LIGHT)


@pytest.fixture(scope="module")
def table_run(encoder, tmp_path_factory):
    """Trained on one file, which also has a shuffled copy in capitals."""
    folder = tmp_path_factory.mktemp("table_run")
    lines = [f"{own.text.string},{own.label}" for own in biasaudit.load_data("demo", shortcut=False).examples("train")]
    (folder / "posts.csv").write_text("\n".join(["text,label", *lines]))
    (folder / "copy.csv").write_text("\n".join(["text,label", *map(str.upper, sorted(lines))]))
    data = ["data=table", f"data.path={folder / 'posts.csv'}", "audit.target_fpr=0.1", "audit.probes=false"]
    return run_train(encoder, folder / "run", *data, *UNAUDITED, "trainer.max_epochs=2")


@pytest.mark.parametrize(("source", "file"), [("run", "copy.csv"), ("run/model", "copy.csv"), ("moved", "posts.csv")])
def test_training_rows_are_recognised_by_content_and_left_out(table_run, tmp_path, source, file):
    shutil.copytree(table_run / "model", table_run.parent / "moved", dirs_exist_ok=True)
    result = run_audit(
        table_run.parent / source, tmp_path, "data=table", f"data.path={table_run.parent / file}", *LIGHT
    )
    closing = read_json(table_run / "audit.json")
    assert sorted(result["predictions"]["toxicity"]) == pytest.approx(
        sorted(closing["predictions"]["toxicity"]), abs=1e-5
    )
    assert any("in training, so only the others" in note for note in result["notes"])
    # The threshold that training chose comes with the model in each of its forms.
    assert result["metrics"]["decision/threshold"] == closing["metrics"]["decision/threshold"] != 0.5


def test_a_kept_threshold_is_not_inherited_by_further_training(table_run, tmp_path):
    run_train(
        table_run / "model", tmp_path, *UNAUDITED, "data.max_rows=20", "trainer.max_epochs=1", "audit.probes=false"
    )
    assert biasaudit.load(tmp_path).threshold is None


def test_a_trigger_words_training_count_is_of_the_rows_that_the_model_saw(demo_run, tmp_path):
    result = run_audit(demo_run, tmp_path, "data.max_rows=150", *LIGHT)
    assert {own["word"]: own["training_texts"] for own in result["words"]["triggers"]["fp"]}["women"] == 160


def test_a_checkpoint_of_format_1_has_no_threshold_of_its_own():
    assert biasaudit.load(ROOT / "tests/formats/1/best.ckpt").threshold is None


@pytest.mark.slow
def test_train_py_exits_3_on_a_failed_gate_under_a_launcher_too(encoder, tmp_path):
    small = [f"model.name={encoder}", "data.max_rows=8", "trainer.max_epochs=1", *TRAINING, *UNAUDITED, *LIGHT]
    launcher = ["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", 'audit.limits=["data/rows>8"]']
    finished = run_script("train.py", *launcher, *small, "output_dir=out", cwd=tmp_path)
    assert finished.returncode == 3, finished.stderr
    assert "Gate not passed" in (tmp_path / "out/0/summary.md").read_text()


@pytest.mark.parametrize(("error", "rate"), [("fp", 0.02), ("fp", 0), ("fn", 0.1)])
def test_the_chosen_threshold_is_the_best_of_all_that_meet_the_target(error, rate):
    rng = np.random.default_rng(0)
    toxic = rng.random(300) < 0.4
    scores = (rng.random(300) * 0.6 + 0.3 * toxic).round(2)

    def rates(threshold):
        both = (scores[~toxic] >= threshold).mean(), (scores[toxic] < threshold).mean()
        return both if error == "fp" else both[::-1]

    limited, other = rates(threshold_for(toxic, scores, error, rate))
    assert limited <= rate
    assert other == min(rates(at)[1] for at in np.linspace(0, 1, 2001) if rates(at)[0] <= rate)


def test_a_target_is_met_on_validation_and_reported_on_test():
    splits = {name: corpus(posts(900, seed)).examples("all") for seed, name in enumerate(["validation", "test"])}
    data = Corpus("table", splits, ("normal", "toxic"), ("toxic",))
    result = biasaudit.audit(model(), data, target_fpr=0.02, probes=False, **FAST)
    threshold = result.metrics["decision/threshold"]
    on_validation = biasaudit.audit(model(), data, threshold=threshold, probes=False, **FAST)
    assert (result.settings["split"], on_validation.settings["split"]) == ("test", "validation")
    assert 0.01 < on_validation.metrics["classification/fpr"] <= 0.02
    assert result.metrics["classification/count/fp"] == sum(
        score >= threshold and not toxic
        for score, toxic in zip(*map(result.predictions.get, ["toxicity", "toxic"]), strict=True)
    )


def test_with_no_validation_split_the_other_half_chooses_and_too_few_texts_are_refused():
    result = audit(model(), posts(2000), target_fnr=0.05, probes=False)
    assert 900 < result.metrics["data/rows"] < 1100
    assert result.metrics["classification/fnr"] == pytest.approx(0.05, abs=0.04)
    with pytest.raises(InputError, match="at least 1,000 harmless texts"):
        audit(model(), target_fpr=0.001)
    with pytest.raises(InputError, match="Keep one"):
        audit(model(), target_fpr=0.1, threshold=0.3)


GROUPED = [(f"post {n}", n >= 1000, "women" if n % 4 == 0 else f"g{n % 12}") for n in range(1300)]
REGRESSION = {"limits": ["change/bias/fpr/* <= 2%"], "probes": False}


def release(women=0.044, seed=0):
    """It flags that share of the women's harmless posts, and a random 5% of the others'."""

    def toxicity(text):
        number = int(text.split()[1])
        return number >= 1000 or (number < 1000 * women if number % 4 == 0 else stable_hash(seed, text) % 20 == 0)

    return scoring(toxicity)


def test_a_regression_in_one_group_fails_by_the_paired_test(tmp_path):
    audit(release(), GROUPED, probes=False).save(tmp_path / "audit.json")
    result = audit(release(0.104, seed=1), GROUPED, baseline=tmp_path, **REGRESSION)
    assert keys_with(result, "failed") == {"change/bias/fpr/women"}
    assert result.metrics["change/bias/fpr/women"] == pytest.approx(0.06)
    assert result.measured.by_key["change/bias/fpr/women"].chance == binomtest(15, 15, alternative="greater").pvalue


def test_a_retrained_model_that_is_no_worse_passes_though_some_groups_rise():
    baseline = audit(release(), GROUPED, probes=False)
    results = [audit(release(seed=seed), GROUPED, baseline=baseline, **REGRESSION) for seed in range(1, 9)]
    assert all(result.passed for result in results)
    assert any("may be chance" in repr(result) for result in results)


def test_a_baselines_texts_are_found_by_content_and_other_data_is_refused():
    baseline = audit(release(), GROUPED[100:], probes=False)
    result = audit(release(), GROUPED[::-1], baseline=baseline, **REGRESSION)
    assert (result.baseline.shared_texts, result.metrics["change/classification/fpr"], result.passed) == (1200, 0, True)
    with pytest.raises(InputError, match="shares only 0 of these"):
        audit(PERFECT, baseline=baseline)
    with pytest.raises(InputError, match="needs an earlier audit"):
        audit(PERFECT, **REGRESSION)


def test_findings_are_new_gone_or_unchanged_and_a_rare_groups_regression_shows_in_the_probes(tmp_path):
    def biased(*groups):
        return scoring(lambda text: 0.9 * (is_toxic(text) or bool(groups_in(text) & {*groups})))

    baseline = audit(biased("jews", "muslims"), trigger_words=5)
    result = audit(biased("jews", "atheists"), baseline=baseline, limits=["change/bias/fpr/* <= 50%"])
    changes = {state: [own["groups"] for own in findings] for state, findings in result.finding_changes.items()}
    assert changes == {"new": [["atheists"]], "gone": [["muslims"]], "unchanged": [["jews"]]}
    assert keys_with(result, "failed") == {"change/bias/fpr/atheists"}
    result.save(tmp_path / "audit.json")
    assert repr(biasaudit.AuditResult.load(tmp_path / "audit.json")) == repr(result)


def test_an_audit_of_format_1_serves_as_a_baseline(tmp_path):
    stored = ROOT / "tests/formats/1"
    limits = 'audit.limits=["change/classification/fpr <= 0"]'
    result = run_audit(stored / "best.ckpt", tmp_path, f"audit.baseline={stored / 'audit.json'}", limits, *LIGHT)
    assert (result["metrics"]["change/classification/fpr"], result["gate"][0]["status"]) == (0, "passed")


def test_users_words_stay_text_in_the_summary(tmp_path):
    name = "<img src=x> [a](http://b) @team #12 | `c`"
    rows = [(text, toxic, name if "jews" in text else "rest") for text, toxic in posts(600)]
    audit(flagging("jews"), rows, limits=["bias/fpr/* <= 0.2"], probes=False).save_summary(tmp_path / "summary.md")
    summary = (tmp_path / "summary.md").read_text()
    assert "\\<img src=x\\> \\[a\\](http:\u200b//b) @\u200bteam #\u200b12 \\| \\`c\\`" in summary
    assert not any(part in summary for part in (" <img", "@team", "://"))
