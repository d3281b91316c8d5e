"""biasaudit-eraser."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from biasaudit.cli.errors import plain_errors
from biasaudit.errors import InputError
from biasaudit.files import write_atomically


def main(arguments: Sequence[str] | None = None) -> None:
    """Scores the ERASER files named on the command line."""
    parser = argparse.ArgumentParser(description="Scores rationales and predictions as ERASER's scorer does.")
    parser.add_argument("--data_dir", type=Path, required=True, help="the folder with the documents and SPLIT.jsonl")
    parser.add_argument("--split", required=True, help="train, val or test")
    parser.add_argument("--results", type=Path, required=True, help="a JSON Lines file of predictions")
    parser.add_argument("--score_file", type=Path, help="where to write the scores, which are also printed")
    parser.add_argument("--strict", action="store_true", help="refuse results that have no soft predictions")
    parser.add_argument("--iou_thresholds", type=float, nargs="+", default=[0.5])
    parser.add_argument("--aopc_thresholds", type=float, nargs="+", default=[0.01, 0.05, 0.1, 0.2, 0.5])
    given = parser.parse_args(arguments)

    from biasaudit.eraser.score import score_results

    with plain_errors():
        inputs = {given.results.resolve(), *(path.resolve() for path in given.data_dir.glob("*.jsonl"))}
        if given.score_file and given.score_file.resolve() in inputs:
            raise InputError(f"{given.score_file} is one of the inputs. Choose another --score_file.")
        scores = score_results(given.data_dir, given.split, given.results, given.iou_thresholds, given.aopc_thresholds)
        if given.strict and "token_soft_metrics" not in scores:
            raise InputError(f"--strict needs soft_rationale_predictions, and {given.results} has none.")
        text = json.dumps(scores, indent=4, sort_keys=True)
        if given.score_file:
            write_atomically(given.score_file, text.encode())
        print(text)
