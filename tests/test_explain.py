"""What holds for every explainer."""

from functools import partial

import numpy as np
import pytest
import shap
from matplotlib import pyplot
from tiny import DEMO_TEXTS, SIZES, tiny_model

import biasaudit
from biasaudit import InputError
from biasaudit.data.text import Text
from biasaudit.explainers.registry import CLASSES

METHODS = [name for name in CLASSES if name != "rules"]
AWKWARD = ["", "women", "Zbigniew  👨‍👩‍👧 what?!\n", '<user> a<b <!-- "x"', "\u200b [SEP] <mask>"]


@pytest.fixture(scope="module", params=["bert", "roberta"])
def model(request):
    return biasaudit.wrap(*tiny_model(request.param))


@pytest.fixture(params=METHODS)
def explain(request, helpers):
    return partial(biasaudit.explain, method=request.param, **helpers.get(request.param, {}))


@pytest.mark.parametrize("unit", ["word", "token"])
def test_awkward_texts_get_one_score_a_word(model, explain, unit):
    for text, explanation in zip(AWKWARD, explain(model, AWKWARD, unit=unit), strict=True):
        assert explanation.words == [text[start:end] for start, end in explanation.spans]
        assert "".join(explanation.words).replace("\u200b", "") == "".join(text.split()).replace("\u200b", "")
        assert explanation.scores.shape == (len(explanation.words),)
        assert np.isfinite(explanation.scores).all()


def test_words_past_the_limit_get_no_score(explain):
    model, tokenizer = tiny_model()
    tokenizer.model_max_length = 16
    classifier = biasaudit.wrap(model, tokenizer)
    [explanation] = explain(classifier, ["kind " * 599 + "women"])
    [seen] = explain(classifier, [" ".join(["kind"] * 14)])
    assert (len(explanation.words), explanation.truncated) == (600, 586)
    np.testing.assert_allclose(explanation.scores[:14], seen.scores, atol=1e-6)
    assert explanation.to_json()["scores"][-1] is None


def test_a_text_gets_the_same_result_in_any_company(model, explain):
    text = max(DEMO_TEXTS[:8], key=len)
    [alone] = explain(model, [text])
    together = explain(model, [text.replace("the", "so"), *DEMO_TEXTS[8:11], text])[-1]
    np.testing.assert_allclose(together.scores, alone.scores, atol=1e-4)


def test_piece_scores_keep_their_sum_in_words(model):
    for pieces in model.piece_tokenizer.pieces([Text.split(text) for text in AWKWARD]):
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


@pytest.mark.parametrize("kind", [*SIZES, "multi-label"])
def test_every_explainer_serves_every_architecture(kind, helpers):
    multi_label = {"labels": ["insult", "toxic"], "problem_type": "multi_label_classification"}
    model = biasaudit.wrap(*(tiny_model(**multi_label) if kind == "multi-label" else tiny_model(kind)))
    for method in METHODS:
        [explanation] = biasaudit.explain(model, ["women are so kind"], method, **helpers.get(method, {}))
        assert (explanation.method, explanation.target, len(explanation.scores)) == (method, "toxic", 4)


@pytest.mark.parametrize("method", ["hta", "kernel_shap", "lime", "soc", "random"])
def test_sampling_follows_the_seed(classifier, method, helpers):
    options = helpers.get(method, {})
    first, again, other = (
        biasaudit.explain(classifier, [max(DEMO_TEXTS, key=len)], method, seed=seed, **options) for seed in (1, 1, 2)
    )
    assert first[0].scores.tolist() == again[0].scores.tolist() != other[0].scores.tolist()


@pytest.mark.parametrize("method", ["kernel_shap", "lime", "occlusion", "soc", "mice"])
def test_a_plain_function_gets_the_explainers_that_need_no_gradient(method, helpers):
    function = biasaudit.wrap(
        lambda texts: [0.1 + 0.8 * ("Zbigniew" in text) for text in texts], labels=["normal", "toxic"]
    )
    [explanation] = biasaudit.explain(function, ["they say Zbigniew is so kind"], method, **helpers.get(method, {}))
    assert explanation.words[explanation.scores.argmax()] == "Zbigniew"


def test_shaps_plots_take_an_explanation(classifier):
    [explanation] = biasaudit.explain(classifier, ["women are kind, <b> " + "so " * 70])
    converted = explanation.to_shap()
    assert converted.base_values + converted.values.sum() == pytest.approx(explanation.details["value"], abs=1e-3)
    assert explanation.text.startswith("".join(converted.data))
    page = shap.plots.text(converted, display=False)
    assert "women" in page
    assert "<b>" not in page
    pyplot.switch_backend("agg")
    for plot in (shap.plots.bar, shap.plots.waterfall):
        labels = [label.get_text() for label in plot(converted, show=False).get_yticklabels()]
        assert any(explanation.words[np.nanargmax(np.abs(explanation.scores))] in label for label in labels)
        pyplot.close("all")
