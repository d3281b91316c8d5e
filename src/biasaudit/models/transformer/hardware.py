"""What the processor does fast, and running linear layers that way."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from biasaudit.errors import InputError, first_line

# By weight, precision and whether it is transposed.
Layouts = dict[tuple[Tensor, torch.dtype, bool], Tensor]
_TYPICAL_ROWS = 1024


def choose_device(name: str | None = None) -> torch.device:
    """Returns the named device once it is known to work; by default a GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {name!r} ({first_line(error)}). Set device=cpu.") from error
    return device


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 without emulating it."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and _processor_has("avx512_bf16")


def any_length_attention() -> AbstractContextManager[None]:
    """Leaves out cuDNN's attention, which builds a new kernel for every shape of batch."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def fast_linears(device: torch.device, rough: bool, layouts: Layouts) -> AbstractContextManager[Any]:
    """Runs linear layers by the fastest kernel: in float32, or with `rough` in bfloat16 where that is native.

    `layouts` keeps copies of the weights between calls, so the weights must not change.
    """
    reduced = rough and has_native_bfloat16(device)
    dtype = torch.bfloat16 if reduced else torch.float32
    if _has_one_dnn(device, dtype):
        return _OneDnnLinears(dtype, layouts)
    return torch.autocast(device.type, torch.bfloat16) if reduced else nullcontext()


def fused_linear(
    weight: Tensor, bias: Tensor, dtype: torch.dtype, gelu: bool, layouts: Layouts
) -> Callable[[Tensor], Tensor]:
    """A frozen layer for inputs in `dtype`, with or without GELU."""
    if _has_one_dnn(weight.device, dtype):
        return partial(_linear, weight=_laid_out(layouts, weight, dtype, False), bias=bias, gelu=gelu)
    plain = partial(functional.linear, weight=weight.to(dtype), bias=bias.to(dtype))
    return (lambda inputs: functional.gelu(plain(inputs))) if gelu else plain


def _processor_has(feature: str) -> bool:
    """By a private function of torch, so the answer is no if a later release drops it."""
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", bool)())


def _has_one_dnn(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cpu" and _processor_has("avx2") and _one_dnn_works(torch.float32) and _one_dnn_works(dtype)


@cache
def _one_dnn_works(dtype: torch.dtype) -> bool:
    """torch's oneDNN operators are private, so they are used only if they give the plain result on a probe."""
    inputs, weight, bias = (torch.linspace(-1, 1, rows * 4).view(rows, 4) for rows in (3, 4, 1))
    try:
        results = [_linear(inputs, _laid_out({}, weight, dtype, False), bias[0], gelu) for gelu in (False, True)]
        plain = functional.linear(inputs, weight, bias[0]).float()
        return torch.allclose(torch.stack(results), torch.stack([plain, functional.gelu(plain)]), atol=0.05)
    except (AttributeError, RuntimeError, TypeError):
        return False


class _OneDnnLinears(TorchFunctionMode):
    """torch sends float32 products to MKL, which on AMD processors has half of oneDNN's speed.

    In bfloat16 only the products are reduced: sums, norms and softmax stay in float32.
    """

    def __init__(self, dtype: torch.dtype, layouts: Layouts) -> None:
        super().__init__()
        self.dtype, self.layouts = dtype, layouts

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        # A weight that is computed on the way would be laid out afresh on every call, and never freed.
        if func is not functional.linear or kwargs or args[1].requires_grad or not isinstance(args[1], Parameter):
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args[0], args[1], args[2] if len(args) > 2 else None
        # A head's few outputs are cheap, and rounding them would cost the most accuracy.
        layout = partial(_laid_out, self.layouts, weight, self.dtype if inputs.ndim > 2 else torch.float32)
        if inputs.requires_grad and torch.is_grad_enabled():
            return _FrozenLinear.apply(inputs, layout, bias)  # type: ignore[no-untyped-call]
        return _linear(inputs, layout(False), bias)


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layout: Callable[[bool], Tensor], bias: Tensor | None) -> Tensor:
        ctx.layout = layout
        return _linear(inputs, layout(False), bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _linear(gradients[0], ctx.layout(True), None), None, None


def _laid_out(layouts: Layouts, weight: Tensor, dtype: torch.dtype, transposed: bool) -> Tensor:
    """oneDNN would otherwise rearrange a weight on every call, which for one short text is a third of the time."""
    if (weight, dtype, transposed) not in layouts:
        plain = (weight.T if transposed else weight).to(dtype).contiguous()
        layouts[weight, dtype, transposed] = torch.ops.mkldnn._reorder_linear_weight(plain, _TYPICAL_ROWS)
    return layouts[weight, dtype, transposed]


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> Tensor:
    """The product is in the weight's precision, and the result in the inputs'."""
    after: tuple[Any, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.to(weight.dtype).contiguous(), weight, bias, *after)
    return outputs.to(inputs.dtype)
