"""A comparison's plot of bias against accuracy."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from biasaudit.auditing.analyses.classification import AUC, FPR, MACRO_F1
from biasaudit.auditing.analyses.groups import POWER_MEANS
from biasaudit.auditing.measurement import Better
from biasaudit.reporting.text import printable
from biasaudit.reporting.worse_groups import place_of
from biasaudit.runs.comparison import Comparison

PANELS = 4
LEGEND_WIDTH = 70
# Okabe and Ito's colours, each with a shape of its own.
_COLOURS = ("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7")
_MARKERS = "osD^vPX*h"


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
    labels = [textwrap.fill(printable(own["title"]), LEGEND_WIDTH).replace("$", r"\$") for own in methods.values()]
    columns, legend_lines = min(2, len(keys)), sum(label.count("\n") + 1 for label in labels)
    rows = -(-len(keys) // 2)
    figure = Figure(figsize=(7, 0.4 + 2.9 * rows + 0.2 * legend_lines), layout="constrained")
    marks = []
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(rows, columns, place)
        for index, method in enumerate(methods.values()):
            x, y = (method["metrics"][k] for k in (accuracy, key))
            style: dict[str, Any] = {
                "color": _COLOURS[index % len(_COLOURS)],
                "marker": _MARKERS[index % len(_MARKERS)],
                "ls": "",
            }
            axes.plot(*(np.array(part["by_run"], dtype=float) for part in (x, y)), markersize=3.5, alpha=0.45, **style)
            marks += axes.plot(*np.array([[x["value"]], [y["value"]]], dtype=float), markersize=9, **style)
        metric, where = measurements[key].metric, place_of(comparison, measurements[key].dataset.prefix)
        better = "higher" if metric.better == Better.HIGHER else "lower"
        axes.set_title(f"In {where}", fontsize=10)
        axes.set(
            xlabel=f"{measurements[accuracy].metric.title} in the data",
            ylabel=f"{metric.title}\n({better} is better)" if place % 2 else None,
        )
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(marks[: len(labels)], labels, loc="outside lower center", frameon=False, fontsize=9)
    return figure
