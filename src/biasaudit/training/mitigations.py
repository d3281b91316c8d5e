"""Changes to training that aim to lessen bias."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from biasaudit.errors import require_choice, require_range
from biasaudit.training.batches import Batch


@dataclass(frozen=True)
class AttentionPeak:
    """The thesis's regulariser: Σⱼ max(0, meanᵢ Aᵢⱼ − 1/n), averaged over heads, layers and texts.

    j runs over word columns, or with `columns="all"` over special tokens too, so that attention cannot escape to them.
    """

    weight: float
    columns: str
    name: ClassVar[str] = "attention_peak"

    def __post_init__(self) -> None:
        require_range("mitigation.weight", self.weight, 0)
        require_choice("mitigation.columns", self.columns, ["words", "all"])

    def penalty(self, maps: Tensor, batch: Batch) -> Tensor:
        """For one layer's maps [texts, heads, queries, keys], taken before dropout."""
        sizes = batch.present.sum(1)[:, None, None]
        column_means = (maps.float() * batch.present[:, None, :, None]).sum(2) / sizes
        counted = batch.is_word if self.columns == "words" else batch.present
        return ((column_means - 1 / sizes).relu() * counted[:, None]).sum(-1).mean()
