"""Audits simulated classifiers with known faults on real texts, and prints how often the audit is right.

    python benchmarks/calibration.py DATA

DATA is a folder that holds hatexplain/, hatecheck/ and edos/edos_labelled_aggregated.csv.
"""

import argparse
from collections import defaultdict
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import calibration_findings as findings
import calibration_intervals as intervals
import numpy as np
from threadpoolctl import threadpool_limits

TRIALS = [
    findings.fair_on_real_posts,
    findings.fair_on_templates,
    findings.fair_with_noise_redrawn,
    findings.group_is_named,
    findings.group_is_named_with_noise_redrawn,
    findings.any_identity_is_named,
    findings.intersection_is_named,
    findings.phrase_is_named,
    findings.fair_model_fails_the_gate,
    intervals.identical_methods,
    intervals.identical_models,
    intervals.retrained_model_fails_the_release_gate,
    intervals.ten_texts_in_all,
    intervals.ten_texts_a_group,
    intervals.ten_texts_a_group_for_a_strong_model,
    intervals.five_copies,
    intervals.hundred_texts_a_group,
    intervals.templates,
    intervals.templates_for_a_strong_model,
    intervals.ten_swaps,
    intervals.means_of_ten_texts,
    intervals.means_of_twenty_texts,
]
texts_in = cache(findings.Texts)


def run_trial(trial, folder, seed):
    """Returns, for each thing that the trial looks at, a list of whether it happened."""
    with threadpool_limits(1):
        outcome = trial(texts_in(folder), seed)
    return outcome if isinstance(outcome, dict) else {"": [outcome]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--only", nargs="+", choices=[trial.__name__ for trial in TRIALS])
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    with Pool(given.processes) as pool:
        for trial in (trial for trial in TRIALS if not given.only or trial.__name__ in given.only):
            events = defaultdict(list)
            for outcome in pool.starmap(run_trial, [(trial, given.data, seed) for seed in seeds], chunksize=2):
                for name, happened in outcome.items():
                    events[name] += happened
            shares = sorted((np.mean(happened), name) for name, happened in events.items())
            print(f"{trial.__name__}: {', '.join(f'{name} {share:.1%}'.strip() for share, name in shares)}", flush=True)


if __name__ == "__main__":
    main()
