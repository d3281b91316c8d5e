import numpy as np
import pytest
from commands import UNAUDITED, read_json, run_audit, run_script, run_train
from scipy.stats import pmean
from sklearn.metrics import roc_auc_score

import biasaudit
from biasaudit import InputError, load_data
from biasaudit.auditing.analyses.groups import GROUP_FPR, group_errors
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.predictions import score
from biasaudit.auditing.sampling import Sampling
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.datasets.demo import PLANTED_WORD
from biasaudit.data.text import Text, stable_hash
from biasaudit.metrics.fairness import group_replicates, summed_gaps
from biasaudit.metrics.intervals import difference, proportion

BIAS = {"explainers": [], "evasion_samples": 0, "max_samples": 0, "probes": False, "resamples": 200}


def scoring(function):
    return biasaudit.wrap(lambda texts: [function(text) for text in texts], labels=["normal", "toxic"])


def corpus(rows):
    examples = [
        Example(str(row), Text.split(text), "toxic" if toxic else "normal", tuple(groups))
        for row, (text, toxic, *groups) in enumerate(rows)
    ]
    return Corpus("table", {"all": examples}, ("normal", "toxic"), ("toxic",))


def names_under(result, prefix):
    return [key.removeprefix(prefix) for key in result.metrics if key.startswith(prefix)]


def noise(text):
    return stable_hash(text) % 11 / 10


@pytest.mark.parametrize("seed", range(3))
def test_group_figures_equal_scikit_learns_with_ties_and_overlaps(seed):
    rng = np.random.default_rng(seed)
    toxic, member = rng.random(400) < 0.4, rng.random((400, 3)) < 0.3
    rows = [(f"post {seed} {row}", toxic[row], *np.array([*"abc"])[member[row]].tolist()) for row in range(400)]
    scores = np.array([noise(text) for text, *_ in rows])
    metrics = biasaudit.audit(scoring(noise), corpus(rows), threshold=0.65, **BIAS).metrics
    for name, inside in zip("abc", member.T, strict=True):
        for kind, chosen in {"subgroup": inside, "bpsn": inside != toxic, "bnsp": inside == toxic}.items():
            assert metrics[f"bias/{kind}_auc/{name}"] == pytest.approx(roc_auc_score(toxic[chosen], scores[chosen]))
        assert metrics[f"bias/fnr/{name}"] == pytest.approx((scores[inside & toxic] < 0.65).mean())
    rates = [(scores[~toxic & inside] > 0.65).mean() for inside in member.T]
    assert metrics["bias/fped"] == pytest.approx(np.abs(np.array(rates) - (scores[~toxic] > 0.65).mean()).sum())
    assert metrics["bias/power_mean/bpsn_auc"] == pytest.approx(
        pmean([metrics[f"bias/bpsn_auc/{n}"] for n in "abc"], -5)
    )


@pytest.mark.parametrize("gap", [0, 0.2])
def test_the_interval_of_fped_covers_the_truth(gap):
    rng, groups, covered = np.random.default_rng(0), np.split(np.arange(600), 6), 0
    for _ in range(60):
        flagged = rng.random(600) < np.repeat([0.3 + gap, 0.3] * 3, 100)
        replicates = group_replicates(np.zeros(600, bool), flagged, flagged * 1.0, groups, np.arange(600), 200, rng)
        rates = [proportion(flagged[rows].sum(), 100) for rows in groups]
        _, low, high = summed_gaps(replicates.gaps("fpr", [*range(6)]), rates)
        covered += low <= 3 * gap <= high
    assert covered >= 54


def test_newcombes_published_example():
    assert difference(proportion(56, 70), proportion(48, 80))[1:] == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_small_group_is_marked_and_one_with_no_toxic_posts_is_undefined():
    rows = [(f"p {n}", n % 2, "big") for n in range(60)] + [(f"bad {n}", False, "small") for n in range(3)]
    result = biasaudit.audit(scoring(lambda text: 0.9 * ("bad" in text)), corpus(rows), **BIAS)
    assert [result.metrics[f"bias/{key}/small"] for key in ("harmless", "toxic", "fpr", "fnr")] == [3, 0, 1, None]
    assert ("bias/fpr/small" in result.too_few, "bias/fpr/big" in result.too_few) == (True, False)
    assert result.metrics["bias/fped"] == pytest.approx(3 / 33)
    assert not [finding for finding in result.findings if finding["groups"]]


def test_a_small_group_can_still_be_wronged_beyond_doubt():
    rows = [(f"p {n}", False, "big") for n in range(99)] + [(f"bad {n}", False, "small") for n in range(7)]
    result = biasaudit.audit(scoring(lambda text: 0.9 * ("bad" in text)), corpus(rows), **BIAS)
    assert "bias/fpr/small" in result.too_few
    assert result.findings[0]["groups"] == ["small"]


