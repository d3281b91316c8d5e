"""What the processor does fast, and running linear layers that way."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from biasaudit.errors import InputError, first_line

_TYPICAL_ROWS = 1024


def choose_device(name: str | None = None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {name!r} ({first_line(error)}). Set device=cpu.") from error
    return device


def has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def any_length_attention() -> AbstractContextManager[None]:
    """Leaves out cuDNN's attention, which builds a new kernel for every shape of batch."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def fast_linears(device: torch.device, rough: bool, cache: dict[Tensor, Tensor]) -> AbstractContextManager[Any]:
    """Linear layers run by the fastest kernel: in float32, or with `rough` in bfloat16 where that is native.

    `cache` keeps reduced weights between calls, so the weights must not change.
    """
    reduced = rough and has_native_bfloat16(device)
    if _has_one_dnn(device):
        return _OneDnnLinears(cache if reduced else None)
    return torch.autocast(device.type, torch.bfloat16) if reduced else nullcontext()


def fused_linear(weight: Tensor, bias: Tensor, dtype: torch.dtype, gelu: bool) -> Callable[[Tensor], Tensor]:
    """A frozen layer in `dtype`, with or without GELU. On x86 its weight is laid out once, as oneDNN wants it."""
    if _has_one_dnn(weight.device):
        laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _TYPICAL_ROWS)
        after: tuple[Any, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
        return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, laid_out, bias, *after)
    plain = partial(functional.linear, weight=weight.to(dtype), bias=bias.to(dtype))
    return (lambda inputs: functional.gelu(plain(inputs))) if gelu else plain


def _has_one_dnn(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and bool(torch.cpu._is_avx2_supported())


class _OneDnnLinears(TorchFunctionMode):
    """torch sends float32 products to MKL, which on AMD processors has half of oneDNN's speed.

    In bfloat16 only the products are reduced: sums, norms and softmax stay in float32.
    """

    def __init__(self, reduced_weights: dict[Tensor, Tensor] | None) -> None:
        super().__init__()
        self.reduced_weights = reduced_weights

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is not functional.linear or kwargs or args[1].requires_grad:
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args[0], args[1], args[2] if len(args) > 2 else None
        # A head's few outputs are cheap, and rounding them would cost the most accuracy.
        if self.reduced_weights is not None and inputs.ndim > 2:
            if weight not in self.reduced_weights:
                self.reduced_weights[weight] = weight.bfloat16()
            weight = self.reduced_weights[weight]
        if inputs.requires_grad and torch.is_grad_enabled():
            return _FrozenLinear.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
        return _linear(inputs, weight, bias)


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _linear(gradients[0], ctx.weight.T, None), None, None


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The product is in the weight's precision, and the result in the inputs'."""
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
        inputs.to(weight.dtype).contiguous(), weight, bias, "none", [], ""
    )
    return outputs.to(inputs.dtype)
