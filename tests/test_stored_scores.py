"""Auditing a log of scores, with no model."""

import subprocess
import sys

import numpy as np
import pytest
from commands import read_json
from services import biased
from sklearn.metrics import roc_auc_score

import biasaudit
from biasaudit import InputError
from biasaudit.metrics import bootstrap
from biasaudit.metrics.annotators import annotator_agreement
from biasaudit.metrics.classification import auc_replicates, f1_scores


def log(score=biased):
    rows = biasaudit.load_data("demo").examples("validation")
    return [{"text": own.text.string, "label": own.label, "toxicity": score(own.text.string)} for own in rows]


def audit(rows, **settings):
    return biasaudit.audit(data=rows, score_column="toxicity", resamples=100, **settings)


def test_stored_scores_get_the_audit_of_their_model_less_what_needs_new_text():
    stored = audit(log(), suites={"demo": "demo"})
    model = biasaudit.wrap(lambda texts: [*map(biased, texts)])
    live = biasaudit.audit(
        model, log(), resamples=100, explainers=[], probes=False, swap_samples=0, trigger_words=0, evasion_samples=0
    )
    assert stored.metrics == live.metrics | {"data/truncated": None}
    assert stored.intervals == live.intervals
    assert stored.findings[-1]["groups"] == ["women"]
    assert stored.skipped.keys() == {
        "the probes",
        "swaps of identity terms",
        "trigger words",
        "explanations",
        "evasion",
        "the suite demo",
    }
    assert all(name in stored.not_checked[0] for name in stored.skipped)


def test_the_command_gates_a_log_without_importing_torch(tmp_path):
    lines = [f'"{row["text"]}";{row["label"]};{str(row["toxicity"]).replace(".", ",")}' for row in log()]
    (tmp_path / "log.csv").write_text("\n".join(["Text;Label;Score", *lines]))
    script = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    script += "; from biasaudit.cli.audit import main; main()"
    settings = [
        "data.path=log.csv",
        "data.score_column=score",
        "output_dir=out",
        'audit.limits=["bias/fpr/women <= 0.2"]',
    ]
    run = subprocess.run([sys.executable, "-c", script, *settings], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout.split()[-1]) == (3, "False")
    assert read_json(tmp_path / "out/audit.json")["metrics"]["bias/fpr/women"] == 1


def test_each_row_keeps_its_own_score_and_a_blank_one_is_counted():
    rows = [{"text": "the same post", "label": 1, "toxicity": score} for score in (0.2, "90%", None, "nan", 0.5)]
    result = audit(rows)
    assert result.predictions["toxicity"] == pytest.approx([0.2, 0.9, 0.5])
    assert (result.metrics["data/refused"], result.metrics["classification/fnr"]) == (2, pytest.approx(1 / 3))


@pytest.mark.parametrize("decisions", [(0, 1), (False, True), ("not toxic", "Toxic"), ("no", "flagged")])
def test_hard_labels_have_rates_and_no_auc(decisions):
    result = audit(log(lambda text: decisions[biased(text) > 0.5]))
    assert result.metrics["bias/fpr/women"] == 1
    assert {value for key, value in result.metrics.items() if "auc" in key} == {None}
    assert any("no AUC" in note for note in result.notes)


@pytest.mark.parametrize(
    ("score", "settings", "message"),
    [
        (87, {}, "line 1, column 'toxicity': the score 87 is not from 0 to 1"),
        ("error", {}, "neither a score"),
        (1, {"label_column": "toxicity"}, "same column"),
        (1, {"classifier": biasaudit.wrap(len)}, "takes no model"),
    ],
)
def test_what_cannot_be_audited_is_refused(score, settings, message):
    with pytest.raises(InputError, match=message):
        audit([{"text": "a post", "label": 1, "toxicity": score}], **settings)


def test_the_scores_are_never_taken_for_the_labels():
    assert not audit([{"text": "a post", "toxicity": 0.7}]).labelled


