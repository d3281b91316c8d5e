"""What a mitigation can do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from biasaudit.data.corpus import Corpus
from biasaudit.data.text import Text
from biasaudit.identity.lexicon import Lexicon
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.training.rows import Batch, Row


@dataclass(frozen=True)
class MitigationContext:
    """What mitigations may draw on. The lexicon lacks the held-out terms."""

    corpus: Corpus
    lexicon: Lexicon
    held_out_terms: Sequence[str] = ()

    @property
    def toxic_texts(self) -> list[Text]:
        """Those of the training split."""
        return [own.text for own in self.corpus.splits["train"] if own.label in self.corpus.positive_labels]


@dataclass(frozen=True)
class Step:
    """One forward pass."""

    batch: Batch
    log_odds: Tensor  # [rows], of the toxicity
    watched: Sequence[Tensor]  # what the mitigation's `watch` returned for each layer


class Mitigation:
    """Override `change` to alter batches, or `term` to add `weight` times a term to the loss."""

    name: str  # its term is logged under this
    watches_attention: ClassVar[bool] = False
    adds_twins: ClassVar[bool] = False  # it then changes a batch last, so that twins copy the final rows
    adds_sentences: ClassVar[bool] = False  # it then comes after even those
    weight: float  # only those with a term need one

    def prepare(self, context: MitigationContext) -> None:
        """Before training: studies the data, or refuses it."""

    def change(self, rows: list[Row], context: MitigationContext, rng: np.random.Generator) -> list[Row]:
        return rows

    def watch(self, layer: AttentionLayer, batch: Batch) -> Tensor:
        """With `watches_attention`, sees each layer's maps before dropout."""
        raise NotImplementedError

    def term(self, step: Step) -> Tensor | None:
        return None
