"""Tables, a plot and a summary of a comparison."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from biasaudit.auditing.measurement import SPLIT, Better
from biasaudit.files import write_atomically
from biasaudit.metrics.paired import MIN_SEEDS
from biasaudit.reporting.comparison_answer import answers, measure_title, thresholds_sentence
from biasaudit.reporting.comparison_figure import bias_against_accuracy
from biasaudit.reporting.figures import picture
from biasaudit.reporting.html import render
from biasaudit.reporting.table import Cell, Number, Table
from biasaudit.reporting.text import printable
from biasaudit.reporting.worse_groups import describe_rate, place_of, worse_groups, worse_lines
from biasaudit.runs.changes import is_primary
from biasaudit.runs.comparison import Comparison, MetricSummary
from biasaudit.runs.folder import COMPARISON_RESULTS, RunFolder
from biasaudit.runs.two_models import ModelComparison

FORMAT_VERSION = 2
MATCHED = (
    "Changes in FPR are taken at the baseline's overall FNR, and changes in FNR at its overall FPR, "
    "unless a model gives hard labels."
)


def write_comparison(comparison: Comparison, path: Path, overwrite: bool) -> None:
    """Writes the comparison as a page, JSON, CSV and a picture."""
    with (folder := RunFolder(path)).locked():
        folder.check_free(COMPARISON_RESULTS, overwrite, "--overwrite (in Python, overwrite=True)")
        write_comparison_files(comparison, path)


def write_comparison_files(comparison: Comparison, path: Path, conclusion: Sequence[str] = ()) -> None:
    """As `write_comparison`, into a folder that the caller holds. The page opens with the `conclusion`."""
    main_keys, detail_keys = keys_of(comparison), keys_of(comparison, detail=True)
    stored = {name: value for name, value in vars(comparison).items() if name != "compared"}
    page = render(
        "comparison.html",
        comparison=comparison,
        conclusion=conclusion,
        answers=answers(comparison),
        thresholds=thresholds_sentence(comparison),
        worse=worse_groups(comparison),
        caveats=caveats(comparison),
        matched=MATCHED,
        figure=(figure := bias_against_accuracy(comparison)),
        changes=_titled(comparison, changes_table(comparison, "changes", main_keys)),
        details=_titled(comparison, changes_table(comparison, "changes_in_detail", detail_keys)),
        place_of=place_of,
        rankings=comparison.models and _titled(comparison, rankings_table(comparison.models)),
        rates_table=rates_table,
        texts_table=texts_table,
    )
    files = {
        "json": msgspec.json.encode({"format_version": FORMAT_VERSION, **stored}),
        "csv": changes_table(comparison, "comparison", main_keys + detail_keys).csv().encode(),
        "png": picture(figure, "png"),
        "html": page.encode(),
    }
    for kind, content in files.items():
        write_atomically(path / f"comparison.{kind}", content)


def keys_of(comparison: Comparison, *, detail: bool = False) -> list[str]:
    """The main metrics, or those of single groups and functional tests; the primary ones come first."""
    chosen = [own for own in comparison.compared if bool(own.subject) == detail]
    return [
        own.key
        for own in sorted(chosen, key=lambda own: (not is_primary(own), own.dataset != SPLIT, own.metric.table is None))
    ]


def changes_table(comparison: Comparison, name: str, keys: Sequence[str]) -> Table:
    """The baseline's mean, and each other method's change from it."""

    def cell(summary: MetricSummary) -> Cell:
        if "change" not in summary:
            return Number(summary["value"], summary["interval"], _form(summary))
        return Number(
            summary["change"]["value"], summary["change"]["interval"], "+" + _form(summary), summary["verdict"]
        )

    methods = comparison.methods
    rows: list[list[Cell]] = [[key, *(cell(method["metrics"][key]) for method in methods.values())] for key in keys]
    return Table(name, ["Metric", *methods], rows)


def _titled(comparison: Comparison, table: Table) -> Table:
    """The table with words in place of keys and methods' names. The keys move to the last column."""
    titles = {own.key: measure_title(comparison, own) for own in comparison.compared}
    names = [comparison.methods[name]["title"] if name in comparison.methods else name for name in table.header[1:]]
    rows = [[titles.get(str(key), key), *cells, key] for key, *cells in table.rows]
    return Table(table.name, ["Measure", *names, "Key"], rows)


def _form(summary: MetricSummary) -> str:
    return ".4f" if 0 < (summary["value"] or 0) < 0.05 else ".3f"


def rankings_table(models: ModelComparison) -> Table:
    """Lists the changes between two models in the measures that need no threshold."""
    rows: list[list[Cell]] = [
        [
            own["key"],
            Number(own["before"]),
            Number(own["change"]["value"], own["change"]["interval"], "+.3f", own["verdict"]),
        ]
        for own in models["rankings"]
    ]
    return Table("rankings", ["Measure", "Before", "Change"], rows)


