"""Effective attention (Brunner et al. 2020): the part of a map that reaches the head's output."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from biasaudit.errors import require_range
from biasaudit.explainers.attention import Attention
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_attention
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.models.transformer.classifier import HIDDEN, TransformerClassifier


def effective_attention(weights: Tensor, values: Tensor) -> Tensor:
    """A U Uᵀ, with U an orthonormal basis of the columns of V. It keeps A V, and may be negative.

    weights [..., queries, n], values [..., n, head size]. With n ≤ head size and V of full rank, this is A itself.
    """
    size, head_size = values.shape[-2:]
    # Directions smaller than the rounding error of the values are not part of their span.
    cutoff = max(size, head_size) * torch.finfo(torch.float32).eps
    exact = values.double()
    gram = exact @ exact.mT if size <= head_size else exact.mT @ exact
    # Cholesky succeeds only if every singular value is above the cut-off, at a small part of an SVD's cost.
    margin = cutoff**2 * exact.square().sum((-2, -1), keepdim=True) * torch.eye(gram.shape[-1], device=gram.device)
    doubtful = torch.linalg.cholesky_ex(gram - margin).info != 0
    effective = weights
    if size > head_size:
        # V L⁻ᵀ is orthonormal, and unlike QR it runs batched on a GPU.
        basis = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram).L, exact.mT, upper=False).mT
        effective = _project(weights, basis)
    if doubtful.any():
        basis, singular, _ = torch.linalg.svd(exact[doubtful], full_matrices=False)
        kept = singular > cutoff * singular[:, :1]
        effective = effective.index_put((doubtful,), _project(weights[doubtful], basis * kept[:, None]))
    return effective


def _project(weights: Tensor, basis: Tensor) -> Tensor:
    return (weights.double() @ basis @ basis.mT).to(weights.dtype)


def pad(ids: Tensor, length: int | None) -> Tensor:
    """Pads token ids on the right to `length`, if one is given."""
    return functional.pad(ids, (0, max(0, (length or 0) - ids.shape[1])), value=HIDDEN)


def check_padding(model: TransformerClassifier, length: int | None) -> None:
    """Refuses a `pad_to` that the model cannot hold."""
    if length is not None:
        require_range("pad_to", length, 1, model.piece_tokenizer.limit, whole=True)


@dataclass(frozen=True)
class EffectiveAttention(Attention):
    """`pad_to` counts padding among the values, as the thesis did; the scores then depend on that length."""

    pad_to: int | None = None

    def check(self, classifier: Classifier) -> None:
        super().check(classifier)
        check_padding(require_attention(classifier, "effective_attention"), self.pad_to)

    def padded(self, ids: Tensor) -> Tensor:
        return pad(ids, self.pad_to)

    def maps(self, layer: AttentionLayer) -> Tensor:
        return effective_attention(layer.weights, layer.values)
