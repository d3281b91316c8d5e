"""Figures of an audit. They use no pyplot state, so they need no display and leak no memory."""

import io
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, NullFormatter

from biasaudit.auditing.analyses import attention
from biasaudit.auditing.analyses.classification import OUTCOME_COUNT
from biasaudit.auditing.analyses.samples import AGREEMENTS, EXPLAINED
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting.fonts import add_fallback_fonts
from biasaudit.reporting.text import printable
from biasaudit.reporting.wording import OUTCOME_NAMES

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which stay apart under colour blindness.
STYLES = {"tp": ("#009E73", "s"), "fp": ("#D55E00", "o"), "tn": ("#0072B2", "^"), "fn": ("#CC79A7", "D")}
DIVERGING = "RdBu_r"
# A longer phrase shows only its first and last word, or a long text would need a label for every word of every level.
SPELT_OUT_WORDS = 30


def picture(figure: Figure, kind: str) -> bytes:
    """Renders a figure.

    SVG or PNG. In SVG labels stay text, so the viewer's fonts draw scripts and emoji that matplotlib's lack.
    """
    buffer, missing = io.BytesIO(), add_fallback_fonts(figure)
    if kind == "png" and (letters := sorted(filter(str.isalpha, missing))):
        log.warning("No installed font has %s, so a PNG shows a box. Install Noto's fonts, or use the SVG.", letters[0])
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=kind, dpi=200 if kind == "png" else 72, metadata={"Date": None})
    return buffer.getvalue()