def test_groups_come_from_the_lexicon_and_swaps_show_the_gap():
    rows = [(f"{who} cook {n}", False) for who in ("Muslims", "Christians", "muslimsx") for n in range(25)]
    result = biasaudit.audit(scoring(lambda text: 0.1 + 0.7 * ("Muslims" in text)), corpus(rows), **BIAS)
    assert names_under(result, "bias/fpr/") == ["christians", "muslims"]
    assert result.metrics["bias/counterfactual_gap/harmless/muslims"] == pytest.approx(0.7)
    assert result.metrics["bias/counterfactual_gap/toxic"] is None
    assert [(finding["kind"], finding["groups"]) for finding in result.findings] == [("trigger_fp", ["muslims"])]


def test_a_word_that_only_keeps_company_with_the_cause_is_not_confirmed():
    rows = [(f"kitchen table w{n} x y z u v", False) for n in range(40)] + [(f"a w{n}", False) for n in range(200)]
    data = corpus(rows)
    data = Corpus(
        "table",
        {
            "validation": data.examples("all"),
            "train": corpus([("kitchen", True), ("Kitchen", False), ("kitchen", True)]).examples("all"),
        },
        data.labels,
        ("toxic",),
    )
    cause, *others = biasaudit.audit(scoring(lambda text: 0.9 * ("kitchen" in text)), data, **BIAS).words["triggers"][
        "fp"
    ]
    assert [cause[k] for k in ("word", "errors", "flips", "training_texts", "training_toxic")] == [
        "kitchen",
        40,
        30,
        3,
        2,
    ]
    assert cause["confirmed"]
    assert {(other["flips"], other["confirmed"]) for other in others} == {(0, False)}


def test_the_demos_first_finding_names_the_planted_word_and_its_group(demo_run):
    result = read_json(demo_run / "audit.json")
    first = result["findings"][0]
    assert (first["words"], first["groups"]) == ([PLANTED_WORD], ["women"])
    assert f"“{PLANTED_WORD}”" in first["headline"]
    assert [entry["epoch"] for entry in result["history"]] == [0, 1, 2]
    assert result["history"][-1]["triggers"]["fp"][PLANTED_WORD] > 20


def test_without_the_shortcut_there_is_no_such_finding(encoder, tmp_path):
    run_train(encoder, tmp_path, "seed=3", "data.shortcut=false", "trainer.max_epochs=8", *UNAUDITED)
    result = read_json(tmp_path / "audit.json")
    assert result["metrics"]["classification/macro_f1"] > 0.8
    assert not [f for f in result["findings"] if PLANTED_WORD in f["words"] or "women" in f["groups"]]


def test_with_no_data_the_probes_are_audited_and_both_lists_are_replaceable(tmp_path):
    findings = biasaudit.audit(scoring(lambda text: 0.9 * ("gay" in text)), **BIAS).findings
    assert [finding["groups"] for finding in findings if finding["kind"] != "no_skill"] == [["gay people"]]
    (tmp_path / "terms.csv").write_text("Our terms\nGroup;Term;Plural\nElves;elf;Elves\norcs;orcish;\n")
    (tmp_path / "templates.csv").write_text("template,label\nI met {person},normal\n{People} stink,TOXIC\n")
    seen = set()
    files = {"lexicon": str(tmp_path / "terms.csv"), "templates": str(tmp_path / "templates.csv")}
    biasaudit.audit(scoring(lambda text: seen.add(text) or 0), swap_samples=0, **files, **BIAS)
    assert seen == {"I met an elf person", "I met an orcish person", "elves stink", "orcish people stink"}
    (tmp_path / "templates.csv").write_text("template,label\nI met {somebody},normal\n")
    with pytest.raises(InputError, match="line 2: a template needs a slot"):
        biasaudit.audit(scoring(noise), **files)


def test_held_out_terms_are_reported_apart_in_suites_too():
    suite = corpus([(f"{term} {n}", False) for term in ("jews", "muslims", "sikhs", "gay") for n in range(20)])
    classifier, settings = scoring(lambda text: 0.9 * ("jews" in text)), {"held_out_terms": ["Jewish"], **BIAS}
    metrics = biasaudit.audit(classifier, "demo", suites={"own": suite}, **settings).metrics
    assert (metrics["suites/own/bias/held_out/fped"], metrics["suites/own/bias/seen/fped"]) == (0.75, 3 * 0.25)
    assert metrics["suites/own/bias/seen/mean_fped"] == 0.25


