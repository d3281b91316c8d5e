"""The self-contained report. Every value passes through Jinja's escaping, and the page has no script."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape
from matplotlib.figure import Figure

from biasaudit.auditing.result import AuditResult
from biasaudit.reporting import figures, wording

if TYPE_CHECKING:
    from biasaudit.explainers.explanation import Explanation


def report_html(result: AuditResult) -> str:
    return _render("report.html", result=result)


def samples_html(result: AuditResult) -> str:
    return _render("samples.html", result=result)


def explanation_html(explanation: "Explanation") -> str:
    return _render("explanation.html", explanation=explanation)


def figure_html(figure: Figure) -> str:
    return f'<img alt="" src="{_image(figure)}">'


def framed(page: str) -> str:
    """For a notebook, whose styles must not mix with the page's."""
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:800px;border:0"></iframe>'


def _render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals.update(figures=figures, wording=wording, shade=_shade, edited=_edited, image=_image)
    return environment.get_template(template).render(**values)


def _shade(text: str, spans: Sequence[Sequence[int]], scores: Sequence[float | None]) -> list[dict[str, Any]]:
    """Each word with the space before it, its score and its colour: red toward the target, blue away."""
    values = np.array(scores, dtype=float)
    largest = np.abs(np.nan_to_num(values)).max(initial=0) or 1
    ends = [0, *(end for _, end in spans)]
    return [
        {
            "gap": text[previous:start],
            "word": text[start:end],
            "score": None if np.isnan(score) else score,
            "colour": f"rgba({'230,80,50' if score > 0 else '40,130,220'},{0.7 * abs(score) / largest:.2f})",
        }
        for previous, (start, end), score in zip(ends, spans, values.tolist(), strict=False)
    ]


def _edited(words: Sequence[str], changes: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    """An edit as runs of text, each with its tag: kept (span), deleted (del) or inserted (ins)."""
    runs, copied = [], 0
    for change in changes:
        start, end = change["start"], change["end"]
        runs += [("span", words[copied:start]), ("del", words[start:end]), ("ins", change["words"])]
        copied = end
    return [(tag, " ".join(run)) for tag, run in [*runs, ("span", words[copied:])] if run]


def _image(figure: Figure) -> str:
    """A data address. Labels stay text, so the browser's fonts draw scripts and emoji that matplotlib's lack."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
