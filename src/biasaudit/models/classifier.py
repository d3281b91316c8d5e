"""What every classifier offers, and a plain function as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError
from biasaudit.models.head import Head
from biasaudit.models.precision import Precision
from biasaudit.models.training_rows import TrainingRows
from biasaudit.progress import track
from biasaudit.sharing import share_among_ranks

if TYPE_CHECKING:
    import torch

# Texts handled at once: enough to fill batches of equal length, few enough to bound memory.
POOL_SIZE = 32_768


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
        """Probabilities [texts, labels]."""
        if isinstance(texts, str):
            raise InputError('Pass a list of texts, as in predict(["a text"]).')
        return self.head.probabilities(self.logits(texts))

    def logits(self, texts: Sequence[str], *, precision: Precision = Precision.FLOAT32) -> Floats:
        """[texts, labels], each distinct text run once."""
        rows: dict[str, int] = {}
        row_of_text = [rows.setdefault(text, len(rows)) for text in texts]
        distinct = list(rows)
        logits = np.empty((len(distinct), len(self.labels)))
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

    def fingerprint(self) -> str | None:
        return None

    @abstractmethod
    def _logits(self, texts: list[str], precision: Precision) -> Floats: ...


def split_like(rows: Floats, groups: Sequence[Sized]) -> list[Floats]:
    """Cuts the rows into parts as long as the groups."""
    return np.split(rows, np.cumsum([len(group) for group in groups])[:-1]) if groups else []


class FunctionClassifier(Classifier):
    """A function from texts to probabilities [texts, labels]; with two labels, the second's alone will do."""

    def __init__(self, function: Callable[[list[str]], ArrayLike], head: Head, batch_size: int = 256) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.head = head
        self.function = function
        self.batch_size = batch_size

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        starts = track(range(0, len(texts), self.batch_size), "batch")
        probabilities = np.concatenate([self._call(texts[start : start + self.batch_size]) for start in starts])
        # Clipped, so that a hard 0 or 1 has finite log-odds.
        clipped = probabilities.clip(1e-12, 1 - 1e-12)
        return np.asarray(np.log(clipped) - (np.log1p(-clipped) if self.head.multi_label else 0))

    def _call(self, texts: list[str]) -> Floats:
        values = np.asarray(self.function(texts))
        # Widened by its digits, so that 0.9 in float32 is still 0.9, and reaches that threshold.
        values = (values.astype(str) if values.dtype in {np.dtype("f2"), np.dtype("f4")} else values).astype(float)
        if values.ndim == 1 and len(self.labels) == 2:
            values = np.column_stack([1 - values, values])
        shape = (len(texts), len(self.labels))
        if values.shape != shape:
            raise InputError(f"{self.name} returned the shape {values.shape}. It must return [texts, labels], {shape}.")
        sums_to_one = self.head.multi_label or np.allclose(values.sum(1), 1, atol=1e-2)
        if not (sums_to_one and ((values >= 0) & (values <= 1)).all()):
            raise InputError(
                f"{self.name} must return probabilities that sum to 1, or be wrapped with multi_label=True."
            )
        return values
