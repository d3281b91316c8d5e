import numpy as np
import pytest
import torch
from tiny import tiny_model

import biasaudit
from biasaudit.data.text import Text
from biasaudit.explainers.language_model import load_language_model
from biasaudit.explainers.sampling import draw_tokens

TEXT = "the women in Zbigniew town seem kind"


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_with_no_context_soc_is_occlusion_by_padding(kind):
    model, tokenizer = tiny_model(kind)
    encoded = tokenizer(TEXT, return_tensors="pt")
    [explanation] = biasaudit.explain(biasaudit.wrap(model, tokenizer), [TEXT], "soc", radius=0)
    phrases = explanation.details["hierarchy"]
    for phrase in phrases:
        hidden = torch.tensor([[word in range(phrase["start"], phrase["end"]) for word in encoded.word_ids()]])
        padded = model(
            encoded["input_ids"].masked_fill(hidden, tokenizer.pad_token_id), attention_mask=(~hidden).long()
        )
        expected = model(encoded["input_ids"]).logits.diff() - padded.logits.diff()
        assert phrase["score"] == pytest.approx(expected.item(), abs=1e-4)
    assert explanation.scores.tolist() == [phrase["score"] for phrase in phrases[:7]]
    assert (len(phrases), phrases[-1]["start"], phrases[-1]["end"]) == (13, 0, 7)


def test_the_hierarchy_first_merges_the_words_that_interact():
    def negation(texts):
        return [0.9 if "not" in text and "good" in text else 0.4 for text in texts]

    classifier = biasaudit.wrap(negation, labels=["normal", "toxic"])
    [explanation] = biasaudit.explain(classifier, ["they are not good at all"], "soc", radius=0)
    first = explanation.details["hierarchy"][6]
    assert (first["start"], first["end"], first["level"]) == (2, 4, 1)
    [axes, _] = explanation.figure().axes
    assert len(axes.patches) == 11
    assert [label.get_text() for label in axes.texts[:8]] == [*explanation.words, "not", "good"]


def test_both_terms_share_a_context_in_which_only_the_neighbours_change(helpers):
    seen = []

    def record(texts):
        seen.extend(text.split() for text in texts)
        return [0.5] * len(texts)

    words = [f"W{index}" for index in range(9)]
    classifier = biasaudit.wrap(record, labels=["normal", "toxic"])
    biasaudit.explain(classifier, [" ".join(words)], "soc", radius=2, samples=3, hierarchy=False, **helpers["soc"])
    kept = ["W0", "W1", "W4", "W7", "W8"]
    contexts = [text for text in seen if [word for word in text if word in words] == kept]
    assert [len(context) for context in contexts] == [9] * 3
    assert all(context[:4] + context[5:] in seen for context in contexts)
    assert not any(word.startswith(("##", "[")) for context in contexts for word in context)


def test_draws_follow_the_truncated_distribution():
    logits, uniforms = torch.tensor([[0.06, 0.5, 0.04, 0.3, 0.1]]).log(), (torch.arange(900)[None] + 0.5) / 900
    assert draw_tokens(logits, uniforms, top_k=3).flatten().bincount().tolist() == [0, 500, 0, 300, 100]
    assert set(draw_tokens(logits, uniforms, top_k=5, top_p=0.7).flatten().tolist()) == {1, 3}


def test_the_language_models_loss_is_the_stock_models(helpers):
    masked = load_language_model(helpers["soc"]["language_model"], torch.device("cpu"))
    ids = masked.tokenizer("women are so kind", return_tensors="pt")["input_ids"].repeat(4, 1)
    hidden = torch.eye(6, dtype=torch.bool)[1:5]
    expected = masked.model(
        ids.masked_fill(hidden, masked.tokenizer.mask_token_id), labels=ids.where(hidden, -100)
    ).loss
    assert masked.losses([Text.split("women are so kind")])[0] == pytest.approx(np.float64(expected), rel=1e-4)
