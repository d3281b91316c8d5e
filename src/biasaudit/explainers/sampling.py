"""Drawing tokens with random numbers that the caller supplies, so that a row's draw owes nothing to its batch."""

from torch import Tensor


def draw_tokens(logits: Tensor, uniforms: Tensor, top_k: int, top_p: float = 1.0) -> Tensor:
    """logits [rows, vocabulary] and uniforms [rows, draws] in [0, 1) give token ids [rows, draws]."""
    top = logits.float().topk(min(top_k, logits.shape[1]))
    chances = top.values.softmax(1)
    cumulative = (chances * (chances.cumsum(1) - chances < top_p)).cumsum(1)
    points = uniforms.to(cumulative) * cumulative[:, -1:]
    return top.indices.gather(1, (cumulative[:, None] < points[..., None]).sum(2))
