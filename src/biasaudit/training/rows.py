"""A training batch: as rows of text that mitigations can change, and as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from biasaudit.arrays import Floats
from biasaudit.data.corpus import UNLABELLED, Example
from biasaudit.data.text import Text
from biasaudit.models.transformer.forward import run_model
from biasaudit.models.transformer.hardware import any_length_attention
from biasaudit.models.transformer.packed import can_pack
from biasaudit.models.transformer.tokens import Pieces, PieceTokenizer
from biasaudit.models.transformer.unpadded import unpadded_logits


@dataclass(frozen=True)
class Row:
    """The class of a twin or a sentence is not learnt: they are run for a mitigation's term.

    A twin is a changed copy of the batch's row `twin_of`. A sentence is one from a template, and has `toxic`.
    """

    example: Example
    twin_of: int | None = None
    toxic: bool | None = None

    @classmethod
    def of_sentence(cls, text: Text, toxic: bool) -> "Row":
        return cls(Example("", text, UNLABELLED), toxic=toxic)


class Batch(NamedTuple):
    """The labelled rows come first, then the twins, and then the sentences."""

    ids: Tensor  # [rows, tokens]
    present: Tensor  # [rows, tokens]; false on padding
    is_word: Tensor  # [rows, tokens]; false on padding and special tokens
    rationale: Tensor  # [rows, tokens]; sums to 1, or to 0 for a text without one
    labels: Tensor  # [labelled rows]
    twin_of: Tensor  # [twins]
    toxic: Tensor  # [sentences]


def make_batch(
    rows: Sequence[Row], piece_tokenizer: PieceTokenizer, labels: Sequence[str], pad_left: bool = False
) -> Batch:
    """Tokenises and pads rows into tensors. They must be in the batch's order."""
    pieces = piece_tokenizer.pieces([row.example.text for row in rows])
    lengths = np.array([len(text.ids) for text in pieces])
    present = np.arange(lengths.max()) < lengths[:, None]
    if pad_left:
        present = present[:, ::-1].copy()

    def padded(parts: Sequence[Any], padding: Any) -> Tensor:
        grid = np.full(present.shape, padding)
        grid[present] = np.concatenate(parts)
        return torch.from_numpy(grid)

    shares = [_rationale_shares(row.example, text) for row, text in zip(rows, pieces, strict=True)]
    return Batch(
        ids=padded([text.ids for text in pieces], piece_tokenizer.pad_id),
        present=torch.from_numpy(present),
        is_word=padded([~text.special for text in pieces], False),
        rationale=padded(shares, np.float32(0)),
        labels=torch.tensor(
            [labels.index(row.example.label) for row in rows if row.twin_of is None and row.toxic is None]
        ),
        twin_of=torch.tensor([row.twin_of for row in rows if row.twin_of is not None], dtype=torch.long),
        toxic=torch.tensor([row.toxic for row in rows if row.toxic is not None], dtype=torch.bool),
    )


def batch_logits(model: PreTrainedModel, piece_tokenizer: PieceTokenizer, batch: Batch) -> Tensor:
    """[rows, labels], with gradients."""
    with any_length_attention():
        if can_pack(model):
            return unpadded_logits(model, batch.ids, batch.present).float()
        return run_model(model, piece_tokenizer, batch.ids, batch.present).float()


@torch.no_grad()
def needs_left_padding(model: PreTrainedModel, piece_tokenizer: PieceTokenizer) -> bool:
    """Whether only padding on the left leaves a text's logits alone, as for XLNet, which pools the last position."""
    [ids], padding = piece_tokenizer.ids(["they are so kind"]), [piece_tokenizer.pad_id] * 4

    def logits(before: list[int], after: list[int]) -> Tensor:
        seen = [False] * len(before) + [True] * len(ids) + [False] * len(after)
        return run_model(model, piece_tokenizer, torch.tensor([before + ids + after]), torch.tensor([seen]))

    model.eval()
    plain = logits([], [])
    left, right = ((logits(*sides) - plain).abs().max() for sides in [(padding, []), ([], padding)])
    return bool(right > max(1e-5, 10 * float(left)))


def _rationale_shares(example: Example, pieces: Pieces) -> Floats:
    """The annotators' mean mask. A word's pieces share its part, because explanations sum them."""
    shares = np.zeros(len(pieces.ids))
    if example.rationales:
        words = pieces.word_range()[0][~pieces.special]
        shares[~pieces.special] = np.mean(example.rationales, 0)[words] / np.bincount(words)[words]
    return np.asarray(shares / (shares.sum() or 1))
