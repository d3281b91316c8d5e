"""Figures of errors by group, and of trends over epochs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from biasaudit.arrays import Floats, Ints
from biasaudit.auditing.analyses.groups import MEAN_FPED
from biasaudit.auditing.measurement import PROBES, SPLIT, DatasetName, Metric
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.sides import ERRORS
from biasaudit.identity.groups import rows_by_name
from biasaudit.metrics.intervals import ratio
from biasaudit.reporting.figures import STYLES
from biasaudit.reporting.tables import ranked_groups
from biasaudit.reporting.text import printable
from biasaudit.reporting.worst_groups import RATES, TITLES, worst_groups

GROUPS_DRAWN = 40
CURVES_NAMED = 4
_CURVE_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933")


def group_errors(result: AuditResult, dataset: DatasetName = SPLIT, errors: Sequence[str] = ERRORS) -> Figure:
    """Each group's error rates with their intervals, in a panel for each kind of error."""
    groups = ranked_groups(result.measured, dataset)[:GROUPS_DRAWN]
    figure = Figure(figsize=(1 + 4 * len(errors), 1.3 + 0.26 * len(groups)), layout="constrained")
    for axes, kind in zip(figure.subplots(1, len(errors), sharey=True, squeeze=False)[0], errors, strict=True):
        overall_metric, metric = RATES[kind]
        rates = [result.measured.get(metric, group, dataset=dataset) for group in groups]
        values = np.array([[rate.value, *(rate.interval or (None, None))] for rate in rates], dtype=float)
        colour, marker = STYLES[kind]
        few = np.array([rate.too_few for rate in rates])
        for rows, edge, face in [(np.flatnonzero(~few), colour, colour), (np.flatnonzero(few), "0.6", "white")]:
            axes.hlines(rows, values[rows, 1], values[rows, 2], color=edge, linewidth=1.5)
            axes.plot(values[rows, 0], rows, marker, color=edge, markerfacecolor=face, markersize=5)
        if (overall := result.measured.get(overall_metric, dataset=dataset).value) is not None:
            axes.axvline(overall, color="0.2", linestyle=":", linewidth=1)
        axes.set(xlim=(-0.02, 1.02), ylim=(len(groups) - 0.5, -0.5))
        axes.set_yticks(range(len(groups)), [printable(group)[:32] for group in groups], parse_math=False)
        axes.set_title(TITLES[kind], fontsize=11)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color="0.93")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Bars: 95% intervals. Dotted: all texts. Grey: too few texts.", fontsize=9, color="0.3")
    return figure


def threshold_curves(result: AuditResult, errors: Sequence[str] = ERRORS) -> Figure:
    """Each group's error rates at every threshold. Those that fare worst at the audit's own are named."""
    table, threshold = result.predictions, result.settings["threshold"]
    toxic, scores = np.array(table["toxic"], dtype=bool), np.array(table["toxicity"])
    groups, thresholds = rows_by_name(table["groups"]), np.union1d(np.linspace(0, 1, 201), [threshold])
    figure = Figure(figsize=(1 + 4 * len(errors), 4.6), layout="constrained")
    colours: dict[str, str] = {}
    for axes, kind in zip(figure.subplots(1, len(errors), sharey=True, squeeze=False)[0], errors, strict=True):

        def error_rates(rows: Ints, label: bool = kind == "fn") -> Floats:
            own = np.sort(scores[rows[toxic[rows] == label]])
            below = ratio(np.searchsorted(own, thresholds), len(own))
            return below if label else 1 - below

        for place, rate in enumerate(worst_groups(result, kind, GROUPS_DRAWN).groups):
            [name], style = rate.subject, dict[str, Any](color="0.8", linewidth=0.8, zorder=1)
            if place < CURVES_NAMED:
                colour = colours.setdefault(name, _CURVE_COLOURS[len(colours) % len(_CURVE_COLOURS)])
                style = {
                    "color": colour,
                    "label": f"{printable(name)[:28]} ({rate.texts:,})".replace("$", r"\$").lstrip("_"),
                }
            axes.plot(thresholds, error_rates(groups[name]), **style)
        axes.plot(thresholds, error_rates(np.arange(len(scores))), color="black", linestyle="--", label="all texts")
        axes.axvline(threshold, color="0.2", linestyle=":", linewidth=1)
        axes.set(xlim=(0, 1), ylim=(-0.02, 1.02), xlabel="threshold")
        axes.set_title(TITLES[kind], fontsize=11)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False, fontsize=8)
    caption = "Dotted: the audit's threshold. Grey: other groups with enough texts.\nIn brackets: the number of texts."
    figure.supxlabel(caption, fontsize=9, color="0.3")
    return figure


def trends(result: AuditResult) -> Figure:
    """The main measures by epoch."""
    history = result.history
    # Of the probes, the gap between groups is what the split cannot show.
    drawn = [(own, SPLIT) for own in Metric.declared.values() if own.trend] + [(MEAN_FPED, PROBES)]
    titles = {
        dataset.prefix + own.key(): own.title + ("" if dataset == SPLIT else ", probes") for own, dataset in drawn
    }
    keys = [key for key in titles if any(entry["trends"].get(key, [None])[0] is not None for entry in history)]
    rows = max(1, -(-len(keys) // 4))
    figure = Figure(figsize=(12, 2.5 * rows), layout="constrained")
    epochs = [entry["epoch"] for entry in history]
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(rows, 4, place)
        value, low, high = np.array([entry["trends"].get(key, [None] * 3) for entry in history], dtype=float).T
        axes.plot(epochs, value, "o-", color=STYLES["tn"][0], markersize=4)
        axes.fill_between(epochs, low, high, color=STYLES["tn"][0], alpha=0.18, linewidth=0)
        axes.set_title(titles[key], fontsize=10)
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