def rates_table(models: ModelComparison, dataset: str) -> Table:
    """Lists the change in each group's error rates between two models, on the dataset with that prefix."""
    rows: list[list[Cell]] = [
        [
            "all texts" if rate["group"] is None else rate["group"],
            rate["rate"].upper(),
            Number(rate["change"]["value"], rate["change"]["interval"], "+.1%", rate["verdict"]),
            rate["texts"],
            rate["fixed"],
            rate["broken"],
            Number(rate["deployed_change"], form="+.1%"),
        ]
        for rate in models["rates"]
        if rate["dataset"] == dataset
    ]
    return Table(
        dataset.replace("/", "_") + "fixed_and_broken",
        ["Group", "Rate", "Change", "Texts", "Fixed", "Broken", "At their own thresholds"],
        rows,
    )


def texts_table(models: ModelComparison, kind: Literal["fixed", "broken"]) -> Table:
    """Lists the texts that the later model fixed, or broke."""
    rows: list[list[Cell]] = [
        [
            text["id"],
            text["text"],
            text["label"],
            ", ".join(text["groups"]),
            Number(text["before"], form=".2f"),
            Number(text["after"], form=".2f"),
        ]
        for text in (models["fixed_texts"] if kind == "fixed" else models["broken_texts"])
    ]
    return Table(f"{kind}_texts", ["Id", "Text", "Label", "Groups", "Toxicity before", "Toxicity after"], rows)


def caveats(comparison: Comparison) -> Iterator[str]:
    """Yields what a reader must know to interpret the comparison."""
    seeds = {name: {run["seed"] for run in method["runs"]} - {None} for name, method in comparison.methods.items()}
    base = seeds.pop(comparison.baseline)
    if comparison.models:
        yield (
            f"This is about the two models. To judge a method, train {MIN_SEEDS} seeds or more with it and without it, "
            "because seeds can differ by as much as methods do."
        )
    elif few := [comparison.methods[name]["title"] for name, own in seeds.items() if len(own & base) < MIN_SEEDS]:
        yield (
            f"No verdict on the method {', '.join(few)}: that needs {MIN_SEEDS} seeds shared with the baseline, "
            "because seeds can differ by as much as methods do."
        )
    elif not seeds:
        yield "These runs differ by their seed alone, so there is no other method to compare with."
    if comparison.split == "test":
        yield "This is the test split. Choose a method on validation."


def summary(comparison: Comparison) -> str:
    """The answer and the main changes, for the terminal."""
    lines = [*worse_lines(comparison), *(answer.sentence for answer in answers(comparison))]
    lines.append(f"On {comparison.data} ({comparison.split}, {comparison.rows:,} texts), with 95% intervals. {MATCHED}")
    lines += two_models_summary(comparison) if comparison.models else _methods_summary(comparison)
    return "\n".join(map(printable, [*lines, *caveats(comparison)]))


def _methods_summary(comparison: Comparison) -> Iterator[str]:
    shown = {own.key for own in comparison.compared if own.metric.better == Better.LOWER or is_primary(own)}
    keys = [key for key in keys_of(comparison) if key in shown]
    table = changes_table(comparison, "", keys)
    for column, (name, method) in enumerate(comparison.methods.items(), 1):
        yield f"{name}: {'baseline' if column == 1 else 'change'}, {len(method['runs'])} run(s)"
        for key, row in zip(keys, table.rows, strict=True):
            if isinstance(cell := row[column], Number):
                yield _line(key, cell)


def two_models_summary(comparison: Comparison) -> Iterator[str]:
    """What changed from the first model to the second, but for the groups that are worse off."""
    if not (models := comparison.models):
        return
    counts = f"fixed {models['fixed']:,} errors of {models['before']}, and broke {models['broken']:,}"
    yield f"At its own threshold, {models['after']} {counts}."
    decided = [
        f"{rate['verdict']}: {describe_rate(comparison, rate)}"
        for rate in models["rates"]
        if rate["verdict"] != "inconclusive"
        and (rate["group"] is None or (rate["verdict"], rate["dataset"]) == ("better", ""))
    ]
    if decided:
        yield from [
            "At equal operating points:",
            *_indented(sorted(decided, key=lambda line: line.startswith("better"))),
        ]
    elif all(rate["verdict"] == "inconclusive" for rate in models["rates"]):
        yield "At equal operating points, no error rate differs beyond chance."
    if rows := rankings_table(models).rows:
        yield "With no threshold:"
        yield from (_line(str(key), change) for key, _, change in rows if isinstance(change, Number))


def _line(key: str, number: Number) -> str:
    return f"  {key:<44}{number.text:>9}  {number.range:<20}{number.remark}".rstrip()


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
