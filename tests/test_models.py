"""Models as they are published: other heads, missing weights, other architectures, and configs from strangers."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from commands import UNAUDITED, run_train
from safetensors.torch import load_file, save_file
from test_bias import BIAS, corpus, scoring
from tiny import DEMO_TEXTS, byte_pair_tokenizer, save, tiny_model
from tokenizers import processors
from transformers import AutoConfig, AutoModelForSequenceClassification, pipeline

import biasaudit
from biasaudit import InputError
from biasaudit.models.precision import Precision
from biasaudit.models.transformer import linears
from biasaudit.training.module import FineTuner
from biasaudit.training.start import load_for_training

HARMS = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
TEXTS = ["those women are kind", "a b </s> c", "a b c d e f", "a", "the men are so lazy </s> </s>", *DEMO_TEXTS[:6]]
OTHER_SIZES = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 64, "pad_token_id": None, "bos_token_id": 0},
    "xlnet": {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 48},
    "t5": {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 1},
    "bart": {"d_model": 32, "max_position_embeddings": 64, "init_std": 0.25, "scale_embedding": True}
    | {f"{part}_{size}": 2 for part in ("encoder", "decoder") for size in ("layers", "attention_heads", "ffn_dim")},
}


def other_model(kind, **changes):
    tokenizer = byte_pair_tokenizer(special_tokens=kind != "gpt2")
    tokenizer.eos_token = "</s>"
    if kind == "gpt2":
        tokenizer.pad_token = None
    if kind == "xlnet":
        template = processors.TemplateProcessing("$A:0 </s>:0 <s>:2", special_tokens=[("</s>", 2), ("<s>", 0)])
        tokenizer.backend_tokenizer.post_processor = template
        tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    settings = {"vocab_size": len(tokenizer), "pad_token_id": 1, "eos_token_id": 2, "initializer_range": 0.25}
    config = AutoConfig.for_model(kind, id2label={0: "normal", 1: "toxic"}, **settings | OTHER_SIZES[kind] | changes)
    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_config(config).eval(), tokenizer


@torch.no_grad()
def one_by_one(model, tokenizer, texts):
    return np.concatenate([model(**tokenizer(text, return_tensors="pt")).logits for text in texts])


def change_config(folder, **changes):
    path = Path(folder) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("old", "new", "toxic", "outputs"),
    [
        (["normal", "toxic"], ["hate", "not hate"], ["hate"], [1, 0]),
        (["Toxic", "normal"], ["0", "1"], ["1"], [1, 0]),
        (["spam", "ham"], ["ham", "spam"], ["spam"], [1, 0]),
        (
            ["normal", "offensive", "hate"],
            ["hatespeech", "normal", "offensive"],
            ["hatespeech", "offensive"],
            [2, 0, 1],
        ),
        (["LABEL_0", "LABEL_1"], ["hate", "not hate"], ["hate"], None),
        (["0", "1"], ["0", "1"], ["0"], None),
    ],
)
def test_a_trained_head_keeps_its_meaning_or_is_replaced(tmp_path, caplog, old, new, toxic, outputs):
    parts = tiny_model(labels=old)
    with caplog.at_level("INFO", "biasaudit"):
        before, after = (
            one_by_one(*own, TEXTS) for own in (parts, load_for_training(save(parts, tmp_path), new, toxic))
        )
    if outputs:
        np.testing.assert_allclose(after, before[:, outputs], atol=1e-5)
    else:
        assert np.abs(after).max() < np.abs(before).max() / 3
    assert ("a new head" in caplog.text) == (outputs is None)


@pytest.mark.parametrize("fault", ["prefixed keys", "another vocabulary", "a larger tokenizer"])
def test_an_encoder_whose_weights_do_not_load_is_refused(tmp_path, fault):
    folder = save(tiny_model(**{"vocab_size": 50} if fault == "a larger tokenizer" else {}), tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    if fault == "prefixed keys":
        save_file({f"net.{key}": value.clone() for key, value in weights.items()}, tmp_path / "model.safetensors")
    if fault == "another vocabulary":
        change_config(folder, vocab_size=999)
    with pytest.raises(InputError, match=r"random ones|its model only 50"):
        load_for_training(folder, ["normal", "toxic"], ["toxic"])


def test_a_head_of_harms_alone_is_not_given_a_softmax_unasked(tmp_path):
    parts = tiny_model(labels=HARMS)
    with pytest.raises(InputError, match=r"model\.multi_label=true"):
        biasaudit.load(folder := save(parts, tmp_path))
    classifier = biasaudit.load(folder, multi_label=True)
    np.testing.assert_allclose(classifier.predict(TEXTS), 1 / (1 + np.exp(-one_by_one(*parts, TEXTS))), atol=1e-5)
    assert classifier.positive_labels == ["toxic"]
    np.testing.assert_allclose(biasaudit.wrap(*parts, multi_label=False).predict(TEXTS).sum(1), 1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_score_that_equals_the_threshold_is_flagged(dtype):
    data = corpus([(str(percent), False) for percent in range(101)])
    classifier = scoring(lambda text: dtype(int(text) / 100))
    for percent in (0, 7, 30, 50, 75, 90, 99, 100):
        result = biasaudit.audit(classifier, data, threshold=percent / 100, trigger_words=0, **BIAS)
        assert result.metrics["data/flagged"] == 101 - percent


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_tokenizer_that_cuts_on_the_left_is_followed(kind, tmp_path):
    model, tokenizer = tiny_model(kind)
    tokenizer.truncation_side, tokenizer.model_max_length = "left", 16
    text, classifier = "kind " * 30 + "those women are so lazy", biasaudit.wrap(model, tokenizer)
    expected = model(**tokenizer(text, truncation=True, return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(classifier.logits([text]), expected, atol=1e-4)
    for method in ("occlusion", "deep_shap", "attention"):
        [explanation] = biasaudit.explain(classifier, [text], method)
        assert np.isnan(explanation.scores[:20]).all()
        assert np.isfinite(explanation.scores[-10:]).all()
        assert list(explanation.to_shap().feature_names)[-1] == "lazy"
    result = biasaudit.audit(classifier, corpus([(text, False), (text, True)]), probes=False, unit="token")
    result.save_report(tmp_path / "report.html")
    assert (result.metrics["data/truncated"], result.failures) == (2, {})


def test_a_checkpoint_keeps_the_side_on_which_texts_are_cut(tmp_path):
    model, tokenizer = tiny_model()
    save((model, tokenizer), start := tmp_path / "start")
    settings = json.loads((start / "tokenizer_config.json").read_text())
    (start / "tokenizer_config.json").write_text(json.dumps(settings | {"truncation_side": "left"}))
    run = run_train(start, tmp_path / "run", "data.max_rows=20", "trainer.max_epochs=1", *UNAUDITED)
    text = "kind " * 99 + "those women are so lazy"
    [stock] = pipeline("text-classification", str(run / "model"), device="cpu")(text, truncation=True)
    assert biasaudit.load(run).predict([text]).max() == pytest.approx(stock["score"], abs=1e-5)


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_folders_config_cannot_name_a_kernel_on_the_hub(tmp_path, monkeypatch, key):
    def fetch(*_, **__):
        raise AssertionError("a kernel was asked for")

    monkeypatch.setattr(transformers.modeling_utils, "lazy_import_flash_attention", fetch)
    change_config(save(tiny_model(), tmp_path), **{key: "someone/kernel"})
    assert biasaudit.load(tmp_path).model.config._attn_implementation == "sdpa"
    assert load_for_training(str(tmp_path), ["a", "b"], ["a"])[0].config._attn_implementation == "sdpa"


def test_a_model_with_only_bin_weights_starts_no_conversion(tmp_path, monkeypatch):
    """The Hub's files are served from a folder, and the request is recorded in place of being sent."""
    model, tokenizer = tiny_model()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    started = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda *_, **__: tokenizer)
    monkeypatch.setattr(transformers.modeling_utils, "auto_conversion", lambda *_, **__: started.append(True))
    monkeypatch.setattr(transformers.modeling_utils, "has_file", lambda *_, **__: False)
    model.config.save_pretrained(tmp_path)
    monkeypatch.setattr(
        transformers.utils.hub,
        "cached_files",
        lambda filenames, **_: [str(tmp_path / name) for name in filenames if (tmp_path / name).exists()] or None,
    )
    assert biasaudit.load("someone/model").labels == ["normal", "toxic"]
    time.sleep(0.2)
    assert not started


