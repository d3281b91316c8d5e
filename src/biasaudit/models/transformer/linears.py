"""Running a frozen model's linear layers by the fastest kernel. Sums, norms and softmax stay in float32."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from biasaudit.models.transformer.hardware import has_avx2, has_avx512, has_native_bfloat16
from biasaudit.models.transformer.kernels import ROTATED_TOGETHER, Int8Kernel, Kernel, OneDnnKernel, PlainKernel, works

# In a narrower layer, rounding the inputs takes as long as the bytes save.
MIN_INT8_WIDTH = 256
# Other operations widen mixed arguments by themselves.
_NEED_ONE_TYPE = {functional.linear, functional.layer_norm, torch.addmm, torch.bmm, torch.matmul}


def has_int8(device: torch.device) -> bool:
    """Whether the device has a fast product of bytes."""
    return has_avx2(device) and works(Int8Kernel, torch.int8)


class Linears:
    """One model's linear layers. It keeps prepared copies of the weights, so they must not change."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._kernels: dict[tuple[Tensor, torch.dtype, bool], Kernel] = {}

    def apply(
        self, inputs: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, gelu: bool = False
    ) -> Tensor:
        """A layer with its product in `dtype`, and then perhaps GELU. Gradients reach the inputs."""
        if not (inputs.requires_grad and torch.is_grad_enabled()):
            return self.kernel(weight, dtype)(inputs, bias, gelu)
        outputs: Tensor = _FrozenLinear.apply(inputs, self, weight, bias, dtype)  # type: ignore[no-untyped-call]
        return functional.gelu(outputs) if gelu else outputs

    def intercepting(self, dtype: torch.dtype) -> AbstractContextManager[Any]:
        """Within it, a stock model's products are in `dtype`."""
        if self._kernel_class(dtype) is not PlainKernel:
            return _Intercepted(self, dtype)
        return nullcontext() if dtype == torch.float32 else torch.autocast(self.device.type, dtype)

    def kernel(self, weight: Tensor, dtype: torch.dtype, transposed: bool = False) -> Kernel:
        if dtype == torch.int8 and any(size < MIN_INT8_WIDTH or size % ROTATED_TOGETHER for size in weight.shape):
            dtype = torch.float32
        if (weight, dtype, transposed) not in self._kernels:
            make = self._kernel_class(dtype)
            self._kernels[weight, dtype, transposed] = make(weight.T if transposed else weight, dtype)
        return self._kernels[weight, dtype, transposed]

    def _kernel_class(self, dtype: torch.dtype) -> Callable[[Tensor, torch.dtype], Kernel]:
        if dtype == torch.int8:
            return Int8Kernel
        return OneDnnKernel if self._prefers_one_dnn(dtype) else PlainKernel

    def _prefers_one_dnn(self, dtype: torch.dtype) -> bool:
        # With AVX2 alone, oneDNN's products are a tenth slower than MKL's, and its GELU ten times slower than torch's.
        return has_avx512(self.device) and works(OneDnnKernel, torch.float32) and works(OneDnnKernel, dtype)


class _Intercepted(TorchFunctionMode):
    def __init__(self, linears: Linears, dtype: torch.dtype) -> None:
        super().__init__()
        self.linears, self.dtype = linears, dtype

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        # A weight that is computed on the way would be prepared afresh on every call, and never freed.
        if func is not functional.linear or kwargs or args[1].requires_grad or not isinstance(args[1], Parameter):
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args[0], args[1], args[2] if len(args) > 2 else None
        # A head's few outputs are cheap, and rounding them would cost the most accuracy.
        return self.linears.apply(inputs, weight, bias, self.dtype if inputs.ndim > 2 else torch.float32)


def widened_weights(model: PreTrainedModel) -> AbstractContextManager[Any]:
    """Within it, a processor that only emulates a model's 16 bits computes in float32, widening a layer at a time."""
    is_native = model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_native_bfloat16(model.device))
    return nullcontext() if is_native or model.device.type != "cpu" else _Widened()


class _Widened(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in _NEED_ONE_TYPE:
            return func(*map(_widened, args), **{name: _widened(value) for name, value in (kwargs or {}).items()})
        result = func(*args, **(kwargs or {}))
        return _widened(result) if func is functional.embedding else result


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, linears: Linears, weight: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        ctx.transposed = linears.kernel(weight, dtype, transposed=True)
        return linears.kernel(weight, dtype)(inputs, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None, None]:
        return ctx.transposed(gradients[0]), None, None, None, None
