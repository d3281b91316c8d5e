"""The time and peak memory of a default audit of many rows, made by numbering a table's texts again and again."""

import argparse
import resource
from itertools import cycle

import biasaudit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("table")
    parser.add_argument("rows", type=int)
    parser.add_argument("--repeat", type=int, help="repeat this many texts unchanged, so that a large model can finish")
    given = parser.parse_args()
    examples = biasaudit.load_data(given.table).examples("all")[: given.repeat]
    rows = (
        {"text": f"{'' if given.repeat else row} {example.text.string}", "label": example.label}
        for row, example in zip(range(given.rows), cycle(examples))
    )
    result = biasaudit.audit(biasaudit.load(given.model), rows, patterns=not given.repeat)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{peak:.2f} GiB", {step: round(seconds) for step, seconds in result.timings.items()})


if __name__ == "__main__":
    main()
