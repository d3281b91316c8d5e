from contextlib import nullcontext

import pytest
import torch
from tiny import tiny_model

from biasaudit.models.transformer.attention import watch_attention
from biasaudit.models.transformer.packed import can_pack
from biasaudit.models.transformer.unpadded import unpadded_logits


def padded(model, lengths):
    present = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    ids = torch.randint(5, model.config.vocab_size, present.shape, generator=torch.Generator().manual_seed(0))
    return ids.masked_fill(~present, model.config.pad_token_id).to(model.device), present.to(model.device)


def with_gradients(model, logits):
    model.zero_grad()
    (logits * torch.arange(logits.numel(), device=logits.device).view_as(logits)).sum().backward()
    return logits.detach(), {name: weight.grad.clone() for name, weight in model.named_parameters()}


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("lengths", [[9, 2, 30, 3, 17, 4, 1, 9], [5]])
def test_the_unpadded_pass_has_the_stock_models_logits_gradients_and_maps(kind, watched, lengths):
    model = tiny_model(kind)[0].double().eval()
    assert can_pack(model)
    ids, present = padded(model, lengths)

    def run(forward):
        maps = []
        with watch_attention(model, lambda layer: maps.append(layer.weights)) if watched else nullcontext():
            logits = forward()
        assert len(maps) == watched * model.config.num_hidden_layers
        return with_gradients(model, logits), [own * present[:, None, :, None] for own in maps]

    stock = run(lambda: model(input_ids=ids, attention_mask=present).logits)
    torch.testing.assert_close(run(lambda: unpadded_logits(model, ids, present)), stock)


@pytest.mark.parametrize("dropout", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_the_unpadded_pass_keeps_each_dropout(dropout):
    model = tiny_model(**{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, dropout: 0.5})[0].train()
    batch = padded(model, [9, 4])
    assert not torch.equal(unpadded_logits(model, *batch), unpadded_logits(model, *batch))
