"""The DataModule: padded batches of texts of about equal length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, Sampler

from biasaudit.arrays import Ints
from biasaudit.data.corpus import Corpus
from biasaudit.data.text import stable_hash
from biasaudit.models.tokens import Encoder

# Batches sorted together. More would save little padding, and leave the same texts together every epoch.
BATCHES_PER_POOL = 50


class Batch(NamedTuple):
    """All but `labels` are [texts, tokens]."""

    ids: Tensor
    present: Tensor  # false on padding
    is_word: Tensor  # false on padding and special tokens
    labels: Tensor


class LengthGroupedBatches(Sampler[list[int]]):
    """The order depends on the seed and the epoch alone, so a resumed run sees the batches it would have."""

    def __init__(self, lengths: Ints, labels: Ints, batch_size: int, undersample: bool, seed: int) -> None:
        self.lengths, self.size, self.seed, self.epoch = lengths, batch_size, seed, 0
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        self.draws = [(rows, min(map(len, classes)) if undersample else len(rows)) for rows in classes]
        # Lightning looks for `set_epoch` on a batch sampler's sampler.
        self.sampler = self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-sum(count for _, count in self.draws) // self.size)

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng(stable_hash(self.seed, "batches", self.epoch))
        order = rng.permutation(np.concatenate([rng.permutation(rows)[:count] for rows, count in self.draws]))
        pools = np.arange(len(order)) // (self.size * BATCHES_PER_POOL)
        order = order[np.lexsort((self.lengths[order], pools))]
        for batch in rng.permutation(len(self)):
            yield order[batch * self.size : (batch + 1) * self.size].tolist()


def list_loader(rows: list[Any], batches: Iterable[list[int]], collate: Callable[[list[Any]], Any]) -> DataLoader[Any]:
    # Its own generator, because starting a loader otherwise draws from the stream that dropout uses.
    return DataLoader(cast(Dataset[Any], rows), batch_sampler=batches, collate_fn=collate, generator=torch.Generator())


class TextDataModule(LightningDataModule):
    """With `undersample`, each epoch draws afresh as many rows of each class as the smallest has."""

    def __init__(self, corpus: Corpus, encoder: Encoder, batch_size: int, undersample: bool, seed: int) -> None:
        super().__init__()
        self.batch_size, self.undersample, self.seed, self.pad_id = batch_size, undersample, seed, encoder.pad_id
        self.rows: dict[str, list[tuple[list[int], list[bool], int]]] = {}
        for split in ("train", "validation"):
            examples = corpus.splits[split]
            pieces = encoder.pieces([example.text for example in examples])
            self.rows[split] = [
                (text.ids, (~text.special).tolist(), corpus.labels.index(example.label))
                for text, example in zip(pieces, examples, strict=True)
            ]

    def train_dataloader(self) -> DataLoader[Batch]:
        lengths, labels = np.array([(len(ids), label) for ids, _, label in self.rows["train"]]).T
        batches = LengthGroupedBatches(lengths, labels, self.batch_size, self.undersample, self.seed)
        return list_loader(self.rows["train"], batches, self._collate)

    def val_dataloader(self) -> DataLoader[Batch]:
        order = np.argsort([len(ids) for ids, _, _ in self.rows["validation"]], kind="stable").tolist()
        starts = range(0, len(order), self.batch_size)
        batches = [order[start : start + self.batch_size] for start in starts]
        return list_loader(self.rows["validation"], batches, self._collate)

    def _collate(self, rows: Sequence[tuple[list[int], list[bool], int]]) -> Batch:
        ids, is_word, labels = zip(*rows, strict=True)
        return Batch(
            ids=pad_sequence([torch.tensor(row) for row in ids], batch_first=True, padding_value=self.pad_id),
            present=pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in ids], batch_first=True),
            is_word=pad_sequence([torch.tensor(row) for row in is_word], batch_first=True),
            labels=torch.tensor(labels),
        )