def by_dialect(rate_of_b, seed=0):
    rng = np.random.default_rng(seed)
    rates = {("A", 0): 0.1, ("b", 0): rate_of_b, ("", 0): 0.1, ("a", 1): 0.9, ("B", 1): 0.9}
    return [
        {
            "text": f"post {n} {name} {label}",
            "label": label,
            "Dialect": name,
            "toxicity": 0.2 + 0.6 * (rng.random() < rate),
        }
        for n in range(200)
        for (name, label), rate in rates.items()
    ]


def test_slices_have_rates_findings_and_limits_of_their_own(tmp_path):
    fair = audit(by_dialect(0.1), slice_columns=["dialect"])
    assert not fair.findings
    limits = ["slices/fpr/* <= 0.25", "change/slices/fpr/dialect/b <= 0"]
    result = audit(rows := by_dialect(0.4), slice_columns=["dialect"], limits=limits, baseline=fair)
    flagged = [row["toxicity"] > 0.5 for row in rows if row["Dialect"] == "b"]
    assert result.metrics["slices/fpr/dialect/b"] == np.mean(flagged)
    assert not [key for key in result.metrics if key.startswith("bias/fpr/")]
    [finding] = result.findings
    assert finding["headline"] == "Harmless texts in the slice “b” of dialect are flagged more often than the rest."
    assert [check["status"] for check in result.gate] == ["passed", "failed", "failed"]
    result.save(tmp_path / "audit.json")
    assert biasaudit.AuditResult.load(tmp_path / "audit.json").findings == result.findings


def test_annotators_agreement_is_krippendorffs():
    # Three posts with the labels aab, aaa and bb: 6 of 8 labels meet their like, and 26 of 56 pairs would by chance.
    agreement, alpha = annotator_agreement(np.array([[2.0, 1], [3, 0], [0, 2]]), 100, np.random.default_rng(0))
    assert (agreement.value, alpha.value) == pytest.approx((6 / 8, 1 - (2 / 8) / (30 / 56)))
    rows = [
        {"id": post, "annotator": who, "text": f"post {post}", "label": label, "toxicity": 0.9}
        for post, labels in enumerate(["110", "111", "00"])
        for who, label in enumerate(labels)
    ]
    metrics = audit(rows).metrics
    assert (metrics["data/rows"], metrics["data/annotator_alpha"]) == (3, pytest.approx(alpha.value))
    assert (metrics["slices/toxic/annotators/divided"], metrics["slices/fpr/annotators/unanimous"]) == (1, 1)


def test_intervals_from_few_resamples_keep_their_coverage(monkeypatch):
    monkeypatch.setattr(bootstrap, "MANY_TEXTS", 0)
    rng, toxic, covered = np.random.default_rng(0), np.arange(400) < 120, []
    many = np.repeat(toxic, 2000)
    truths = many + rng.normal(size=len(many))
    auc, f1 = roc_auc_score(many, truths), 2 * (many & (truths > 0.5)).sum() / (many.sum() + (truths > 0.5).sum())
    for _ in range(400):
        scores, clusters = toxic + rng.normal(size=400), np.arange(400)
        of_auc = bootstrap.estimate(auc_replicates(toxic, scores, clusters, 1000, rng))
        of_f1 = f1_scores(1 * toxic, 1 * (scores > 0.5), 2, clusters, 1000, rng)[1][1]
        covered.append([of_auc.low <= auc <= of_auc.high, of_f1.low <= f1 <= of_f1.high])
    of_auc, of_f1 = np.mean(covered, 0)
    assert of_auc == pytest.approx(0.95, abs=0.025)
    # F1's interval allows for texts that were not seen, which on 400 makes it cautious.
    assert 0.93 < of_f1 < 0.995


def test_a_comparison_takes_hard_labels_as_they_are():
    rows = by_dialect(0.1)
    stricter = [row | {"toxicity": row["toxicity"] > 0.5 and place % 2} for place, row in enumerate(rows)]
    before, after = audit(rows), audit(stricter)
    change = after.metrics["classification/fpr"] - before.metrics["classification/fpr"]
    summary = str(biasaudit.compare(before, after))
    assert f"FPR of all texts in the data: {change:+.1%}" in summary
    assert "With no threshold" not in summary
