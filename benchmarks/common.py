"""What the benchmarks share."""

import ctypes
import gc
import re
import shelve
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import biasaudit
from biasaudit.data.text import Text
from biasaudit.metrics.bootstrap import average
from biasaudit.metrics.faithfulness import PERCENTS, variant_masks

CACHE = Path("runs/benchmarks/cache")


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


def comprehensiveness(classifier, texts, scores):
    """Each text's AOPC for signed word scores, as an audit measures it."""
    toxicity = classifier.head.toxicity
    signs = np.where(toxicity.measure(classifier.logits([text.string for text in texts])) >= 0.5, 1, -1)
    # The whole text, and then the text without each top share of its words.
    rows = [0, *range(3, 3 + len(PERCENTS))]
    keep = [
        variant_masks(sign * np.array(own), np.zeros(len(own), bool))[rows]
        for sign, own in zip(signs, scores, strict=True)
    ]
    values = np.array([toxicity.measure(logits) for logits in classifier.variant_logits(texts, keep)])
    return signs * (values[:, 0] - values[:, 1:].mean(1))


def with_interval(values, form=".3f"):
    """A mean with its 95% bootstrap interval."""
    mean, low, high = average(values, 2000, np.random.default_rng(0))
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"


def posts(hatexplain):
    """HateXplain's test posts, on which nothing was tuned."""
    examples = biasaudit.load_data("hatexplain", path=hatexplain).examples("test")
    return [Text.join(example.text.string.split()) for example in examples if example.text.spans]


def kept(kind, classifier, text, compute):
    """Returns `compute()`, which is slow and not timed, from the benchmarks' cache if it has run before."""
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    key = classifier.fingerprint() + text.string
    with shelve.open(f"{CACHE}_{kind}") as cache:
        if key not in cache:
            cache[key] = compute()
        return cache[key]


def rms(first, second):
    return float(np.sqrt(np.mean((np.concatenate(first) - np.concatenate(second)) ** 2)))


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
