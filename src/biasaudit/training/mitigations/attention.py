"""Loss terms on the attention maps."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from biasaudit.errors import InputError, require_choice, require_range
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.training.mitigations.base import Mitigation, MitigationContext, Step
from biasaudit.training.rows import Batch

# Keeps the logarithm of a padded or vanishing weight finite.
_FLOOR = 1e-12


@dataclass
class AttentionPeak(Mitigation):
    """The thesis's regulariser: Σⱼ max(0, meanᵢ Aᵢⱼ − 1/n), averaged over heads, layers and texts.

    A is the attention among the n word columns, with each row renormalised over them. Moving attention to the special
    tokens then earns nothing. With `columns="all"` it is the whole map, so their peaks are penalised too.
    """

    weight: float
    columns: str
    name = "attention_peak"
    watches_attention: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_choice("mitigation.columns", self.columns, ["words", "all"])

    def watch(self, layer: AttentionLayer, batch: Batch) -> Tensor:
        counted = (batch.is_word if self.columns == "words" else batch.present)[:, None]
        maps = layer.weights.float() * counted[:, :, None]
        maps = maps / maps.sum(-1, keepdim=True).clamp_min(_FLOOR)
        column_means = (maps * batch.present[:, None, :, None]).sum(2) / batch.present.sum(1)[:, None, None]
        return (column_means - 1 / counted.sum(-1, keepdim=True).clamp_min(1)).relu().sum(-1).mean()

    def term(self, step: Step) -> Tensor:
        return torch.stack(list(step.watched)).mean()


@dataclass
class AttentionEntropy(Mitigation):
    """One minus row entropy / ln n, averaged over rows, heads, layers and texts.

    `published` is EAR (Attanasio et al. 2022): minus the entropy of a second softmax of the heads' mean, summed over
    layers.
    """

    weight: float
    published: bool
    watches_attention: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.name = "ear" if self.published else "attention_entropy"

    def watch(self, layer: AttentionLayer, batch: Batch) -> Tensor:
        maps, sizes = layer.weights.float(), batch.present.sum(1)
        if self.published:
            maps = maps.mean(1, keepdim=True).masked_fill(~batch.present[:, None, None], -torch.inf).softmax(-1)
        rows = -(maps * maps.clamp_min(_FLOOR).log()).sum(-1).mean(1)
        entropy = (rows * batch.present).sum(1) / sizes
        return (-entropy if self.published else 1 - entropy / sizes.clamp_min(2).log()).mean()

    def term(self, step: Step) -> Tensor:
        layers = torch.stack(list(step.watched))
        return layers.sum() if self.published else layers.mean()


@dataclass
class RationaleSupervision(Mitigation):
    """Cross-entropy of the last layer's first-token row against the human rationale (Mathew et al. 2021).

    Averaged over the first `heads` heads, or all, and over the texts that have a rationale.
    """

    weight: float
    heads: int | None
    name = "rationale_supervision"
    watches_attention: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.heads is not None:
            require_range("mitigation.heads", self.heads, 1, whole=True)

    def prepare(self, context: MitigationContext) -> None:
        if not any(example.rationales for example in context.corpus.splits["train"]):
            raise InputError("rationale_supervision needs rationales, and no training row has one. See docs/data.md.")

    def watch(self, layer: AttentionLayer, batch: Batch) -> Tensor:
        return layer.weights[:, : self.heads, 0]

    def term(self, step: Step) -> Tensor:
        logs = step.watched[-1].float().clamp_min(_FLOOR).log().mean(1)
        return -(step.batch.rationale * logs).sum() / step.batch.rationale.sum().clamp_min(1)
