import numpy as np
import pytest
import torch
from captum.attr import DeepLift, LayerIntegratedGradients
from tiny import DEMO_TEXTS, SIZES, tiny_model
from torch import nn
from torch.nn import functional

import biasaudit
from biasaudit import InputError
from biasaudit.explainers.deep_lift import deep_lift

TEXT = "the women in our town seem kind"


def log_odds(classifier, text, positive=(1,)):
    probability = classifier.predict([text])[0, list(positive)].sum()
    return np.log(probability / (1 - probability))


def test_a_product_is_split_as_by_hand():
    contributions, after, before = deep_lift(
        lambda x: x[:, 0] * x[:, 1], torch.tensor([[3.0, 5]]), torch.tensor([[1.0, 2]])
    )
    assert (contributions.tolist(), after.item(), before.item()) == ([[2 * 3.5, 3 * 2]], 15, 2)


@pytest.mark.filterwarnings("ignore:Setting forward")
def test_the_rules_equal_captums_where_captum_has_them():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))
    inputs, reference = torch.randn(2, 4, 5)
    expected = DeepLift(network).attribute(inputs.clone().requires_grad_(), reference)
    torch.testing.assert_close(deep_lift(lambda x: network(x)[:, 0], inputs, reference)[0], expected)


def layer_norm(x):
    return functional.layer_norm(x, (6,), torch.linspace(0.5, 2, 6), torch.ones(6))


OPERATIONS = {
    "gelu": functional.gelu,
    "cube": lambda x: torch.pow(x, 3.0),
    "layer_norm": layer_norm,
    "softmax": lambda x: x.softmax(-1),
    "masked_softmax": lambda x: functional.softmax(x + torch.tensor([0, 0, 0, 0, -3e38, -torch.inf]), dim=-1),
    "log_sum_exp": lambda x: x.logsumexp(1)[:, None],
    "attention": lambda x: (x.view(-1, 2, 3) @ x.view(-1, 3, 2)).flatten(1),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_rule_adds_up_and_tends_to_the_gradient(name):
    def function(x):
        outputs = OPERATIONS[name](x)
        return outputs @ torch.linspace(-1, 2, outputs.shape[1])

    torch.manual_seed(0)
    inputs, reference = 2 * torch.randn(2, 50, 6)
    reference[:10, :3], reference[10] = inputs[:10, :3], inputs[10]
    contributions, _, _ = deep_lift(function, inputs, reference)
    torch.testing.assert_close(contributions.sum(1), function(inputs) - function(reference), atol=1e-4, rtol=1e-4)

    step = 0.005 * (inputs - reference)
    (gradient,) = torch.autograd.grad(function(inputs.requires_grad_()).sum(), inputs)
    near, _, _ = deep_lift(function, inputs + step, (inputs - step).detach())
    torch.testing.assert_close(near, 2 * step * gradient, atol=1e-4, rtol=1e-2)


def test_the_layer_norm_rule_is_its_parts_composed():
    def composed(x):
        centred = x - x.mean(-1, keepdim=True)
        return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * torch.linspace(0.5, 2, 6) + 1

    inputs, reference = torch.randn(2, 9, 6, generator=torch.Generator().manual_seed(0))
    fused, parts = (deep_lift(lambda x, f=f: f(x)[:, 2], inputs, reference)[0] for f in (layer_norm, composed))
    torch.testing.assert_close(fused, parts, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", SIZES)
def test_deep_shap_sums_to_the_change_in_log_odds_with_three_classes(kind):
    classifier = biasaudit.wrap(*tiny_model(kind, labels=["hate", "normal", "offensive"]))
    for explanation in biasaudit.explain(classifier, DEMO_TEXTS[:6], "deep_shap"):
        masks = classifier.tokenizer.mask_token * (len(classifier.tokenizer(explanation.text)["input_ids"]) - 2)
        change = log_odds(classifier, explanation.text, (0, 2)) - log_odds(classifier, masks, (0, 2))
        assert explanation.scores.sum() == pytest.approx(change, abs=1e-3)


def test_deep_shap_averages_over_background_texts(classifier):
    background = ["men are so lazy at the market", "the bus was late as well today"]
    [explanation] = biasaudit.explain(classifier, [TEXT], "deep_shap", background=background)
    change = log_odds(classifier, TEXT) - np.mean([log_odds(classifier, text) for text in background])
    assert explanation.scores.sum() == pytest.approx(change, abs=1e-3)
    assert biasaudit.explain(classifier, [TEXT], "deep_shap", background=[TEXT])[0].scores.tolist() == [0] * 7


def test_an_operation_with_no_rule_is_refused_before_any_work():
    with pytest.raises(InputError, match="no rule"):
        biasaudit.explain(biasaudit.wrap(*tiny_model(hidden_act="mish")), [], "deep_shap")


def test_integrated_gradients_converges_to_captums_layer_attribution(classifier):
    model, tokenizer = tiny_model()
    ids, baseline = (tokenizer(text, return_tensors="pt")["input_ids"] for text in (TEXT, "[MASK]" * 7))
    peer = LayerIntegratedGradients(lambda ids: model(ids).logits.diff()[:, 0], model.get_input_embeddings())
    expected = peer.attribute(ids, baseline, n_steps=512).sum(-1)[0, 1:-1].detach().numpy()

    [coarse] = biasaudit.explain(classifier, [TEXT], "integrated_gradients", steps=2, max_steps=2, tolerance=1e-4)
    [fine] = biasaudit.explain(classifier, [TEXT], "integrated_gradients", steps=2, tolerance=1e-4)
    assert (coarse.details["converged"], fine.details["converged"]) == (False, True)
    assert coarse.details["convergence_error"] == pytest.approx(abs(coarse.scores.sum() - expected.sum()), abs=1e-3)
    np.testing.assert_allclose(fine.scores, expected, atol=2e-3)
    np.testing.assert_allclose(
        biasaudit.explain(classifier, [TEXT], "deep_shap", steps=64)[0].scores, expected, atol=0.02
    )


def test_gradient_x_input_is_the_slope_of_scaling_a_word(classifier):
    model, tokenizer = tiny_model()
    embeddings = model.double().get_input_embeddings()(tokenizer(TEXT, return_tensors="pt")["input_ids"])
    scales = 1 + 1e-6 * torch.eye(10, 9, dtype=torch.double)
    values = model(inputs_embeds=embeddings * scales[..., None]).logits.diff()[:, 0].detach()
    [explanation] = biasaudit.explain(classifier, [TEXT], "gradient_x_input")
    np.testing.assert_allclose(explanation.scores, (values[1:8] - values[9]) / 1e-6, atol=1e-3)


@pytest.mark.parametrize("method", ["deep_shap", "integrated_gradients", "gradient_x_input", "hta"])
def test_texts_packed_together_get_the_scores_that_the_stock_model_gives_each_alone(classifier, method):
    stock, texts = biasaudit.wrap(*tiny_model()), DEMO_TEXTS[:8]
    stock.packs = False
    together = biasaudit.explain(classifier, texts, method, reduced_precision=False)
    for text, explanation in zip(texts, together, strict=True):
        [alone] = biasaudit.explain(stock, [text], method, reduced_precision=False)
        np.testing.assert_allclose(explanation.scores, alone.scores, atol=1e-3)
