"""What the benchmarks share."""

import argparse
import time

import numpy as np

import biasaudit
from biasaudit.metrics.intervals import average

AOPC_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)


def load_audit(description):
    """The audit.json named on the command line, and its classifier on the CPU."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("audit", help="an audit.json from audit.py; its model and misclassified texts are used")
    result = biasaudit.AuditResult.load(parser.parse_args().audit)
    source = result.provenance
    return result, biasaudit.load(source["model"], positive_labels=source["model_positive_labels"], device="cpu")


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def comprehensiveness(classifier, texts, scores):
    """The mean fall in the decided side's probability as the top words are deleted (DeYoung et al. 2020)."""
    toxicity = classifier.head.toxicity
    before = toxicity.measure(classifier.logits([text.string for text in texts]))
    signs = np.where(before >= 0.5, 1, -1)
    ranks = [
        np.argsort(np.argsort(-sign * np.array(own), kind="stable")) for sign, own in zip(signs, scores, strict=True)
    ]
    keep = [np.array([rank >= np.ceil(share * len(rank)) for share in AOPC_SHARES]) for rank in ranks]
    after = [toxicity.measure(logits).mean() for logits in classifier.variant_logits(texts, keep)]
    return "{:.2f} ({:.2f} to {:.2f})".format(
        *average((signs * (before - after)).tolist(), 1000, np.random.default_rng(0))
    )


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
