from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from commands import configure, drawing
from scipy.special import expit, rel_entr, softmax
from tiny import tiny_model
from transformers import pipeline

import biasaudit
from biasaudit import InputError
from biasaudit.cli.repair import repair_checkpoint
from biasaudit.training.mitigations.margin import shortfall
from biasaudit.training.repair.result import Repair
from biasaudit.training.repair.tuning import holding_loss

SHORT = {"steps": 2, "batch_size": 4, "resamples": 100, "probes": False}


def test_the_holding_loss_is_scipys_kl_divergence():
    new, old = np.random.default_rng(0).normal(size=(2, 5, 3))
    expected = {
        False: rel_entr(softmax(old, 1), softmax(new, 1)),
        True: rel_entr(expit(old), expit(new)) + rel_entr(expit(-old), expit(-new)),
    }
    for sigmoid, terms in expected.items():
        assert holding_loss(torch.tensor(new), torch.tensor(old), sigmoid) == pytest.approx(terms.sum(1).mean())


def test_the_correction_by_hand_is_measured_from_the_threshold():
    log_odds, toxic = torch.tensor([3, 1.5, 1, -9]), torch.tensor([True, True, False, False])
    expected = (0 + 0.5**2 / 2 + (3 - 0.5) + 0) / 4
    assert shortfall(log_odds, toxic, 0.5) == pytest.approx(expected)
    assert shortfall(log_odds + log(9), toxic, 0.9) == pytest.approx(expected)


def test_the_command_writes_a_stock_model_with_less_of_the_planted_bias(demo_run, tmp_path, capsys):
    settings = ["repair.steps=100", "repair.lr=5e-3", "repair.weight=1", "audit.resamples=100", "audit.probes=false"]
    config = configure("repair", f"checkpoint={demo_run}", *settings)
    repair_checkpoint(config, tmp_path)
    before, after = (biasaudit.AuditResult.load(tmp_path / f"{name}.json") for name in ("original", "repaired"))
    assert after.metrics["bias/bpsn_auc/women"] > before.metrics["bias/bpsn_auc/women"] + 0.1
    text = biasaudit.load_data("demo").examples("validation")[0].text.string
    [stock] = pipeline("text-classification", tmp_path / "model", top_k=None)([text])
    scores = {own["label"]: own["score"] for own in stock}
    assert scores["toxic"] == pytest.approx(after.predictions["toxicity"][0], abs=1e-4)
    assert "got another decision" in capsys.readouterr().out
    assert "got another decision" in (tmp_path / "comparison.html").read_text()
    with pytest.raises(InputError, match="earlier run"):
        repair_checkpoint(config, tmp_path)


def test_a_repair_that_changes_nothing_says_that_it_did_not_help(demo_run, tmp_path, capsys):
    config = configure("repair", f"checkpoint={demo_run}", "repair.steps=1", "repair.lr=0", "audit.probes=false")
    with drawing(False):
        assert repair_checkpoint(config, tmp_path) == 3
    assert capsys.readouterr().out.splitlines().count("The repair did not help. Keep the original.") == 1


@pytest.mark.parametrize(
    ("gain", "verdicts", "outcome"),
    [
        (0.2, ("better", "inconclusive"), "helped"),
        (0.2, ("better", "worse"), "mixed"),
        (0.2, ("inconclusive", "inconclusive"), "not proven"),
        (0.2, ("inconclusive", "worse"), "did not help"),
        (0.01, ("inconclusive", "inconclusive"), "did not help"),
    ],
)
def test_a_gain_that_the_probes_cannot_prove_is_not_called_a_failure(gain, verdicts, outcome):
    ranking = {"key": "probes/classification/auc", "change": {"value": gain}, "verdict": verdicts[0]}
    comparison = SimpleNamespace(
        models={"rankings": [ranking], "rates": [{"dataset": "", "verdict": verdicts[1]}]},
        compared=[SimpleNamespace(key=ranking["key"], dataset=SimpleNamespace(prefix="probes/"))],
    )
    assert Repair(None, comparison, True, 100, 3).outcome == outcome


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_someone_elses_multi_label_model_needs_no_labels_and_is_left_alone(kind, tmp_path):
    model, tokenizer = tiny_model(kind, labels=("insult", "rude"))
    original = biasaudit.wrap(model, tokenizer, multi_label=True, positive_labels="rude")
    fingerprint, texts = original.fingerprint(), [{"text": f"post number {n}"} for n in range(150)]
    result = biasaudit.repair(original, texts, tmp_path, **SHORT)
    assert (result.comparison.data, result.real_texts) == ("probes", 15)
    repaired = biasaudit.load(result.model)
    assert repaired.head == original.head
    assert repaired.fingerprint() != fingerprint == original.fingerprint()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_rows": 50}, "needs 100 real texts"),
        ({"split": "train"}, "judged on another"),
        ({"language": "fi"}, "no templates"),
        ({"scope": "cyclists"}, "scope"),
        ({"step": 3}, "steps"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(classifier, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        biasaudit.repair(classifier, "demo", tmp_path / "out", **SHORT | settings)
    assert not (tmp_path / "out").exists()


def test_the_original_is_never_replaced_and_the_demo_never_stands_in_for_real_texts(demo_run, encoder, tmp_path):
    with pytest.raises(InputError, match="holds the original"):
        biasaudit.repair(demo_run, "demo", demo_run, overwrite=True, **SHORT)
    with pytest.raises(InputError, match="Hugging Face classifier"):
        biasaudit.repair(biasaudit.wrap(lambda texts: [0.5] * len(texts)), "demo", tmp_path)
    for part in tiny_model():
        part.save_pretrained(tmp_path / "theirs")
    with pytest.raises(InputError, match="needs texts like those"):
        repair_checkpoint(configure("repair", f"checkpoint={tmp_path / 'theirs'}"), tmp_path / "out")
