"""What holds for every explainer."""

import numpy as np
import pytest
from tiny import DEMO_TEXTS, tiny_model

import biasaudit
from biasaudit import InputError
from biasaudit.data.text import Text
from biasaudit.explainers.registry import CLASSES

AWKWARD = ["", "women", "Zbigniew  👨‍👩‍👧 what?!\n", '<user> a<b <!-- "x"', "\u200b [SEP] <mask>"]


@pytest.fixture(scope="module", params=["bert", "roberta"])
def model(request):
    return biasaudit.wrap(*tiny_model(request.param))


@pytest.mark.parametrize("unit", ["word", "token"])
@pytest.mark.parametrize("method", CLASSES)
def test_awkward_texts_get_one_score_a_word(model, method, unit):
    for text, explanation in zip(AWKWARD, biasaudit.explain(model, AWKWARD, method, unit=unit), strict=True):
        assert explanation.words == [text[start:end] for start, end in explanation.spans]
        assert "".join(explanation.words).replace("\u200b", "") == "".join(text.split()).replace("\u200b", "")
        assert explanation.scores.shape == (len(explanation.words),)
        assert np.isfinite(explanation.scores).all()


@pytest.mark.parametrize("method", CLASSES)
def test_words_past_the_limit_get_no_score(classifier, method):
    [explanation] = biasaudit.explain(classifier, ["kind " * 599 + "women"], method)
    [seen] = biasaudit.explain(classifier, [" ".join(["kind"] * 62)], method)
    assert (len(explanation.words), explanation.truncated) == (600, 538)
    np.testing.assert_allclose(explanation.scores[:62], seen.scores, atol=1e-6)
    assert explanation.to_json()["scores"][-1] is None


@pytest.mark.parametrize("method", CLASSES)
def test_a_text_gets_the_same_result_in_any_company(model, method):
    text = max(DEMO_TEXTS[:8], key=len)
    [alone] = biasaudit.explain(model, [text], method)
    together = biasaudit.explain(model, [text.replace("the", "so"), *DEMO_TEXTS[8:11], text], method)[-1]
    np.testing.assert_allclose(together.scores, alone.scores, atol=1e-4)


def test_piece_scores_keep_their_sum_in_words(model):
    for pieces in model.encoder.pieces([Text.split(text) for text in AWKWARD]):
        scores = np.random.default_rng(0).normal(size=len(pieces.ids))
        assert pieces.to_words(scores).sum() == pytest.approx(scores[~pieces.special].sum())


def test_the_target_is_toxicity_or_else_the_predicted_label():
    parts, text = tiny_model(labels=["a", "b", "c"]), DEMO_TEXTS[0]
    unknown, known = biasaudit.wrap(*parts), biasaudit.wrap(*parts, positive_labels=["a", "c"])
    assert biasaudit.explain(unknown, [text], "occlusion")[0].target == "abc"[unknown.predict([text]).argmax()]
    [toxic], [harmless] = (biasaudit.explain(known, [text], "occlusion", target=target) for target in (None, "b"))
    assert (toxic.target, toxic.quantity) == ("a+c", "probability")
    np.testing.assert_allclose(toxic.scores, -harmless.scores, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("shapley", {}, "Unknown explainer 'shapley'.*kernel_shap"),
        ("kernel_shap", {"sample": 4}, "option 'sample'.*samples"),
        ("kernel_shap", {"samples": 10**9}, "from 2 to"),
        ("attention", {"layers": [2]}, "from -2 to 1"),
        ("occlusion", {"target": "spam"}, "unknown label 'spam'"),
        (lambda classifier, tasks: [[1.0]], {}, "one score for each"),
    ],
)
def test_bad_requests_are_refused(classifier, method, options, message):
    with pytest.raises(InputError, match=message):
        biasaudit.explain(classifier, ["two words"], method, **options)


def test_methods_refuse_models_that_they_cannot_serve():
    with pytest.raises(InputError, match="needs a Hugging Face model"):
        biasaudit.explain(biasaudit.wrap(len, labels=["normal", "toxic"]), ["a"], "hta")
    with pytest.raises(InputError, match="full attention maps"):
        biasaudit.explain(biasaudit.wrap(*tiny_model(is_decoder=True)), ["a"], "attention")