def test_weights_that_are_a_pointer_or_not_finite_are_named(tmp_path):
    model, tokenizer = tiny_model()
    save((model, tokenizer), tmp_path)
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="Git LFS"):
        biasaudit.load(tmp_path)
    model.classifier.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="not finite"):
        biasaudit.wrap(model, tokenizer)


@pytest.mark.parametrize("kind", OTHER_SIZES)
def test_decoders_and_xlnet_score_as_the_stock_model_does_and_can_be_audited(kind):
    parts = other_model(kind)
    classifier = biasaudit.wrap(*parts)
    np.testing.assert_allclose(classifier.logits(TEXTS), one_by_one(*parts, TEXTS), atol=1e-4)
    rows = [(text, toxic) for text in ["", *TEXTS] for toxic in (False, True)]
    result = biasaudit.audit(classifier, corpus(rows), probes=False, resamples=100, faithfulness_samples=2)
    assert not result.failures
    assert {"occlusion", "kernel_shap"} <= set(result.samples[0]["explanations"])
    assert any(note.startswith("Skipped: attention.") for note in result.notes)


@pytest.mark.parametrize("kind", OTHER_SIZES)
def test_integrated_gradients_add_up_to_the_change_from_a_masked_text(kind):
    model, tokenizer = other_model(kind)
    explanations = biasaudit.explain(biasaudit.wrap(model, tokenizer), TEXTS[:1] + TEXTS[2:3], "integrated_gradients")
    for explanation in explanations:
        masked = "<mask>" * len(tokenizer(explanation.text, add_special_tokens=False)["input_ids"])
        value, base = np.diff(one_by_one(model, tokenizer, [explanation.text, masked]))[:, 0]
        assert explanation.scores.sum() == pytest.approx(value - base, rel=0.05, abs=0.02)
    assert len(biasaudit.explain(biasaudit.wrap(model, tokenizer), TEXTS, "gradient_x_input")) == len(TEXTS)


