"""What every classifier offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from biasaudit.arrays import Bools, Floats
from biasaudit.data.corpus import Example
from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError, RefusedError
from biasaudit.models.head import Head
from biasaudit.models.precision import Precision
from biasaudit.models.training_rows import TrainingRows
from biasaudit.progress import track
from biasaudit.sharing import share_among_ranks

if TYPE_CHECKING:
    import torch

# Texts handled at once: enough to fill batches of equal length, few enough to bound memory.
POOL_SIZE = 32_768


class Workload(NamedTuple):
    """What an audit is about to ask of a classifier."""

    rows: list[str]  # without these there is no audit
    further: list[str]  # the probes and the suites
    edits: int  # at most so many changed texts
    uncounted: list[str]  # the analyses that ask for more, in numbers that cannot be told beforehand


class Classifier(ABC):
    name: str
    head: Head
    # What an audit runs, unless told.
    default_explainers: tuple[str, ...] = ("occlusion", "kernel_shap")
    # How it can take words out of a text.
    removals: tuple[str, ...] = ("delete", "mask", "unknown")
    # Of a model that biasaudit trained: the threshold that was chosen for it, and its data.
    threshold: float | None = None
    training_rows: TrainingRows | None = None
    # Whether it can score a text that is not in the data.
    scores_new_text = True
    # Whether each text costs money or much time, so that an audit asks for few.
    is_costly = False
    # Whether it may give no score for a text, whose logits are then NaN.
    may_refuse = False
    # Whether we can tell how much of a long text it reads.
    knows_its_limit = True

    @property
    def device(self) -> "torch.device":
        """Where the language models that help to explain it run."""
        import torch

        return torch.device("cpu")

    @property
    def has_attention(self) -> bool:
        """Whether it forms an encoder's attention maps."""
        return False

    @property
    def labels(self) -> list[str]:
        return list(self.head.labels)

    @property
    def positive_labels(self) -> list[str]:
        return list(self.head.positive_labels)

    def predict(self, texts: Sequence[str]) -> Floats:
        """Probabilities [texts, labels], which are NaN for a text that the classifier refuses."""
        if isinstance(texts, str):
            raise InputError('Pass a list of texts, as in predict(["a text"]).')
        return self.head.probabilities(self.logits_or_nan(texts))

    def logits(self, texts: Sequence[str], *, precision: Precision = Precision.FLOAT32) -> Floats:
        """[texts, labels], for work that needs every one of the texts scored."""
        logits = self.logits_or_nan(texts, precision=precision)
        if self.may_refuse and (refused := int(np.isnan(logits).any(1).sum())):
            raise RefusedError(f"{self.name} gave no score for {refused:,} of {len(texts):,} texts that were needed.")
        return logits

    def example_logits(self, examples: Sequence[Example]) -> Floats:
        """As `logits_or_nan`, for rows of the data."""
        return self.logits_or_nan([example.text.string for example in examples])

    def logits_or_nan(self, texts: Sequence[str], *, precision: Precision = Precision.FLOAT32) -> Floats:
        """[texts, labels], each distinct text run once."""
        rows: dict[str, int] = {}
        row_of_text = [rows.setdefault(text, len(rows)) for text in texts]
        distinct = list(rows)
        logits = np.empty((len(distinct), len(self.labels)))
        with self.working():
            for start in track(range(0, len(distinct), POOL_SIZE), "pool"):
                pool = distinct[start : start + POOL_SIZE]
                logits[start : start + POOL_SIZE] = share_among_ranks(
                    lambda part: list(self._logits(list(part), precision)), pool
                )
        return logits[row_of_text]

    def grouped_logits(
        self, groups: Sequence[Sequence[str]], *, precision: Precision = Precision.FLOAT32
    ) -> list[Floats]:
        """Logits for each group of texts, all groups pooled into the same batches."""
        logits = self.logits([text for group in groups for text in group], precision=precision)
        return split_like(logits, groups)

    def variant_logits(
        self,
        texts: Sequence[Text],
        keep: Sequence[Bools],
        *,
        precision: Precision = Precision.FLOAT32,
        removal: str = "delete",
    ) -> list[Floats]:
        """For each text, logits [variants, labels] with words removed as its mask [variants, words] says."""
        filler = [] if removal == "delete" else [self.placeholder(removal)]
        groups = [[t.filling(row, filler) for row in masks.tolist()] for t, masks in zip(texts, keep, strict=True)]
        return self.grouped_logits(groups, precision=precision)

    def placeholder(self, removal: str) -> str:
        """What stands for a removed word."""
        return {"mask": "[MASK]", "unknown": "UNK"}[removal]

    def occluded_logits(
        self, texts: Sequence[Text], phrases: Sequence[Span], *, precision: Precision = Precision.FLOAT32
    ) -> Floats:
        """With one range of words hidden in each text: deleted, unless the model has a way to pad them out."""
        keep = [
            [not start <= word < end for word in range(len(t.spans))]
            for t, (start, end) in zip(texts, phrases, strict=True)
        ]
        return self.logits(list(map(Text.keeping, texts, keep)), precision=precision)

    def split_into_pieces(self, texts: Sequence[Text]) -> list[Text]:
        """The same texts, with each of the model's word pieces as a word."""
        raise InputError(f"unit=token needs a Hugging Face model, and {self.name} is not one. Leave unit out.")

    def visible(self, texts: Sequence[Text]) -> list[Text]:
        """Each text less the words past the model's limit."""
        return list(texts)

    def visible_words(self, text: Text, visible: Text) -> slice:
        """Where the words of `visible` stand among those of `text`."""
        return slice(0, len(visible.spans))

    def unreadable(self, texts: Sequence[Text]) -> list[list[int]] | None:
        """For each text, the words that become the unknown token in whole or in part; None if that cannot be told."""
        return None

    def fingerprint(self) -> str | None:
        return None

    def working(self, workload: Workload | None = None) -> AbstractContextManager[None]:
        """Holds one piece of work together, such as an audit. The classifier may refuse its `workload`."""
        return nullcontext()

    def notes(self) -> Iterable[str]:
        """What the reader of an audit must know about how its scores came about."""
        return ()

    @abstractmethod
    def _logits(self, texts: list[str], precision: Precision) -> Floats: ...


def split_like(rows: Floats, groups: Sequence[Sized]) -> list[Floats]:
    """Cuts the rows into parts as long as the groups."""
    return np.split(rows, np.cumsum([len(group) for group in groups])[:-1]) if groups else []
