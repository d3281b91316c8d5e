"""Token ids as blocks [texts, tokens] of one length, which need no padding and no loop over texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from biasaudit.arrays import Bools, Ints
from biasaudit.progress import track


class Block(NamedTuple):
    rows: Ints  # where its texts stand among all
    ids: Ints


def blocks_of(sequences: Sequence[Sequence[int]]) -> list[Block]:
    """Groups token sequences by length, so that none needs padding."""
    by_length = defaultdict(list)
    for row, ids in enumerate(sequences):
        by_length[len(ids)].append(row)
    return [Block(np.array(rows), np.array([sequences[r] for r in rows])) for _, rows in sorted(by_length.items())]


def equal_batches(sequences: Sequence[Sequence[int]], budget: int) -> Iterator[tuple[list[int], Ints]]:
    """Yields row numbers and their ids [rows, tokens], in batches of one length and at most about `budget` tokens."""
    plan = [
        (rows[part].tolist(), ids[part])
        for rows, ids in blocks_of(sequences)
        for part in np.array_split(np.arange(len(rows)), -(-len(rows) // max(1, budget // max(1, ids.shape[1]))))
    ]
    return track(plan, "batch")


def blocks_keeping(ids: Ints, keep: Bools, first_row: int) -> Iterator[Block]:
    """Variants of one text, from which of its tokens each keeps: [variants, tokens]."""
    lengths = keep.sum(1)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield Block(rows + first_row, ids[keep[rows].nonzero()[1]].reshape(len(rows), length))


def distinct(blocks: Sequence[Block], texts: int) -> tuple[list[Ints], Ints]:
    """The distinct sequences, shortest first, and each text's place among them."""
    by_length = defaultdict(list)
    for block in blocks:
        by_length[block.ids.shape[1]].append(block)
    merged, places, count = [], np.empty(texts, dtype=int), 0
    for _, alike in sorted(by_length.items()):
        rows, ids = (np.concatenate(part) for part in zip(*alike, strict=True))
        as_bytes = ids.astype(np.int32).view(f"V{4 * ids.shape[1]}").ravel()
        _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
        merged.append(ids[first])
        places[rows], count = count + inverse, count + len(first)
    return merged, places


def fill_batches(blocks: Sequence[Ints], budget: int) -> list[list[Ints]]:
    """Cuts the blocks, in order, into batches of about `budget` tokens."""
    batches: list[list[Ints]] = []
    room = 0
    for ids in blocks:
        while len(ids):
            if room < ids.shape[1]:
                batches.append([])
                room = budget
            taken = max(1, room // ids.shape[1])
            batches[-1].append(ids[:taken])
            room, ids = room - ids[:taken].size, ids[taken:]
    return batches
