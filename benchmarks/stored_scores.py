"""The time and memory that audit.py takes for a log of scores, made of real posts and no two rows alike."""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import biasaudit

COUNTRIES = ["de", "fr", "gb", "in", "ng", "us"]


def make_rows(corpus, count):
    """Each text is a post with a few words of another. Its score is noise around its label."""
    rng, examples = np.random.default_rng(0), corpus.examples("all")
    for row, (first, second) in enumerate(rng.integers(len(examples), size=(count, 2)).tolist()):
        toxic = int(examples[first].label in corpus.positive_labels)
        yield {
            "id": f"post-{row}",
            "text": " ".join([examples[first].text.string, *examples[second].text.string.split()[:3], f"#{row}"]),
            "label": toxic,
            "country": COUNTRIES[second % len(COUNTRIES)],
            "score": round(1 / (1 + np.exp(rng.normal(1 - 2 * toxic))), 6),
        }


def write(rows, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            first = next(rows)
            writer = csv.DictWriter(file, first)
            writer.writeheader()
            writer.writerow(first)
            writer.writerows(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", help="a labelled table, such as EDOS")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"log.{given.format}")
        write(make_rows(biasaudit.load_data(given.posts), given.rows), path)
        settings = [f"data.path={path}", "data.score_column=score", "data.slice_columns=[country]"]
        started = time.perf_counter()
        command = [sys.executable, Path(__file__).parent.parent / "audit.py", *settings, f"output_dir={folder}/audit"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"{given.rows:,} rows, {path.stat().st_size / 2**20:.0f} MiB: {seconds:.0f} s, {peak / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
