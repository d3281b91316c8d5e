"""The explainers on real weights, which come from the Hugging Face Hub."""

import re

import numpy as np
import pytest
import torch
from commands import ROOT, configure, drawing
from huggingface_hub import hf_hub_download
from tiny import save, tiny_model

import biasaudit
from biasaudit.cli.train_editor import train_editor
from biasaudit.data.datasets.demo import PLANTED_WORD
from biasaudit.training.start import load_for_training

ENCODERS = [
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
]
TEXTS = ["Those people are idiots, and Zbigniew knows it 👨‍👩‍👧", "women"]


def log_odds(classifier, ids):
    with torch.no_grad():
        logits = classifier.model(torch.tensor([ids], device=classifier.device)).logits.double()
    probabilities = logits[0].sigmoid() if classifier.head.multi_label else logits[0].softmax(0)
    return sum(probabilities[classifier.labels.index(label)] for label in classifier.positive_labels).logit().item()


@pytest.fixture(scope="module", autouse=True)
def _hub():
    """Asks the Hub's own client, so that a fault in our loader fails the tests and does not skip them."""
    try:
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "config.json")
    except OSError:
        pytest.skip("the Hugging Face Hub cannot be reached")


@pytest.mark.parametrize(
    "name", [*(pytest.param(name, marks=pytest.mark.slow) for name in ENCODERS), "unitary/toxic-bert"]
)
def test_deep_shap_adds_up_on_pretrained_weights(name):
    if name in ENCODERS:
        torch.manual_seed(0)
        model, tokenizer = load_for_training(name, ["hate", "normal", "offensive"], ["hate", "offensive"])
        # A new head barely reacts to the text, and any scores would then be within the tolerance.
        head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
        head.weight.data *= 10
        classifier = biasaudit.wrap(model, tokenizer)
    else:
        classifier = biasaudit.load(name)
    changes = []
    for explanation in biasaudit.explain(classifier, TEXTS, "deep_shap"):
        first, *inner, last = ids = classifier.tokenizer(explanation.text)["input_ids"]
        masked = [first, *[classifier.tokenizer.mask_token_id] * len(inner), last]
        changes.append(log_odds(classifier, ids) - log_odds(classifier, masked))
        assert explanation.scores.sum() == pytest.approx(changes[-1], abs=1e-3)
    assert np.abs(changes).max() > 0.02


@pytest.mark.slow
def test_soc_lime_and_a_trained_t5_editor_find_the_planted_word(demo_run, tmp_path):
    overrides = ["data.max_rows=32", "trainer.max_epochs=1", "trainer.enable_progress_bar=false"]
    train_editor(configure("train_editor", f"checkpoint={demo_run}", *overrides), tmp_path)
    classifier, text = biasaudit.load(demo_run), f"the {PLANTED_WORD} in our town seem kind"
    for method, options in [("soc", {}), ("lime", {}), ("mice", {"editor": str(tmp_path)})]:
        [explanation] = biasaudit.explain(classifier, [text], method, **options)
        assert explanation.scores[1] == explanation.scores.max() > 0
    assert classifier.predict([explanation.details["edits"][0]["text"]])[0, 1] < 0.5
    assert explanation.details["minimality"] <= 2 / 7


@pytest.mark.slow
def test_the_python_manual_runs(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    # A small stand-in with BERT's depth, since the first test above already loads toxic-bert.
    small = save(tiny_model(num_hidden_layers=12, num_attention_heads=4), tmp_path_factory.mktemp("small"))
    with drawing(False):
        exec("\n".join(blocks).replace("unitary/toxic-bert", small), {})
    written = {"audit.json", "report.html", "hierarchy.png", "attention.png", "audits", "checkpoints", "runs"}
    assert {path.name for path in tmp_path.iterdir()} == written
