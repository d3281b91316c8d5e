"""What the processor does fast."""

from contextlib import AbstractContextManager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from biasaudit.errors import InputError, first_line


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
    # A private function of torch, so the answer is no if a later release drops it.
    return has_avx512(device) and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def has_avx512(device: torch.device) -> bool:
    """Whether torch uses AVX-512 on the device. ATEN_CPU_CAPABILITY=avx2 makes the answer no."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_avx2(device: torch.device) -> bool:
    """Whether torch uses AVX2 or better on the device."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}


def any_length_attention() -> AbstractContextManager[None]:
    """Leaves out cuDNN's attention, which builds a new kernel for every shape of batch."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
