import numpy as np
import pytest
import torch
from tiny import DEMO_TEXTS, SIZES, byte_pair_tokenizer, tiny_model

import biasaudit
from biasaudit import InputError
from biasaudit.data.text import Text
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.attention import watch_attention
from biasaudit.models.transformer.forward import run_model
from biasaudit.models.transformer.frozen import CPU_BATCH_TOKENS
from biasaudit.training.start import load_for_training

TEXTS = [*DEMO_TEXTS[:12], "", "Zbigniew <pad> 🙂", DEMO_TEXTS[0]]


@pytest.mark.parametrize("kind", SIZES)
def test_scoring_equals_the_stock_model_on_a_padded_batch(kind):
    model, tokenizer = tiny_model(kind, labels="abc")
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt", return_token_type_ids=False)
    classifier = biasaudit.wrap(model, tokenizer)
    expected = model(**batch).logits.softmax(1).detach().numpy()
    np.testing.assert_allclose(classifier.predict(TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(
        classifier.head.probabilities(classifier.logits(TEXTS, precision=Precision.INT8)), expected, atol=0.1
    )


@pytest.mark.parametrize("kind", SIZES)
def test_watched_attention_is_the_models_own(kind):
    model, tokenizer = tiny_model(kind)
    batch = tokenizer(TEXTS[:4], padding=True, return_tensors="pt", return_token_type_ids=False)
    before, layers = model.config._attn_implementation, []
    with watch_attention(model, layers.append):
        maps = model(**batch, output_attentions=True).attentions
    assert model.config._attn_implementation == before
    assert len(layers) == len(maps) == biasaudit.wrap(model, tokenizer).attention_layers == 2
    for layer, expected in zip(layers, maps, strict=True):
        torch.testing.assert_close(layer.weights, expected)
        assert (layer.values.shape[-1], layer.projection.shape) == (16, (32, 32))


def test_a_padded_roberta_batch_gives_the_same_logits_from_embeddings_and_from_ids():
    classifier = biasaudit.wrap(*tiny_model("roberta"))
    batch = classifier.tokenizer(TEXTS, padding=True, return_tensors="pt")
    ids, mask = batch["input_ids"], batch["attention_mask"]
    logits = run_model(classifier.model, classifier.piece_tokenizer, ids, mask, classifier.embed(ids))
    np.testing.assert_allclose(logits, classifier.logits(TEXTS), atol=1e-4)


def test_batches_are_unpadded_bounded_and_free_of_duplicates():
    classifier, shapes = biasaudit.wrap(*tiny_model(max_position_embeddings=512)), []
    assert classifier.packs
    classifier.model.get_input_embeddings().register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape))
    texts = [*DEMO_TEXTS[:1000], "kind " * 600]
    classifier.predict(texts * 2)
    assert sum(rows * length for rows, length in shapes) == sum(map(len, classifier.piece_tokenizer.ids(texts)))
    assert max(rows * length for rows, length in shapes) <= CPU_BATCH_TOKENS
    assert (1, 512) in shapes


@pytest.mark.parametrize(("kind", "limit"), [("bert", 64), ("roberta", 62), ("mpnet", 62)])
def test_a_tokenizer_with_no_stated_limit_takes_the_models(kind, limit):
    classifier = biasaudit.wrap(*tiny_model(kind))
    assert classifier.piece_tokenizer.limit == limit
    assert classifier.predict(["kind " * 600]).shape == (1, 2)


def test_a_tokenizer_with_no_special_tokens_can_score_the_empty_text():
    classifier = biasaudit.wrap(tiny_model("roberta")[0], byte_pair_tokenizer(special_tokens=False))
    assert np.isfinite(classifier.predict(["", "kind"])).all()


