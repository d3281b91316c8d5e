"""An audit's random choices, each seeded by what it is for."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from biasaudit.data.corpus import Example
from biasaudit.data.text import stable_hash


@dataclass(frozen=True)
class Sampling:
    seed: int = 0
    resamples: int = 1000  # for a bootstrap

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for one purpose, so that switching one analysis off leaves the others' intervals alone."""
        return np.random.default_rng(stable_hash(self.seed, purpose))

    def choose_rows(self, examples: Sequence[Example], rows: Iterable[int], count: int) -> list[int]:
        """Chooses up to `count` of `rows`. Each text has a fixed rank, so a choice changes only as the rows do."""
        copies = Counter[str]()

        def rank(row: int) -> int:
            string = examples[row].text.string
            earlier_copies = copies[string]
            copies[string] += 1
            # Each further copy has a rank of its own, or one much-repeated post could fill a sample.
            if earlier_copies:
                return stable_hash(self.seed, string, earlier_copies)
            return stable_hash(self.seed, string)

        return heapq.nsmallest(count, map(int, rows), key=rank)
