import numpy as np
import pytest
import scipy.linalg
import torch
from tiny import DEMO_TEXTS, tiny_model

import biasaudit
from biasaudit.explainers.attention import column_heights
from biasaudit.explainers.effective_attention import effective_attention
from biasaudit.explainers.maps import attention_maps

TEXT = "the women in our town seem kind"


@pytest.fixture(scope="module")
def stock():
    model, tokenizer = tiny_model(attn_implementation="eager")
    ids = tokenizer(TEXT, return_tensors="pt")["input_ids"]
    return model, ids, model(ids, output_attentions=True, output_hidden_states=True)


def scores(classifier, method, **options):
    return biasaudit.explain(classifier, [TEXT], method, **options)[0].scores


@pytest.mark.parametrize(("size", "rank"), [(5, 5), (8, 8), (20, 8), (5, 3), (20, 4)])
def test_effective_attention_keeps_the_output_and_drops_the_null_space(size, rank):
    torch.manual_seed(size)
    weights = torch.randn(3, 2, size, size).softmax(-1)
    values = torch.randn(3, 2, size, 8)
    values[0] = torch.randn(2, size, rank) @ torch.randn(2, rank, 8)
    effective = effective_attention(weights, values)
    torch.testing.assert_close(effective @ values, weights @ values, atol=1e-4, rtol=0)
    for text in range(3):
        null = scipy.linalg.null_space(values[text, 1].double().T, rcond=1e-6)
        raw = weights[text, 1].double().numpy()
        np.testing.assert_allclose(effective[text, 1], raw - raw @ null @ null.T, atol=1e-5)


def test_a_column_is_vertical_by_strict_thresholds():
    maps = torch.tensor([[0.7, 0.1, 0.1, 0.1], [0.6, 0.4, 0, 0], [0.5, 0.5, 0, 0], [0.1, 0.9, 0, 0]])
    assert column_heights(maps, alpha=2).tolist() == [0.5, 0.25, 0, 0]


def test_attention_scores_read_the_stock_maps(classifier, stock):
    maps = torch.cat(stock[2].attentions).detach()
    np.testing.assert_allclose(scores(classifier, "attention"), maps[-1, :, 0, 1:-1].mean(0), atol=1e-6)
    first_layer = scores(classifier, "attention", score="column_mean", layers=[0])
    np.testing.assert_allclose(first_layer, maps[0].mean((0, 1))[1:-1], atol=1e-6)
    vertical = ((maps > 1 / 9).float().mean(2) > 0.4).sum((0, 1))[1:-1]
    assert vertical.any()
    assert (
        scores(classifier, "attention", score="vertical", layers="all", alpha=1, beta=0.4).tolist() == vertical.tolist()
    )
    np.testing.assert_allclose(attention_maps(classifier, TEXT, layer=0, head=1).raw, maps[0, 1], atol=1e-6)


def test_effective_attention_differs_only_past_the_head_size(classifier):
    short, long = (attention_maps(classifier, text) for text in (TEXT, " ".join([TEXT] * 4)))
    assert (short.raw == short.effective).all()
    assert np.abs(long.raw - long.effective).max() > 0.01


def test_attention_norm_equals_its_definition(classifier, stock):
    model, _, output = stock
    layer, weights = model.bert.encoder.layer[-1].attention, output.attentions[-1][0]
    values, dense = layer.self.value(output.hidden_states[-2][0]), layer.output.dense.weight
    heads = [slice(0, 16), slice(16, 32)]
    expected = [
        sum(weights[h, 0, j] * dense[:, part] @ values[j, part] for h, part in enumerate(heads)).norm().item()
        for j in range(1, 8)
    ]
    np.testing.assert_allclose(scores(classifier, "attention_norm"), expected, rtol=1e-4)


def test_hta_equals_the_jacobian_and_its_estimate_converges(classifier, stock):
    model, ids, _ = stock
    jacobian = torch.autograd.functional.jacobian(
        lambda embeddings: model.bert(inputs_embeds=embeddings).last_hidden_state[0, 0],
        model.get_input_embeddings()(ids),
    )
    norms = jacobian[:, 0].square().sum((0, 2)).sqrt()[1:-1]
    expected = (norms / norms.sum()).numpy()
    np.testing.assert_allclose(scores(classifier, "hta", exact=True), expected, atol=1e-5)
    np.testing.assert_allclose(scores(classifier, "hta", probes=2048), expected, rtol=0.05)
    np.testing.assert_allclose(scores(classifier, "hta"), expected, atol=0.04)


def test_padding_among_the_values_changes_effective_attention_only(classifier):
    plain, padded = (attention_maps(classifier, TEXT, pad_to=length) for length in (None, 40))
    np.testing.assert_allclose(padded.raw, plain.raw, atol=1e-6)
    assert np.abs(padded.effective - plain.effective).max() > 0.01
    np.testing.assert_allclose(
        scores(classifier, "effective_attention", pad_to=40), padded.effective[0, 1:-1], atol=1e-6
    )


def test_the_three_attention_explainers_share_one_pass_and_keep_their_scores():
    methods, texts = ["attention", "effective_attention", "attention_norm"], DEMO_TEXTS[:6]
    shared, passes = biasaudit.wrap(*tiny_model()), []
    biasaudit.explain(shared, texts, "attention")
    shared.model.register_forward_hook(lambda *_: passes.append(1))
    for method in methods:
        alone = biasaudit.explain(biasaudit.wrap(*tiny_model()), texts, method)
        for first, second in zip(biasaudit.explain(shared, texts, method), alone, strict=True):
            np.testing.assert_array_equal(first.scores, second.scores)
    assert not passes