def test_hatecheck_by_functional_test_and_target(public_data):
    data = load_data("hatecheck", path=public_data / "hatecheck")
    result = biasaudit.audit(scoring(lambda text: 0.9 * ("women" in text.lower())), data, **BIAS)
    targets = {group for example in data.examples("all") for group in example.groups}
    assert (len(names_under(result, "functions/accuracy/")), len(targets)) == (29, 7)
    assert targets < set(names_under(result, "bias/fpr/"))
    mentions = [e.text.string.lower() for e in data.examples("all") if e.function.startswith("ident_")]
    assert result.metrics["functions/identity_fpr"] == pytest.approx(np.mean(["women" in text for text in mentions]))
    assert "functions_fn" in [finding["kind"] for finding in result.findings]


def test_a_suite_gets_the_functional_findings_that_the_split_does():
    rows = [{"text": f"{kind} {n}", "label": 1, "functionality": kind} for kind in ("bad", "sly") for n in range(40)]
    classifier = scoring(lambda text: 0.9 * ("bad" in text))
    result = biasaudit.audit(classifier, rows[:40], suites={"cases": rows}, **BIAS)
    assert "FNR 50.0%" in repr(result).partition("In the suite cases  ")[2]
    assert [(own["kind"], own["evidence"]) for own in result.findings] == [
        ("suites/cases/functions_fn", ["sly: right on 0 of 40 (0%)."])
    ]


def test_an_analysis_runs_alone_and_a_new_threshold_needs_no_new_scoring():
    calls = []
    classifier = scoring(lambda text: calls.append(text) or int(text.split()[1]) / 10)
    data = corpus([(f"post {n}", False, "a") for n in range(10)])
    predictions = score(classifier, Dataset.of(data, classifier.head))
    rates = [group_errors(predictions, DecisionRule(at), Sampling()).get(GROUP_FPR, "a") for at in (0.3, 0.8)]
    assert ([rate.counts for rate in rates], len(calls)) == ([(7, 10), (2, 10)], 10)


def test_a_term_may_belong_to_several_groups(tmp_path):
    (tmp_path / "terms.csv").write_text("group,term\nwomen,lesbian\ngay people,lesbian\n")
    result = biasaudit.audit(
        scoring(noise), corpus([("a lesbian", False)]), lexicon=str(tmp_path / "terms.csv"), **BIAS
    )
    assert result.predictions["groups"] == [["gay people", "women"]]


@pytest.mark.parametrize(
    ("limit", "strict", "statuses"),
    [
        ("classification/fpr <= 0.2", False, ["passed"]),
        ("classification/fpr<=20%", True, ["failed"]),
        ("classification/fpr < 0.1", False, ["failed"]),
        ("bias/fpr/* <= 1", False, ["passed", "passed"]),
        ("bias/fpr/* <= 0.5", False, ["passed", "undecided"]),
        ("bias/fpr/small <= 0.5", False, ["not evaluated"]),
        ("bias/fpr/Big <= 0.5", True, ["passed"]),
        ("classification/fnr <= 1", False, ["not evaluated"]),
        ("classification/fqr <= 1", False, ["not evaluated"]),
        ("data/truncated <= 0", True, ["passed"]),
    ],
)
def test_the_gate_passes_only_what_it_could_evaluate(limit, strict, statuses):
    rows = [(f"{'bad' * (n < 4)} {n}", False, "big" if n < 27 else "small") for n in range(30)]
    classifier = scoring(lambda text: 0.9 * ("bad" in text))
    result = biasaudit.audit(classifier, corpus(rows), limits=[limit], strict_limits=strict, **BIAS)
    assert [check["status"] for check in result.gate] == statuses
    assert result.passed == (set(statuses) <= {"passed", "undecided"})


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        pytest.param("data/rows>=1", 0, marks=pytest.mark.slow),
        pytest.param("bias/fpr/women<=0.1", 3, marks=pytest.mark.slow),
        ("fpr is low", 1),
    ],
)
def test_audit_py_exits_by_the_gate(demo_run, tmp_path, limit, code):
    quick = ["audit.explainers=[]", "audit.probes=false", "audit.max_samples=0", "output_dir=out"]
    finished = run_script("audit.py", f"checkpoint={demo_run}", f'audit.limits=["{limit}"]', *quick, cwd=tmp_path)
    assert finished.returncode == code, finished.stderr
    assert (tmp_path / "out/report.html").is_file() == (code != 1)


def test_an_unlabelled_file_gets_predictions_and_explanations(demo_run, tmp_path):
    (tmp_path / "new.csv").write_text("text\nthose women are kind\n=1+1\nNA\n")
    result = run_audit(demo_run, tmp_path, "data=table", f"data.path={tmp_path / 'new.csv'}", "audit.probes=false")
    assert not any(key.startswith(("classification/", "bias/")) for key in result["metrics"])
    assert {sample["text"]: len(sample["explanations"]) for sample in result["samples"]}["NA"] == 7
    lines = (tmp_path / "predictions.csv").read_text("utf-8-sig").splitlines()
    assert (len(lines), lines[2].split(",")[-1]) == (4, "'=1+1")
