"""Tables, a plot and a summary of a comparison."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from matplotlib.figure import Figure

from biasaudit.auditing.analyses.classification import AUC, FPR, MACRO_F1
from biasaudit.auditing.analyses.groups import POWER_MEANS
from biasaudit.auditing.measurement import SPLIT, Better
from biasaudit.files import write_atomically
from biasaudit.metrics.paired import MIN_SEEDS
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
PANELS = 4
MATCHED = (
    "Changes in FPR are taken at the baseline's overall FNR, and changes in FNR at its overall FPR, "
    "unless a model gives hard labels."
)
# Okabe and Ito's colours, each with a shape of its own.
_COLOURS = ("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7")
_MARKERS = "osD^vPX*h"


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
        worse=worse_groups(comparison),
        caveats=caveats(comparison),
        matched=MATCHED,
        figure=(figure := bias_against_accuracy(comparison)),
        changes=changes_table(comparison, "changes", main_keys),
        details=changes_table(comparison, "changes_in_detail", detail_keys),
        place_of=place_of,
        rankings_table=rankings_table,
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
            rate["texts"],
            rate["fixed"],
            rate["broken"],
            Number(rate["change"]["value"], rate["change"]["interval"], "+.1%", rate["verdict"]),
            Number(rate["deployed_change"], form="+.1%"),
        ]
        for rate in models["rates"]
        if rate["dataset"] == dataset
    ]
    return Table(
        dataset.replace("/", "_") + "fixed_and_broken",
        ["Group", "Rate", "Texts", "Fixed", "Broken", "Change", "At their own thresholds"],
        rows,
    )


def texts_table(models: ModelComparison, kind: Literal["fixed", "broken"]) -> Table:
    """Lists the texts that the later model fixed, or broke."""
    rows: list[list[Cell]] = [
        [text["id"], text["text"], text["label"], Number(text["before"], form=".2f"), Number(text["after"], form=".2f")]
        for text in (models["fixed_texts"] if kind == "fixed" else models["broken_texts"])
    ]
    return Table(f"{kind}_texts", ["Id", "Text", "Label", "Toxicity before", "Toxicity after"], rows)


def _plotted_keys(comparison: Comparison) -> tuple[str, list[str]]:
    """The key of the x axis, and of each panel's y axis. Where there are AUCs, no threshold plays a part."""
    keys = [own.key for own in comparison.compared if own.metric is POWER_MEANS["bpsn_auc"]]
    if keys and any(own.key == AUC.key() for own in comparison.compared):
        return AUC.key(), keys[:PANELS]
    return MACRO_F1.key(), [own.key for own in comparison.compared if own.metric is FPR][:1]


def bias_against_accuracy(comparison: Comparison) -> Figure:
    """Plots each run's fairness against its accuracy."""
    accuracy, keys = _plotted_keys(comparison)
    measurements = {own.key: own for own in comparison.compared}
    methods = comparison.methods
    figure = Figure(figsize=(max(7, 3.2 * len(keys)), 3.6 + 0.13 * len(methods)), layout="constrained")
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(1, len(keys), place)
        for index, (name, method) in enumerate(methods.items()):
            x, y = (method["metrics"][k] for k in (accuracy, key))
            style: dict[str, Any] = {
                "color": _COLOURS[index % len(_COLOURS)],
                "marker": _MARKERS[index % len(_MARKERS)],
                "ls": "",
            }
            axes.plot(*(np.array(part["by_run"], dtype=float) for part in (x, y)), markersize=3.5, alpha=0.45, **style)
            label = printable(name)[:70].replace("$", r"\$") if place == 1 else None
            axes.plot(*np.array([[x["value"]], [y["value"]]], dtype=float), markersize=9, label=label, **style)
        metric, where = measurements[key].metric, place_of(comparison, measurements[key].dataset.prefix)
        better = "higher" if metric.better == Better.HIGHER else "lower"
        axes.set_title(f"In {where}", fontsize=10)
        axes.set(
            xlabel=f"{measurements[accuracy].metric.title} in the data",
            ylabel=f"{metric.title}\n({better} is better)" if place == 1 else None,
        )
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def caveats(comparison: Comparison) -> Iterator[str]:
    """Yields what a reader must know to interpret the comparison."""
    seeds = {name: {run["seed"] for run in method["runs"]} - {None} for name, method in comparison.methods.items()}
    base = seeds.pop(comparison.baseline)
    if few := [name for name, own in seeds.items() if len(own & base) < MIN_SEEDS]:
        yield (
            f"No verdict on the method {', '.join(few)}: that needs {MIN_SEEDS} seeds shared with the baseline, "
            "because seeds can differ by as much as methods do."
        )
    if not seeds:
        yield "These runs differ by their seed alone, so there is no other method to compare with."
    if comparison.split == "test":
        yield "This is the test split. Choose a method on validation."


def summary(comparison: Comparison) -> str:
    """The main changes, for the terminal."""
    shown = {own.key for own in comparison.compared if own.metric.better == Better.LOWER or is_primary(own)}
    keys = [key for key in keys_of(comparison) if key in shown]
    table = changes_table(comparison, "", keys)
    lines = list(worse_lines(comparison))
    lines += [f"{comparison.data} ({comparison.split}, {comparison.rows:,} texts), with 95% intervals", MATCHED]
    for column, (name, method) in enumerate(comparison.methods.items(), 1):
        lines.append(f"{name}: {'baseline' if column == 1 else 'change'}, {len(method['runs'])} run(s)")
        for key, row in zip(keys, table.rows, strict=True):
            if isinstance(cell := row[column], Number):
                lines.append(_line(key, cell))
    return "\n".join(map(printable, [*lines, *two_models_summary(comparison), *caveats(comparison)]))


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
