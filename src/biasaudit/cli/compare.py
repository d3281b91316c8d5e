"""biasaudit-compare."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from biasaudit.cli.errors import plain_errors
from biasaudit.data.corpus import SPLITS, UNSPLIT


def main(arguments: Sequence[str] | None = None) -> None:
    """Compares the runs named on the command line, and writes the comparison."""
    parser = argparse.ArgumentParser(description="Compares methods over seeds, or two audited models text by text.")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run folder, a multirun's, or an audit.json"
    )
    parser.add_argument("--output_dir", type=Path, default=Path("runs/comparison"), help="default: %(default)s")
    parser.add_argument("--split", choices=[*SPLITS, UNSPLIT], help="default: validation, for training runs")
    parser.add_argument("--baseline", help="a method's name; default: the first with no mitigation")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier comparison in output_dir")
    given = parser.parse_args(arguments)

    from biasaudit.runs.comparison import compare

    with plain_errors():
        comparison = compare(given.runs, split=given.split, baseline=given.baseline)
        comparison.save(given.output_dir, given.overwrite)
        print(f"{comparison}\nReport: {given.output_dir / 'comparison.html'}")
