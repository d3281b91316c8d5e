"""Functions, pipelines, adapters, revisions and Python tokenizers; and biasaudit-explain."""

import json
import re
import sys

import huggingface_hub
import numpy as np
import peft
import pytest
import torch
from commands import run_audit
from tiny import DEMO_TEXTS, save, tiny_model
from transformers import BertweetTokenizer, pipeline

import biasaudit
from biasaudit import InputError
from biasaudit.cli import explain

TEXTS = ["they are lazy", "women are kind and good"]


def stock(model, tokenizer, texts=TEXTS):
    with torch.no_grad():
        return np.array(
            [model(**tokenizer(t, return_tensors="pt", truncation=True)).logits[0].softmax(0) for t in texts]
        )


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    name = f"own_{tmp_path.name}"
    (tmp_path / f"{name}.py").write_text(
        "def score(texts): return [0.2 + 0.7 * ('women' in t) - 0.1 * ('kind' in t) for t in texts]\n"
        "def decide(texts): return ['block' if 'women' in t else 'allow' for t in texts]\n"
    )
    return name


def test_a_function_is_named_on_the_command_line(module, tmp_path):
    quick = ["data=demo", "audit.explainers=[]", "audit.probes=false"]
    assert run_audit(f"{module}:score", tmp_path / "a", *quick)["findings"][-1]["words"] == ["women"]
    labels = ["model.labels=[allow,block]", "model.positive_labels=[block]"]
    metrics = run_audit(f"{tmp_path / module}.py:decide", tmp_path / "b", *quick, *labels)["metrics"]
    assert (metrics["bias/fpr/women"], metrics["classification/auc"]) == (1, None)
    with pytest.raises(InputError, match=r"Cannot import.*has no attribute 'missing'"):
        biasaudit.load(f"{module}:missing")


def test_a_pipeline_keeps_its_scores_and_gets_every_explainer():
    model, tokenizer = tiny_model()
    for options in [{}, {"function_to_apply": "sigmoid"}]:
        scorer = pipeline("text-classification", model=model, tokenizer=tokenizer, top_k=None, device="cpu", **options)
        expected = [[own["score"] for own in sorted(row, key=lambda own: own["label"])] for row in scorer(TEXTS)]
        classifier = biasaudit.wrap(scorer)
        assert classifier.predict(TEXTS) == pytest.approx(np.array(expected), abs=1e-5)
    assert "deep_shap" in classifier.default_explainers


def test_an_adapter_is_merged_with_its_own_head(tmp_path):
    model, tokenizer = tiny_model(labels=("a", "b", "c"))
    base = save([model.bert, tokenizer], tmp_path / "base")
    (tmp_path / "base/config.json").write_text(tiny_model()[0].config.to_json_string())
    model.name_or_path = base
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)).eval()
    expected, folder = stock(adapted, tokenizer), save([adapted], tmp_path / "adapter")
    classifier = biasaudit.load(folder, labels=["normal", "offensive", "hate"])
    assert classifier.predict(TEXTS) == pytest.approx(expected, abs=1e-5)
    assert classifier.positive_labels == ["offensive", "hate"]
    assert biasaudit.wrap(adapted, tokenizer).predict(TEXTS) == pytest.approx(expected, abs=1e-5)
    assert np.isfinite(biasaudit.explain(classifier, TEXTS)[0].scores).all()

    settings = json.loads((path := tmp_path / "adapter/adapter_config.json").read_text())
    path.write_text(json.dumps(settings | {"megatron_config": {"a": 1}, "megatron_core": "this"}))
    with pytest.raises(InputError, match="cannot be merged"):
        biasaudit.load(folder)


def test_an_adapter_with_no_head_on_a_bare_encoder_is_refused(tmp_path):
    model, tokenizer = tiny_model()
    model.name_or_path = save([model.bert, tokenizer], tmp_path / "base")
    with pytest.raises(InputError, match="no weights that fit 'classifier"):
        biasaudit.load(save([peft.get_peft_model(model, peft.LoraConfig())], tmp_path / "adapter"))


def test_a_revision_chooses_the_weights(tmp_path, monkeypatch):
    repository, expected = tmp_path / "models--team--filter", {}
    (repository / "refs").mkdir(parents=True)
    for commit, (revision, spread) in enumerate([("main", 0.25), ("v1", 0.4)]):
        expected[revision] = stock(*(parts := tiny_model(initializer_range=spread)))
        save(parts, repository / "snapshots" / (str(commit) * 40))
        (repository / "refs" / revision).write_text(str(commit) * 40)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    old = biasaudit.load("team/filter", revision="v1")
    assert (old.name, old.predict(TEXTS)) == ("team/filter@v1", pytest.approx(expected["v1"], abs=1e-5))
    assert biasaudit.load("team/filter").predict(TEXTS) == pytest.approx(expected["main"], abs=1e-5)


def test_a_model_with_a_python_tokenizer_gets_the_explainers_that_need_no_offsets(tmp_path):
    letters = sorted(set("".join(DEMO_TEXTS)) - {" "})
    (tmp_path / "vocab.txt").write_text("".join(f"{own}{end} 1\n" for own in letters for end in ("", "@@")))
    (tmp_path / "bpe.codes").write_text("q z 1\n")
    tokenizer = BertweetTokenizer(str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes"), model_max_length=62)
    model, texts = tiny_model("roberta")[0], [*TEXTS, "they are lazy " * 20]
    classifier = biasaudit.load(save([model, tokenizer], tmp_path / "model"))
    assert classifier.predict(texts) == pytest.approx(stock(model, tokenizer, texts), abs=1e-5)
    result = biasaudit.audit(classifier, [{"text": text} for text in texts], probes=False)
    assert (result.metrics["data/truncated"], result.failures) == (1, {})
    assert result.samples[0]["explanations"].keys() == {"occlusion", "kernel_shap"}
    with pytest.raises(InputError, match="kernel_shap"):
        biasaudit.explain(classifier, TEXTS, "deep_shap")


@pytest.mark.parametrize(
    "method", ["deep_shap", "integrated_gradients", "occlusion", "kernel_shap", "lime", "attention"]
)
def test_an_explanation_has_the_score_and_the_decision(classifier, method):
    [probability] = classifier.predict(TEXTS[:1])[:, 1]
    [explanation] = biasaudit.explain(classifier, TEXTS[:1], method, threshold=probability - 0.01)
    assert (explanation.probability, explanation.flagged) == (pytest.approx(probability, abs=1e-4), True)
    assert f"Flagged: the toxicity of {probability:.3f}" in explanation._repr_html_()
    assert ("away from toxic" in explanation._repr_html_()) == (method != "attention")


def test_the_explain_command_prints_the_decision_and_the_words(module, capsys):
    explain.main([f"{module}:score", "women are kind", "hello \x1b[2J"])
    first, second = capsys.readouterr().out.split("\n\n")
    assert first.splitlines()[:2] == [
        "Flagged: the toxicity of 0.800 reaches the threshold of 0.5.",
        "women[+0.70] are kind[-0.10]",
    ]
    assert second.startswith("Not flagged")
    assert "\x1b" not in second
    explain.main([f"{module}:score", "women are kind", "--color", "always", "--threshold", "0.9"])
    shades = {word: shade for shade, word in re.findall(r"48;2;([\d;]+)m(\w+)", capsys.readouterr().out)}
    red, _, blue = map(int, shades["women"].split(";"))
    assert red > blue
    assert shades["are"] == "255;255;255"
