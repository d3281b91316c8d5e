"""DeepLIFT's multipliers for every operation of a transformer, by intercepting torch's functions.

A function runs twice: on the reference, while its operands are taped, and then on the input, where each non-linear
operation's gradient is replaced by a multiplier that maps the change in its operands to the change in its result.
Linear operations keep their ordinary gradient. Below, Δ is input minus reference, and m is their midpoint.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from biasaudit.models.transformer.attention import MATRIX_PRODUCTS, SOFTMAXES

Operation = Callable[..., Tensor]
Pullback = Callable[[Tensor], Tensor]

# Below this, float32 rounding would swamp a difference quotient.
TINY = 1e-3
_NAMES = ("tanh", "relu", "gelu", "silu", "sigmoid", "erf", "exp", "square", "sqrt", "rsqrt", "pow", "__pow__")
ELEMENTWISE = {getattr(owner, name) for owner in (torch, Tensor, functional) for name in _NAMES if hasattr(owner, name)}
PRODUCTS = {*MATRIX_PRODUCTS, torch.mul, Tensor.mul, Tensor.__mul__}
LOG_SUM_EXPS = {torch.logsumexp, Tensor.logsumexp}


def deep_lift(function: Callable[[Tensor], Tensor], inputs: Tensor, reference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Contributions shaped like `inputs`, and the function's values [rows] on the inputs and on the reference.

    A row's contributions sum to the change in its value, provided that every operation has a rule.
    """
    rules = _Rules()
    with torch.no_grad(), rules:
        before = function(reference)
    rules.recording, inputs = False, inputs.detach().requires_grad_()
    with rules:
        after = function(inputs)
    (multipliers,) = torch.autograd.grad(after.sum(), inputs)
    return multipliers * (inputs.detach() - reference), after.detach(), before


class _Rules(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.recording = True
        self.tape: deque[tuple[Sequence[Any], Tensor]] = deque()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func not in _RULES and func not in PRODUCTS:
            return func(*args, **kwargs)
        if self.recording:
            self.tape.append((args, func(*args, **kwargs)))
            return self.tape[-1][1]
        reference_args, reference_result = self.tape.popleft()
        varying = [isinstance(operand, Tensor) and operand.requires_grad for operand in args[:2]]
        if not all(varying if func in PRODUCTS else varying[:1]):
            return func(*args, **kwargs)
        if func in PRODUCTS:
            return _product(func, args, reference_args)
        with torch.no_grad():
            result = func(*args, **kwargs)
            pullback = _RULES[func](func, args, kwargs, result, reference_args[0], reference_result)
        return _reroute(args[0], result, pullback)


class _Rerouted(torch.autograd.Function):
    """Has the value `result`, and hands `source` the `pullback` of its gradient."""

    @staticmethod
    def forward(ctx: Any, source: Tensor, result: Tensor, pullback: Pullback) -> Tensor:
        ctx.pullback = pullback
        return result.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.pullback(gradients[0]), None, None


_reroute: Callable[[Tensor, Tensor, Pullback], Tensor] = _Rerouted.apply


def _product(func: Operation, operands: Sequence[Tensor], references: Sequence[Tensor]) -> Any:
    """Δ(ab) = m(b) Δa + m(a) Δb, which is the ordinary gradient at the midpoint."""
    midpoints = [now + (before - now.detach()) / 2 for now, before in zip(operands, references, strict=True)]
    return _reroute(func(*midpoints), func(*(operand.detach() for operand in operands)), lambda gradient: gradient)


def _elementwise(func: Operation, args: Any, kwargs: Any, result: Tensor, z0: Tensor, result0: Tensor) -> Pullback:
    """Δf / Δz, or f′(m) where Δz is tiny."""
    change = args[0] - z0
    slope, close = (result - result0) / change, change.abs() < TINY * z0.abs().clamp(TINY, 1)
    with torch.enable_grad():
        midpoint = (z0[close] + change[close] / 2).requires_grad_()
        (derivative,) = torch.autograd.grad(func(midpoint, *args[1:], **kwargs).sum(), midpoint)
    slope[close] = derivative
    return lambda gradient: gradient * slope


def _layer_norm(func: Operation, args: Any, kwargs: Any, result: Tensor, x0: Tensor, result0: Tensor) -> Pullback:
    """Centring, the square, the inverse root r and the product, composed."""
    centred = [x - x.mean(-1, keepdim=True) for x in (args[0], x0)]
    r1, r0 = ((c.square().mean(-1, keepdim=True) + kwargs["eps"]).rsqrt() for c in centred)
    middle, root_slope = (centred[0] + centred[1]) / 2, -((r1 * r0) ** 2) / (r1 + r0)

    def pullback(gradient: Tensor) -> Tensor:
        scaled = gradient if kwargs["weight"] is None else gradient * kwargs["weight"]
        total = scaled * (r1 + r0) / 2 + 2 * middle * root_slope * (scaled * middle).mean(-1, keepdim=True)
        return torch.sub(total, total.mean(-1, keepdim=True))

    return pullback


def _logarithmic_mean(z1: Tensor, z0: Tensor, dim: int) -> Tensor:
    """L = Δp / Δ(ln p) for p = softmax(z): p where they are equal, and 0 on masked keys."""
    log1, log0 = z1.log_softmax(dim), z0.log_softmax(dim)
    gap = (log1 - log0).abs().nan_to_num().clamp_min(1e-20)
    return torch.maximum(log1, log0).exp() * -torch.expm1(-gap) / gap


def _softmax(func: Operation, args: Any, kwargs: Any, result: Tensor, z0: Tensor, result0: Tensor) -> Pullback:
    """Δpᵢ = Lᵢ (Δzᵢ − Σⱼ Lⱼ Δzⱼ / Σⱼ Lⱼ)."""
    dim = args[1] if len(args) > 1 else kwargs["dim"]
    means = _logarithmic_mean(args[0], z0, dim)
    shares = means / means.sum(dim, keepdim=True)
    return lambda gradient: means * (gradient - (shares * gradient).sum(dim, keepdim=True))


def _log_sum_exp(func: Operation, args: Any, kwargs: Any, result: Tensor, z0: Tensor, result0: Tensor) -> Pullback:
    """Δ = Σⱼ Lⱼ Δzⱼ / Σⱼ Lⱼ."""
    dim = args[1] if len(args) > 1 else kwargs["dim"]
    means = _logarithmic_mean(args[0], z0, dim)
    total = means.sum(dim, keepdim=True)
    return lambda gradient: gradient.reshape(total.shape) * means / total


_RULES: dict[Any, Callable[[Operation, Any, Any, Tensor, Tensor, Tensor], Pullback]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(SOFTMAXES, _softmax),
    **dict.fromkeys(LOG_SUM_EXPS, _log_sum_exp),
    functional.layer_norm: _layer_norm,
}
