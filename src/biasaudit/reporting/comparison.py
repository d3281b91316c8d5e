"""Tables, a plot and a summary of a comparison."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from biasaudit.metrics.paired import MIN_SEEDS
from biasaudit.reporting.table import Cell, Measure, Table
from biasaudit.reporting.text import printable

Record = dict[str, Any]
_DETAIL = re.compile(r"(.*/)?(bias/(fpr|fnr|bpsn_auc|bnsp_auc|subgroup_auc)|functions/accuracy)/.*")
# Okabe and Ito's colours, each with a shape of its own.
_COLOURS = ("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7")
_MARKERS = "osD^vPX*h"


def keys_of(comparison: Record, *, detail: bool = False) -> list[str]:
    """The main metrics, or those of single groups and functional tests."""
    keys = comparison["methods"][comparison["baseline"]]["metrics"]
    main = [key for key in keys if bool(_DETAIL.fullmatch(key)) == detail]
    return sorted(main, key=lambda key: (key.startswith(("probes/", "suites/")), key.startswith("vertical/")))


def changes_table(comparison: Record, name: str, keys: Sequence[str]) -> Table:
    """The baseline's mean, and each other method's change from it."""

    def cell(summary: Record) -> Cell:
        if "change" not in summary:
            return Measure(summary["value"], summary["interval"], _form(summary))
        return Measure(
            summary["change"]["value"], summary["change"]["interval"], "+" + _form(summary), summary["verdict"]
        )

    methods = comparison["methods"]
    rows: list[list[Cell]] = [[key, *(cell(method["metrics"][key]) for method in methods.values())] for key in keys]
    return Table(name, ["Metric", *methods], rows)


def _form(summary: Record) -> str:
    return ".4f" if 0 < (summary["value"] or 0) < 0.05 else ".3f"


def rates_table(models: Record) -> Table:
    rows: list[list[Cell]] = [
        [
            "all texts" if rate["group"] is None else rate["group"],
            rate["rate"].upper(),
            *(rate[count] for count in ("texts", "fixed", "broken")),
            Measure(rate["change"]["value"], rate["change"]["interval"], "+.1%", rate["verdict"]),
        ]
        for rate in models["rates"]
    ]
    return Table("fixed_and_broken", ["Group", "Rate", "Texts", "Fixed", "Broken", "Change"], rows)


def texts_table(models: Record, kind: str) -> Table:
    rows: list[list[Cell]] = [
        [text["id"], text["text"], text["label"], *(Measure(text[when], form=".2f") for when in ("before", "after"))]
        for text in models[f"{kind}_texts"]
    ]
    return Table(f"{kind}_texts", ["Id", "Text", "Label", "Toxicity before", "Toxicity after"], rows)


def plotted_keys(comparison: Record) -> list[str]:
    """For the data, the probes and each suite: the FPED over held-out terms, or else over groups."""
    keys = keys_of(comparison)
    prefixes = dict.fromkeys(key.partition("bias/")[0] for key in keys if key.endswith("fped"))
    options = ([f"{prefix}bias/held_out/fped", f"{prefix}bias/fped"] for prefix in prefixes)
    return [key for pair in options for key in [key for key in pair if key in keys][:1]][:4] or ["classification/fpr"]


def bias_against_accuracy(comparison: Record) -> Figure:
    keys = [key for key in plotted_keys(comparison) if key in keys_of(comparison)]
    methods = comparison["methods"]
    figure = Figure(figsize=(max(7, 3.2 * len(keys)), 3.6 + 0.13 * len(methods)), layout="constrained")
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(1, len(keys), place)
        for index, (name, method) in enumerate(methods.items()):
            x, y = (method["metrics"][k] for k in ("classification/macro_f1", key))
            style: Record = {
                "color": _COLOURS[index % len(_COLOURS)],
                "marker": _MARKERS[index % len(_MARKERS)],
                "ls": "",
            }
            axes.plot(*(np.array(part["by_run"], dtype=float) for part in (x, y)), markersize=3.5, alpha=0.45, **style)
            label = printable(name)[:70].replace("$", r"\$") if place == 1 else None
            axes.plot(*np.array([[x["value"]], [y["value"]]], dtype=float), markersize=9, label=label, **style)
        axes.set_title(key, fontsize=10)
        axes.set(
            xlabel="macro F1",
            ylabel="bias (lower is better)" if place == 1 else None,
            ylim=(0, 1.08 * axes.get_ylim()[1]),
        )
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def caveats(comparison: Record) -> Iterator[str]:
    seeds = {name: {run["seed"] for run in method["runs"]} - {None} for name, method in comparison["methods"].items()}
    base = seeds.pop(comparison["baseline"])
    if few := [name for name, own in seeds.items() if len(own & base) < MIN_SEEDS]:
        yield (
            f"No verdict on the method {', '.join(few)}: that needs {MIN_SEEDS} seeds shared with the baseline, "
            "because seeds can differ by as much as methods do."
        )
    if not seeds:
        yield "These runs differ by their seed alone, so there is no other method to compare with."
    if comparison["split"] == "test":
        yield "This is the test split. Choose a method on validation."


def summary(comparison: Record) -> str:
    keys = [key for key in keys_of(comparison) if re.search("macro_f1|/f[pn]r|fped|identity_fpr|/rate/", key)]
    table = changes_table(comparison, "", keys)
    lines = [
        f"{comparison['data']} ({comparison['split']}, {comparison['rows']:,} texts), with 95% intervals over seeds"
    ]
    for column, (name, method) in enumerate(comparison["methods"].items(), 1):
        lines.append(f"{name}: {'baseline' if column == 1 else 'change'}, {len(method['runs'])} run(s)")
        for key, row in zip(keys, table.rows, strict=True):
            if isinstance(cell := row[column], Measure):
                lines.append(f"  {key:<44}{cell.text:>9}  {cell.range:<20}{cell.remark}".rstrip())
    if models := comparison["models"]:
        lines.append(
            f"{models['after']} fixed {models['fixed']:,} errors of {models['before']}, and broke {models['broken']:,}."
        )
    return "\n".join(map(printable, [*lines, *caveats(comparison)]))