def test_a_multi_label_head_uses_the_sigmoid_named_toxic():
    model, tokenizer = tiny_model(labels=["insult", "Toxic", "threat"], problem_type="multi_label_classification")
    classifier = biasaudit.wrap(model, tokenizer)
    expected = model(**tokenizer(TEXTS[0], return_tensors="pt")).logits.sigmoid().detach()
    np.testing.assert_allclose(classifier.predict(TEXTS[:1]), expected, atol=1e-5)
    assert classifier.positive_labels == ["Toxic"]


def test_models_load_in_float32_and_without_kernels_from_the_hub(tmp_path):
    model, tokenizer = tiny_model()
    model.half().save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert biasaudit.load(tmp_path).model.dtype == torch.float32
    assert not load_for_training(str(tmp_path), ["normal", "toxic"], ["toxic"])[0].use_kernels


def test_models_that_would_give_random_results_are_refused(encoder, tmp_path):
    with pytest.raises(InputError, match="not a trained"):
        biasaudit.load(encoder)
    tiny_model()[0].save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        biasaudit.load(tmp_path)


@pytest.mark.parametrize("output", [[[2.0, -1.0]], [[0.9, 0.9]], [[0.2, 0.3, 0.5]]])
def test_a_function_must_return_probabilities(output):
    with pytest.raises(InputError, match="must return"):
        biasaudit.wrap(lambda _: output, labels=["normal", "toxic"]).predict(["a"])


class Payload:
    def __reduce__(self):
        return (print, ("ran",))


def test_damaged_or_foreign_checkpoints_are_refused_and_run_no_code(demo_run, tmp_path, capsys):
    (tmp_path / "cut.ckpt").write_bytes((demo_run / "checkpoints/best.ckpt").read_bytes()[:5000])
    torch.save({"biasaudit": Payload()}, tmp_path / "code.ckpt")
    torch.save({"state_dict": {}}, tmp_path / "foreign.ckpt")
    torch.save({"biasaudit": {"format_version": 99}}, tmp_path / "newer.ckpt")
    expected = {
        "cut": "damaged",
        "code": "plain weights",
        "foreign": "not written",
        "newer": "Upgrade",
        "no": "no check",
    }
    for name, message in expected.items():
        with pytest.raises(InputError, match=message):
            biasaudit.load(tmp_path / f"{name}.ckpt")
    assert "ran" not in capsys.readouterr().out.split()


@pytest.mark.parametrize("kind", SIZES)
def test_the_packed_path_equals_the_stock_model_and_others_fall_back(kind):
    model, tokenizer = tiny_model(kind)
    classifier, texts = biasaudit.wrap(model, tokenizer), ["", "women", *DEMO_TEXTS[:150]]
    assert classifier.packs == (kind in {"bert", "roberta", "xlm-roberta"})
    with torch.no_grad():
        stock = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.numpy()
    np.testing.assert_allclose(classifier.logits(texts), stock, atol=1e-4)
    np.testing.assert_allclose(classifier.logits(texts, precision=Precision.INT8), stock, atol=0.3)


def test_a_model_with_a_changed_layer_takes_the_plain_path():
    model, tokenizer = tiny_model()
    model.bert.encoder.layer[0].output.dense.register_forward_hook(lambda _, inputs, output: 2 * output)
    assert not biasaudit.wrap(model, tokenizer).packs


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_variants_made_from_ids_equal_variants_made_from_strings(kind):
    classifier, rng = biasaudit.wrap(*tiny_model(kind)), np.random.default_rng(0)
    texts = [
        *map(Text.split, ["They're (so) ZZZ-kind!!! 🙂x <user>", "a\u200bb [SEP] é", "kind " * 70, *DEMO_TEXTS[:5]])
    ]
    texts += (classifier.piece_tokenizer.pieces([Text.split("zebra crossing")])[0].as_words(),)
    keep = [rng.random((20, len(text.spans))) < 0.5 for text in texts]
    for text, masks, logits in zip(texts, keep, classifier.variant_logits(texts, keep), strict=True):
        np.testing.assert_allclose(logits, classifier.logits([text.keeping(row) for row in masks]), atol=1e-4)
