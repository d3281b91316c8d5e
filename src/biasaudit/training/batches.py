"""The DataModule, and the order of its batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from biasaudit.arrays import Ints
from biasaudit.data.corpus import Example
from biasaudit.data.text import stable_hash
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.mitigations.base import Mitigation, MitigationContext
from biasaudit.training.rows import Batch, Row, make_batch

# Batches sorted together. More would save little padding, and leave the same texts together every epoch.
BATCHES_PER_POOL = 50


class LengthGroupedBatches(Sampler[list[int]]):
    """The order depends on the seed and the epoch alone, so a resumed run sees the batches it would have.

    With equal `lengths`, the batches are random.
    """

    def __init__(
        self, lengths: Ints, labels: Ints, batch_size: int, undersample: bool, seed: int, rank: int = 0, ranks: int = 1
    ) -> None:
        self.rank, self.ranks = rank, ranks
        self.lengths, self.size, self.seed, self.epoch = lengths, batch_size, seed, 0
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        self.draws = [(rows, min(map(len, classes)) if undersample else len(rows)) for rows in classes]
        self.done: tuple[int, int] = (0, 0)  # an epoch, and how many of its batches were trained before a resume
        # Lightning looks for `set_epoch` on a batch sampler's sampler.
        self.sampler = self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-sum(count for _, count in self.draws) // (self.size * self.ranks))

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng(stable_hash(self.seed, "batches", self.epoch))
        order = rng.permutation(np.concatenate([rng.permutation(rows)[:count] for rows, count in self.draws]))
        pools = np.arange(len(order)) // (self.size * BATCHES_PER_POOL)
        order = order[np.lexsort((self.lengths[order], pools))]
        # Every rank must take as many steps, so a few batches may come twice.
        batches = np.resize(rng.permutation(-(-len(order) // self.size)), len(self) * self.ranks)
        skipped = self.done[1] if self.done[0] == self.epoch else 0
        for batch in batches[self.rank :: self.ranks][skipped:]:
            yield order[batch * self.size : (batch + 1) * self.size].tolist()


def list_loader(rows: list[Any], batches: Iterable[list[int]], collate: Callable[[list[Any]], Any]) -> DataLoader[Any]:
    """Makes a loader that yields the given batches of rows."""
    # Its own generator, because starting a loader otherwise draws from the stream that dropout uses.
    return DataLoader(cast(Dataset[Any], rows), batch_sampler=batches, collate_fn=collate, generator=torch.Generator())


class TextDataModule(LightningDataModule):
    """With `undersample`, each epoch draws afresh as many rows of each class as the smallest has.

    `group_lengths` is for models that pay for padding. It costs a little accuracy.
    """

    def __init__(
        self,
        context: MitigationContext,
        piece_tokenizer: PieceTokenizer,
        batch_size: int,
        undersample: bool,
        seed: int,
        mitigations: Sequence[Mitigation] = (),
        pad_left: bool = False,
        group_lengths: bool = False,
    ) -> None:
        super().__init__()
        self.context, self.corpus, self.piece_tokenizer = context, context.corpus, piece_tokenizer
        self._done, self.group_lengths = (0, 0), group_lengths
        self._make_batch = partial(
            make_batch, piece_tokenizer=piece_tokenizer, labels=self.corpus.labels, pad_left=pad_left
        )
        self.batch_size, self.undersample, self.seed, self.mitigations = batch_size, undersample, seed, mitigations

    def state_dict(self) -> dict[str, Any]:
        """How far the epoch has come. Lightning counts on from there after a resume, but starts the loader afresh."""
        assert self.trainer
        progress = self.trainer.fit_loop.epoch_loop.batch_progress
        unfinished = not progress.is_last_batch and self.trainer.global_step != self.trainer.max_steps
        return {"epoch": self.trainer.current_epoch, "batches": progress.current.ready if unfinished else 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._done = state_dict["epoch"], state_dict["batches"]

    def train_dataloader(self) -> DataLoader[Batch]:
        examples = self.corpus.splits["train"]
        labels = np.array([self.corpus.labels.index(example.label) for example in examples])
        lengths = self._lengths(examples) if self.group_lengths else np.zeros(len(examples), int)
        batches = LengthGroupedBatches(lengths, labels, self.batch_size, self.undersample, self.seed, *self._place)
        batches.done = self._done

        def collate(chosen: list[Example]) -> Batch:
            rng = np.random.default_rng(stable_hash(self.seed, batches.epoch, [example.id for example in chosen]))
            rows = [Row(example) for example in chosen]
            for mitigation in sorted(self.mitigations, key=lambda own: (own.adds_sentences, own.adds_twins)):
                rows = mitigation.change(rows, self.context, rng)
            return self._make_batch(rows)

        return list_loader(examples, batches, collate)

    def val_dataloader(self) -> DataLoader[Batch]:
        examples = self.corpus.splits["validation"]
        rank, ranks = self._place
        # With no padding rows, so that several ranks give one rank's metrics.
        order = np.argsort(self._lengths(examples), kind="stable")[rank::ranks].tolist()
        batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        return list_loader([*map(Row, examples)], batches, self._make_batch)

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _lengths(self, examples: Sequence[Example]) -> Ints:
        return np.array([len(ids) for ids in self.piece_tokenizer.ids([example.text.string for example in examples])])
