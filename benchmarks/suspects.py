"""Whether suspects.csv finds planted labels: harmless EDOS rows that share a word are relabelled as sexist.

A model is trained on them. The planted rows among the first suspects are then corrected, and it is trained again.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

import biasaudit

PLANTED = 100
REVIEWED = 150
SETTINGS = {"model": "sentence-transformers/all-MiniLM-L6-v2", "optimizer": {"lr": 1e-4}, "audit_every_n_epochs": 0}
SETTINGS |= {"explainers": [], "probes": False, "patterns": False, "evasion_samples": 0, "wandb": {"mode": "disabled"}}


def train(corpus, planted, folder, epochs):
    rows = [replace(own, label="sexist") if own.id in planted else own for own in corpus.splits["train"]]
    data = replace(corpus, splits=corpus.splits | {"train": rows})
    result = biasaudit.train(data, folder, trainer={"max_epochs": epochs}, overwrite=True, **SETTINGS)
    print(*(finding["headline"] for finding in result.findings), sep="\n")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edos", help="edos_labelled_aggregated.csv")
    parser.add_argument("word")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/suspects"))
    given = parser.parse_args()
    corpus = biasaudit.load_data(given.edos, label_column="label_sexist", positive_labels=["sexist"])
    harmless = [own for own in corpus.splits["train"] if own.label != "sexist"]
    holding = [own.id for own in harmless if given.word in map(str.lower, own.text.words)]
    planted = set(np.random.default_rng(0).choice(holding, PLANTED, replace=False).tolist())
    print(f"Relabelled {PLANTED} of the {len(holding)} harmless training rows with {given.word!r}.")

    def places(result):
        return [place for place, own in enumerate(result.findings, 1) if given.word in own["words"]]

    if not (found := places(train(corpus, planted, given.output / "planted", given.epochs))):
        raise SystemExit("No finding names the word.")
    with (given.output / "planted/suspects.csv").open(encoding="utf-8-sig") as file:
        listed = [row["id"] for row in csv.DictReader(file) if int(row["finding"]) == found[0]]
    corrected = planted.intersection(listed[:REVIEWED])
    print(f"Finding {found[0]} lists {len(listed)} rows. Its first {REVIEWED} hold {len(corrected)} planted ones.")
    print(f"Its first {PLANTED} hold {len(planted.intersection(listed[:PLANTED]))}.")
    remains = places(train(corpus, planted - corrected, given.output / "corrected", given.epochs))
    print("The finding remains." if remains else "The finding is gone.")


if __name__ == "__main__":
    main()
