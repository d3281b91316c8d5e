"""Calling a stock classifier, whatever its architecture expects of a batch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from biasaudit.models.transformer.tokens import PieceTokenizer


def run_model(
    model: PreTrainedModel,
    piece_tokenizer: PieceTokenizer,
    ids: Tensor,
    seen: Tensor | None = None,
    embeddings: Tensor | None = None,
) -> Tensor:
    """Runs a stock model on token ids.

    Logits [rows, labels]. `seen` marks the tokens that attention may see; `embeddings` replace the words' own.
    """

    def run(rows: Tensor | slice) -> Tensor:
        inputs = piece_tokenizer.model_inputs(ids[rows], None if seen is None else seen[rows])
        with word_embeddings(model, ids[rows], None if embeddings is None else embeddings[rows]):
            logits: Tensor = model(**inputs).logits
        return logits

    if not model.config.is_encoder_decoder:
        return run(slice(None))
    # BART and T5 refuse a batch whose texts differ in their number of end tokens, as when a post spells one.
    ends = (ids == model.config.eos_token_id).sum(1)
    groups = [(ends == count).nonzero()[:, 0] for count in ends.unique()]
    return torch.cat([run(rows) for rows in groups])[torch.cat(groups).argsort()]


@contextmanager
def word_embeddings(model: PreTrainedModel, ids: Tensor, embeddings: Tensor | None) -> Iterator[None]:
    """Gives the model `embeddings` [rows, tokens, width] wherever it looks up `ids`, which still set the positions."""
    if embeddings is None:
        yield
        return

    def substitute(_: Any, arguments: tuple[Tensor, ...], output: Tensor) -> Tensor:
        looked_up = arguments[0]
        if torch.equal(looked_up, ids):
            return embeddings
        if torch.equal(looked_up, ids.T):  # XLNet puts the tokens first.
            return embeddings.transpose(0, 1)
        if torch.equal(looked_up[:, 1:], ids[:, :-1]):  # A decoder reads the text too, one place later.
            return torch.cat([output[:, :1], embeddings[:, :-1]], 1)
        return output

    weight = model.get_input_embeddings().weight
    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding) and module.weight is weight:
                hooks.enter_context(module.register_forward_hook(substitute))
        yield
