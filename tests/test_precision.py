import numpy as np
import pytest
import torch
from tiny import DEMO_TEXTS, tiny_model

import biasaudit
from biasaudit.models.precision import Precision
from biasaudit.models.transformer import classifier as transformer
from biasaudit.models.transformer import frozen, kernels, linears

CPU = torch.device("cpu")
LONG = "my cousin says that the women we met were so kind today"
needs_int8 = pytest.mark.skipif(not linears.has_int8(CPU), reason="This processor has no fast product of bytes.")


@pytest.fixture
def wide(monkeypatch):
    """Makes classifiers that are wide enough for int8, on a processor without bfloat16."""
    monkeypatch.setattr(frozen, "has_native_bfloat16", lambda _: False)
    sizes = {"hidden_size": 256, "intermediate_size": 512, "initializer_range": 0.05}
    return lambda kind="bert": biasaudit.wrap(*tiny_model(kind, **sizes))


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found - expected)) / np.linalg.norm(expected)


@needs_int8
def test_rotation_keeps_outliers_from_swamping_the_other_channels(monkeypatch):
    torch.manual_seed(0)
    inputs, weight = torch.randn(64, 256), torch.randn(256, 256)
    inputs[:, 7] *= 40
    weight[:, 7] /= 40
    rotated = relative_error(kernels.Int8Kernel(weight, torch.int8)(inputs), inputs @ weight.T)
    monkeypatch.setattr(kernels, "ROTATED_TOGETHER", 1)
    unrotated = relative_error(kernels.Int8Kernel(weight, torch.int8)(inputs), inputs @ weight.T)
    assert rotated < 0.6 * unrotated


@needs_int8
def test_the_largest_bytes_do_not_overflow():
    # After rotation, every input and every weight has the largest magnitude.
    ones = torch.eye(16)[0].repeat(4, 16)
    torch.testing.assert_close(kernels.Int8Kernel(ones, torch.int8)(ones), ones @ ones.T)


@needs_int8
@pytest.mark.parametrize("kind", ["bert", "albert"])
def test_int8_is_close_to_float32_and_owes_nothing_to_the_batch(wide, kind):
    classifier, texts = wide(kind), DEMO_TEXTS[:40]
    exact, rounded = classifier.logits(texts), classifier.logits(texts, precision=Precision.INT8)
    assert 1e-4 < relative_error(rounded, exact) < 0.05
    alone = [classifier.logits([text], precision=Precision.INT8)[0] for text in texts[:10]]
    np.testing.assert_allclose(alone, rounded[:10], atol=1e-5)


@needs_int8
@pytest.mark.parametrize(("method", "options"), [("kernel_shap", {"samples": 128}), ("lime", {})])
def test_int8_moves_a_sampled_method_far_less_than_another_seed(wide, method, options):
    classifier = wide()
    rounded, exact, reseeded = (
        biasaudit.explain(classifier, [LONG], method, **options, **settings)[0].scores
        for settings in ({}, {"reduced_precision": False}, {"reduced_precision": False, "seed": 1})
    )
    assert 0 < relative_error(rounded, exact) < relative_error(reseeded, exact) / 2


@pytest.mark.parametrize(
    ("method", "text", "options"),
    [
        ("occlusion", LONG, {"rough": True}),
        ("kernel_shap", "women are so kind", {}),
        ("kernel_shap", LONG, {"samples": 600}),
        ("hta", LONG, {}),
    ],
)
def test_work_whose_own_error_is_small_never_runs_in_int8(wide, method, text, options):
    classifier = wide()
    default, exact = (
        biasaudit.explain(classifier, [text], method, reduced_precision=reduced, **options)[0].scores
        for reduced in (True, False)
    )
    np.testing.assert_array_equal(default, exact)


def test_a_model_that_int8_moves_too_far_stays_in_float32(wide):
    classifier = wide()
    classifier.model.classifier.weight *= 1000 * transformer.INT8_TOLERANCE
    rounded = classifier.logits(DEMO_TEXTS[:5], precision=Precision.INT8)
    np.testing.assert_array_equal(rounded, classifier.logits(DEMO_TEXTS[:5]))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_the_kernels_for_avx512_give_the_plain_logits_and_gradients(monkeypatch, kind, dtype, tolerance):
    found = []
    for has_avx512 in (False, True):
        monkeypatch.setattr(linears, "has_avx512", lambda _, answer=has_avx512: answer)
        classifier = biasaudit.wrap(*tiny_model(kind))
        ids = classifier.tensor(classifier.piece_tokenizer.ids([LONG]))
        embeddings = classifier.embed(ids).requires_grad_()
        inputs = [transformer.Inputs(ids, None, embeddings)]
        logits = classifier.run_inputs(inputs, dtype if has_avx512 else torch.float32, gradients=True)
        found.append((logits.detach().float(), torch.autograd.grad(logits[0, 1], embeddings)[0]))
    for plain, fast in zip(*found, strict=True):
        assert relative_error(fast, plain) < tolerance


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_deep_shap_is_the_same_on_the_kernels_for_avx512(monkeypatch, kind):
    found = []
    for has_avx512 in (False, True):
        monkeypatch.setattr(linears, "has_avx512", lambda _, answer=has_avx512: answer)
        explanations = biasaudit.explain(biasaudit.wrap(*tiny_model(kind)), DEMO_TEXTS[:4], "deep_shap")
        found.append(np.concatenate([explanation.scores for explanation in explanations]))
    np.testing.assert_allclose(*found, atol=1e-3)
