"""Ways to compute a frozen linear layer. Each prepares the weight once, and returns results like its inputs."""

from collections.abc import Callable
from functools import cache
from typing import Protocol

import torch
from scipy.linalg import hadamard
from torch import Tensor
from torch.nn import functional

_TYPICAL_ROWS = 1024
# Channels that are mixed before rounding. More did not lower the error.
ROTATED_TOGETHER = 16
# AVX2 adds pairs of byte products in 16 bits, which overflow unless the weights keep to 7.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 127
_INPUT_ZERO = 128


class Kernel(Protocol):
    def __call__(self, inputs: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor: ...


class PlainKernel:
    """torch's own product."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        self.weight = weight.to(dtype)

    def __call__(self, inputs: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
        dtype = self.weight.dtype
        outputs = functional.linear(inputs.to(dtype), self.weight, None if bias is None else bias.to(dtype))
        return (_gelu_in_place(outputs) if gelu else outputs).to(inputs.dtype)


class OneDnnKernel:
    """torch sends float32 products to MKL, which on AMD processors with AVX-512 has half of oneDNN's speed."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        # oneDNN would otherwise rearrange the weight on every call, which for one short text is a third of the time.
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype).contiguous(), _TYPICAL_ROWS)

    def __call__(self, inputs: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
        after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        reduced = inputs.to(self.weight.dtype).contiguous()
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(reduced, self.weight, bias, *after)
        return outputs.to(inputs.dtype)


class Int8Kernel:
    """Products of bytes, with a scale for each token and each output, so that no text's result depends on its batch.

    A few channels of a transformer are far larger than the rest, and would use up the bytes' range. Rotating inputs
    and weights alike spreads them out, and leaves the product as it is (Ashkboos et al. 2024).
    """

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        self.rotation = torch.from_numpy(hadamard(ROTATED_TOGETHER)).float() / ROTATED_TOGETHER**0.5
        scaled, scales = self._rotate_and_scale(weight, _LARGEST_WEIGHT)
        self.weight = torch.ops.onednn.qlinear_prepack(scaled.round_().to(dtype), [_TYPICAL_ROWS, weight.shape[1]])
        self.scales, self.zeros = scales[:, 0], torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, inputs: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
        scaled, scales = self._rotate_and_scale(inputs, _LARGEST_INPUT)
        # The cast rounds down.
        as_bytes = scaled.add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        as_floats: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            as_bytes, 1.0, _INPUT_ZERO, self.weight, self.scales, self.zeros, None, *as_floats
        )
        outputs = outputs.mul_(scales) if bias is None else torch.addcmul(bias, outputs, scales, out=outputs)
        return (_gelu_in_place(outputs) if gelu else outputs).view(*inputs.shape[:-1], -1)

    def _rotate_and_scale(self, values: Tensor, largest: int) -> tuple[Tensor, Tensor]:
        """Rows whose magnitudes reach `largest`, and what to multiply each by to undo that: [rows, 1]."""
        rows = (values.reshape(-1, ROTATED_TOGETHER) @ self.rotation).view(-1, values.shape[-1])
        scales = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_min(1e-30) / largest
        return rows.div_(scales), scales


def _gelu_in_place(values: Tensor) -> Tensor:
    """A second tensor of this size would be fresh memory each time, which costs more than the function."""
    result: Tensor = torch.ops.aten.gelu_(values)
    return result


@cache
def works(kernel: Callable[[Tensor, torch.dtype], Kernel], dtype: torch.dtype) -> bool:
    """torch's oneDNN operators are private, so they are used only if they give the plain result on a probe."""
    inputs, weight = torch.linspace(-1, 1, 3 * 32).view(3, 32), torch.linspace(-0.1, 0.1, 32 * 32).view(32, 32)
    plain = PlainKernel(weight, torch.float32)
    try:
        fast = kernel(weight, dtype)
        return all(
            torch.allclose(fast(inputs, weight[0], gelu), plain(inputs, weight[0], gelu), atol=0.05)
            for gelu in (False, True)
        )
    except (AttributeError, RuntimeError, TypeError):
        return False
