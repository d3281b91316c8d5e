"""A Hugging Face model that is only run, never trained. Texts of equal length run together, so none is padded."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats, Ints
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.blocks import blocks_of, equal_batches, fill_batches
from biasaudit.models.transformer.hardware import any_length_attention, has_native_bfloat16
from biasaudit.models.transformer.linears import Linears
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.progress import track

# On a CPU, larger batches leave the cache and run slower.
CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 16_384


class FrozenModel:
    """Takes `model` for its own, and puts it in float32 and evaluation mode."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model = model.float().eval().requires_grad_(False)
        # Kernels from the Hub hide the operations that we watch and have rules for.
        self.model.reset_kernels()
        if self.device.type == "mps":  # It has no float64.
            self.model.cpu()
        self.tokenizer = tokenizer
        self.piece_tokenizer = PieceTokenizer(tokenizer, model)
        self.linears = Linears(self.device)

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    @property
    def batch_tokens(self) -> int:
        return batch_tokens(self.device)

    def product_type(self, precision: Precision) -> torch.dtype:
        """The fastest type for the matrix products that `precision` allows."""
        return torch.bfloat16 if precision < Precision.FLOAT32 and has_native_bfloat16(self.device) else torch.float32

    @contextmanager
    def running(self, *, gradients: bool = False, dtype: torch.dtype | None = torch.float32) -> Iterator[None]:
        """Sets autograd for calls to the model, whatever the caller's is, and runs its products fast in `dtype`.

        With no `dtype`, the products are left to the caller.
        """
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(gradients),
            torch.autocast(self.device.type, enabled=False),
            any_length_attention(),
            self.linears.intercepting(dtype) if dtype else nullcontext(),
        ):
            yield

    def tensor(self, rows: Sequence[Sequence[int]] | Ints) -> Tensor:
        with torch.inference_mode(False):
            return torch.from_numpy(np.array(rows)).to(self.device, non_blocking=True)

    def batches(self, sequences: Sequence[Sequence[int]], share: float = 1) -> Iterator[tuple[list[int], Tensor]]:
        """Row numbers and their ids [rows, tokens]. `share` shrinks the batches of work that needs more memory."""
        for rows, ids in equal_batches(sequences, int(share * self.batch_tokens)):
            yield rows, self.tensor(ids)

    def mixed_batches(
        self, sequences: Sequence[Sequence[int]], share: float = 1
    ) -> Iterator[tuple[list[int], list[Ints]]]:
        """Row numbers and their ids, in blocks [rows, tokens] of several lengths that together fill a batch."""
        blocks = blocks_of(sequences)
        rows = (int(row) for block in blocks for row in block.rows)
        for batch in track(fill_batches([block.ids for block in blocks], int(share * self.batch_tokens)), "batch"):
            yield list(islice(rows, sum(map(len, batch)))), batch


def batch_tokens(device: torch.device) -> int:
    """How many tokens to run at once."""
    return CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS


def weights_hash(model: torch.nn.Module) -> str:
    """Hashes the bytes of every weight."""
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def to_array(tensor: Tensor) -> Floats:
    """Copies a tensor into a float64 array."""
    return tensor.detach().cpu().double().numpy()


@torch.no_grad()
def has_finite_weights(model: torch.nn.Module) -> bool:
    """Whether no weight is infinite or NaN."""
    return bool(torch.stack([weight.sum(dtype=torch.float32) for weight in model.parameters()]).isfinite().all())