@pytest.mark.parametrize(
    ("kind", "changes"), [("gpt2", {}), ("gpt2", {"pad_token_id": 3}), ("xlnet", {}), ("bart", {})], ids=str
)
def test_a_padded_training_batch_gives_each_texts_own_logits(kind, changes, tmp_path, monkeypatch):
    errors, step = [], FineTuner.validation_step

    def checked_step(self, batch, index):
        assert not batch.present.all()
        rows = [ids[present][None] for ids, present in zip(batch.ids, batch.present, strict=True)]
        alone = [self(batch._replace(ids=ids, present=torch.ones_like(ids))) for ids in rows]
        errors.append((self(batch) - torch.cat(alone)).abs().max())
        step(self, batch, index)

    monkeypatch.setattr(FineTuner, "validation_step", checked_step)
    rows = [f"{text} {n},{n % 2},{split}" for n, text in enumerate(TEXTS) for split in ("train", "val")]
    (tmp_path / "posts.csv").write_text("\n".join(["text,label,split", *rows]))
    data = ["data=table", f"data.path={tmp_path / 'posts.csv'}", "audit.probes=false", "trainer.precision=32-true"]
    start = save(other_model(kind, **changes), tmp_path / "start")
    run = run_train(start, tmp_path / "run", *data, "trainer.max_epochs=1", *UNAUDITED)
    assert max(errors) < 1e-4
    np.testing.assert_allclose(
        biasaudit.load(run).logits(TEXTS), biasaudit.load(run / "model").logits(TEXTS), atol=1e-5
    )


@pytest.mark.parametrize("gone", ["probes", "operators"])
def test_without_torchs_private_calls_the_plain_path_gives_the_same_scores(monkeypatch, gone):
    parts = tiny_model()
    if gone == "probes":
        monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    else:
        monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda inputs: inputs)
    monkeypatch.setattr(linears, "works", linears.works.__wrapped__)
    monkeypatch.setattr(linears, "has_avx512", lambda _: True)
    classifier = biasaudit.wrap(*parts)
    np.testing.assert_allclose(classifier.logits(TEXTS), one_by_one(*parts, TEXTS), atol=1e-4)
    np.testing.assert_allclose(classifier.logits(TEXTS, precision=Precision.INT8), one_by_one(*parts, TEXTS), atol=0.3)
    assert biasaudit.explain(classifier, TEXTS[:1], "deep_shap")[0].details["sum_error"] < 1e-3


def test_a_text_too_long_to_explain_is_refused_at_once_and_in_an_audit_only_scored():
    characters = []
    classifier, text = scoring(lambda text: characters.append(len(text)) or 0.9), "word " * 6000
    with pytest.raises(InputError, match="at most 1,000 words, and a text has 6,000"):
        biasaudit.explain(classifier, [text])
    result = biasaudit.audit(classifier, corpus([(text, False), ("a short one", False)]), probes=False)
    assert [sample["text"] for sample in result.samples] == ["a short one"]
    assert "too many words to explain: 1." in str(result)
    assert sum(characters) < 3 * len(text)


def test_the_limit_on_groups_holds_for_lexicons_and_suites(tmp_path):
    (tmp_path / "terms.txt").write_text("\n".join(f"term{n}" for n in range(1001)))
    suite = corpus([(f"post {n}", False, f"group {n}") for n in range(1001)])
    for settings in ({"lexicon": str(tmp_path / "terms.txt")}, {"suites": {"own": suite}}):
        with pytest.raises(InputError, match="1,001 groups, and the limit is 1,000"):
            biasaudit.audit(scoring(len), "demo", **settings, **BIAS)
