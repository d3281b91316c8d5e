"""What the benchmarks share."""

import ctypes
import gc
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from biasaudit.metrics.faithfulness import faithfulness, variant_masks
from biasaudit.metrics.intervals import Estimate


class Timing(NamedTuple):
    result: Any
    seconds: float
    megabytes: float  # the peak above the memory held before, on the GPU if there is one


def timed(function, *arguments, **options):
    """Reads Linux's high-water mark of the process."""

    def held(name):
        return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    gpu = torch.cuda.is_available()
    gc.collect()
    if gpu:
        torch.cuda.reset_peak_memory_stats()
    else:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    before, started = torch.cuda.memory_allocated() / 2**20 if gpu else held("VmRSS"), time.perf_counter()
    result = function(*arguments, **options)
    if gpu:
        torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    return Timing(result, seconds, (torch.cuda.max_memory_allocated() / 2**20 if gpu else held("VmHWM")) - before)


def comprehensiveness(classifier, texts, scores) -> Estimate:
    """The AOPC of signed word scores, as an audit measures it."""
    toxicity = classifier.head.toxicity
    signs = np.where(toxicity.measure(classifier.logits([text.string for text in texts])) >= 0.5, 1, -1)
    keep = [
        variant_masks(sign * np.array(own), np.zeros(len(own), bool)) for sign, own in zip(signs, scores, strict=True)
    ]
    values = [toxicity.measure(logits) for logits in classifier.variant_logits(texts, keep)]
    decided = [value if sign > 0 else 1 - value for sign, value in zip(signs, values, strict=True)]
    return faithfulness(decided, 1000, np.random.default_rng(0))["comprehensiveness_aopc"]


def rms(first, second):
    return float(np.sqrt(np.mean((np.concatenate(first) - np.concatenate(second)) ** 2)))


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