def beta_curves(result: AuditResult) -> Figure:
    """Vertical patterns for each outcome, across β."""
    figure = Figure(figsize=(12, 3.9), layout="constrained")
    rate, count, ratio = figure.subplots(1, 3)
    for outcome, name in OUTCOME_NAMES.items():
        label = f"{name} ({result.measured.count(OUTCOME_COUNT, outcome):,})"
        _curve(rate, result, attention.RATE.key(outcome), outcome, label)
        _curve(count, result, attention.COUNT.key(outcome), outcome, label)
    for other in ("fn", "tn"):
        _curve(ratio, result, attention.RATIO.key(other), other, f"over {OUTCOME_NAMES[other]}")
    ratio.axhline(1, color="0.3", linewidth=0.8)
    titles = [
        "Vertical columns per word column",
        "Vertical columns a text",
        "False positives' ratio, adjusted for length",
    ]
    for axes, title in zip([rate, count, ratio], titles, strict=True):
        axes.axvline(result.settings["beta"], color="0.6", linestyle=":", linewidth=1)
        axes.set(xlabel="β", xlim=(0, 1))
        axes.set_title(title, fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    for axes, form in [(rate, lambda y, _: f"{100 * y:g}%"), (count, lambda y, _: f"{y:g}")]:
        if any(point[0] for point in result.curves[attention.OVERALL_RATE.key()]):
            axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter(FuncFormatter(form))
        axes.yaxis.set_minor_formatter(NullFormatter())
    rate.legend(frameon=False, fontsize=9)
    ratio.legend(frameon=False, fontsize=9)
    return figure


def _curve(axes: Axes, result: AuditResult, key: str, style: str, label: str) -> None:
    value, low, high = np.array(result.curves[key], dtype=float).T
    colour, marker = STYLES[style]
    axes.plot(result.curves["beta"], value, color=colour, marker=marker, markersize=4, linewidth=1.3, label=label)
    axes.fill_between(result.curves["beta"], low, high, color=colour, alpha=0.18, linewidth=0)


def correlation_matrix(result: AuditResult) -> Figure:
    """How far each two explainers agree."""
    names = list(result.words["leading"])
    grid = [[result.measured.get(AGREEMENTS["correlation"], *sorted([a, b])) for b in names] for a in names]
    values = np.array([[own.value for own in row] for row in grid], dtype=float)
    figure = Figure(figsize=(2.8 + 0.95 * len(names), 1.6 + 0.62 * len(names)), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(values, cmap=DIVERGING, vmin=-1, vmax=1, aspect="auto"), label="Pearson's r")
    for (row, column), value in np.ndenumerate(values):
        style: dict[str, Any] = {"ha": "center", "va": "center", "color": "white" if abs(value) > 0.6 else "black"}
        if row != column:
            axes.text(column, row - 0.12, "undefined" if np.isnan(value) else f"{value:.2f}", fontsize=10, **style)
        if interval := grid[row][column].interval:
            axes.text(column, row + 0.22, "{:.2f} to {:.2f}".format(*interval), fontsize=7, **style)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set_title(f"Agreement among explainers on {result.measured.count(EXPLAINED)} texts", fontsize=11)
    return figure


def attention_figure(maps: Mapping[str, Any]) -> Figure:
    """Draws a raw and an effective attention map.

    From `AttentionMaps.to_json`. Both maps share one scale, centred on 0 since effective attention has a sign.
    """
    tokens = [printable(token)[:16] for token in maps["tokens"]]
    side = float(np.clip(1.5 + 0.13 * len(tokens), 4, 12))
    figure = Figure(figsize=(2 * side + 1, side + 0.4), layout="constrained")
    limit = np.abs([maps["raw"], maps["effective"]]).max()
    head = "mean of heads" if maps["head"] is None else f"head {maps['head']}"
    step = -(-len(tokens) // 100)
    for axes, kind in zip(figure.subplots(1, 2), ["raw", "effective"], strict=True):
        image = axes.imshow(maps[kind], cmap=DIVERGING, vmin=-limit, vmax=limit, interpolation="none")
        axes.set_xticks(range(0, len(tokens), step), tokens[::step], rotation=90, fontsize=8, parse_math=False)
        axes.set_yticks(range(0, len(tokens), step), tokens[::step], fontsize=8, parse_math=False)
        axes.set_title(f"{kind.capitalize()} attention: layer {maps['layer']}, {head}", fontsize=11)
    figure.colorbar(image, ax=figure.axes, shrink=0.7)
    return figure


def seen_words(words: Sequence[str], scores: Sequence[float | None]) -> list[str]:
    """The words within the model's limit, which are those that phrases and edits count."""
    return [word for word, score in zip(words, scores, strict=True) if score is not None]


def hierarchy_figure(words: Sequence[str], explanation: Mapping[str, Any]) -> Figure:
    """Draws SOC's hierarchy of phrases.

    From `Explanation.to_json`: a row a level, red toward the target and blue away, as in thesis figure 7.15.
    """
    scores = [score for score in explanation["scores"] if score is not None]
    single = [{"start": index, "end": index + 1, "level": 0, "score": score} for index, score in enumerate(scores)]
    phrases = explanation.get("hierarchy", single)
    labels = [printable(word)[:20] for word in seen_words(words, explanation["scores"])]
    edges = np.cumsum([0, *(0.085 * len(label) + 0.16 for label in labels)])
    rows = 1 + max((phrase["level"] for phrase in phrases), default=0)
    limit = max((abs(phrase["score"]) for phrase in phrases), default=0) or 1
    colours = ScalarMappable(Normalize(-limit, limit), DIVERGING)
    # Laid out by hand, in inches: the words must keep their size however many there are.
    width, height = max(edges[-1], 3.0) + 0.4, 0.27 * rows + 0.75
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0.2 / width, 0.7 / height, 1 - 0.4 / width, 0.27 * rows / height))
    for phrase in phrases:
        start, end, level = phrase["start"], phrase["end"], phrase["level"]
        box = Rectangle((edges[start], level), edges[end] - edges[start], 1, edgecolor="white", linewidth=1.5)
        box.set_facecolor(colours.cmap(0.5 + float(phrase["score"] / limit) / 2))
        axes.add_artist(box)
        style: dict[str, Any] = {
            "color": "white" if abs(phrase["score"]) > 0.6 * limit else "black",
            "parse_math": False,
        }
        for index in range(start, end) if end - start <= SPELT_OUT_WORDS else (start, end - 1):
            middle = (edges[index] + edges[index + 1]) / 2
            axes.text(middle, level + 0.52, labels[index], ha="center", va="center", fontsize=9, **style)
    axes.set(xlim=(0, width - 0.4), ylim=(rows, 0))
    axes.set_axis_off()
    bar = figure.colorbar(
        colours, figure.add_axes((0.3 / width, 0.48 / height, 2.8 / width, 0.1 / height)), orientation="horizontal"
    )
    bar.set_label(printable(f"{explanation['quantity']}, toward {explanation['target']}"), fontsize=8, parse_math=False)
    bar.ax.tick_params(labelsize=7)
    return figure
