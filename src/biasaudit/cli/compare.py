"""biasaudit-compare."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from biasaudit.cli.errors import plain_errors
from biasaudit.data.corpus import SPLITS, UNSPLIT
from biasaudit.files import write_atomically
from biasaudit.runs.folder import COMPARISON_RESULTS, RunFolder


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Compares methods over seeds, or two audited models text by text.")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run folder, a multirun's, or an audit.json"
    )
    parser.add_argument("--output_dir", type=Path, default=Path("runs/comparison"), help="default: %(default)s")
    parser.add_argument("--split", choices=[*SPLITS, UNSPLIT], help="default: validation, for training runs")
    parser.add_argument("--baseline", help="a method's name; default: the first with no mitigation")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier comparison in output_dir")
    given = parser.parse_args(arguments)

    from biasaudit.reporting import comparison as drawing
    from biasaudit.reporting.figures import picture
    from biasaudit.reporting.html import render
    from biasaudit.runs.comparison import compare
    from biasaudit.runs.methods import read_runs

    with plain_errors(), (folder := RunFolder(given.output_dir)).locked():
        folder.check_free(COMPARISON_RESULTS, given.overwrite, "--overwrite")
        comparison = compare(read_runs(given.runs, given.split), given.baseline)
        keys = [*drawing.keys_of(comparison), *drawing.keys_of(comparison, detail=True)]
        files = {
            "json": json.dumps(comparison, allow_nan=False, ensure_ascii=False).encode(),
            "csv": drawing.changes_table(comparison, "comparison", keys).csv().encode(),
            "png": picture(drawing.bias_against_accuracy(comparison), "png"),
            "html": render("comparison.html", comparison=comparison, drawing=drawing).encode(),
        }
        for kind, content in files.items():
            write_atomically(given.output_dir / f"comparison.{kind}", content)
        print(f"{drawing.summary(comparison)}\nReport: {given.output_dir / 'comparison.html'}")
