"""The self-contained report. Every value passes through Jinja's escaping, and only the page's own script may run."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from biasaudit.auditing.analyses import attention, classification, evasion, groups, quality, samples
from biasaudit.auditing.result import AuditResult
from biasaudit.data.disguises import ZERO_WIDTH_SPACE
from biasaudit.reporting import absent, bias_figures, figures, research_tables, tables, verdict, wording
from biasaudit.reporting.browser import browsed_texts
from biasaudit.reporting.explanation import AWAY, STRONGEST, TOWARD, decision_sentence, legend, unreadable_sentence
from biasaudit.reporting.findings import NAMES_IN_HEADLINE
from biasaudit.reporting.suspects import suspects_sentence
from biasaudit.reporting.table import Table
from biasaudit.reporting.worst_groups import TITLES, worst_groups

if TYPE_CHECKING:
    from biasaudit.explainers.explanation import Explanation


def report_html(result: AuditResult) -> str:
    """Renders the whole report."""
    return render("report.html", result=result, browsed=browsed_texts(result))


def samples_html(result: AuditResult) -> str:
    """Renders the explained texts alone, for W&B."""
    return render("samples.html", result=result)


def explanation_html(explanation: "Explanation") -> str:
    """Renders one text with its words shaded."""
    key = [(_colour(tint), meaning) for tint, meaning in legend(explanation)]
    return render("explanation.html", explanation=explanation, decision=decision_sentence(explanation), legend=key)


def figure_html(figure: Figure) -> str:
    """Renders a figure as an image that needs no file."""
    return f'<img alt="" src="{_image(figure)}">'


def framed(page: str) -> str:
    """Puts a page into a frame, so that a notebook's styles do not mix with its own."""
    style = "width:100%;height:800px;border:0"
    return f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{escape(page)}" style="{style}"></iframe>'


def render(template: str, **values: Any) -> str:
    """Fills a template with the values."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    loader = PackageLoader(__package__)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    script = loader.get_source(environment, "page.js")[0]
    environment.globals.update(
        absent=absent,
        attention=attention,
        classification=classification,
        evasion=evasion,
        groups=groups,
        quality=quality,
        samples=samples,
        figures=figures,
        bias_figures=bias_figures,
        research_tables=research_tables,
        tables=tables,
        verdict=verdict,
        wording=wording,
        unreadable_sentence=unreadable_sentence,
        suspects_sentence=suspects_sentence,
        worst_groups=worst_groups,
        error_titles=TITLES,
        names_in_headline=NAMES_IN_HEADLINE,
        zero_width_space=ZERO_WIDTH_SPACE,
        shade=_shade,
        edited=_edited,
        image=_image,
        csv_address=_csv_address,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment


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
            "colour": _colour(TOWARD if score > 0 else AWAY, STRONGEST * abs(score) / largest),
        }
        for previous, (start, end), score in zip(ends, spans, values.tolist(), strict=False)
    ]


def _colour(tint: Sequence[int], opacity: float = STRONGEST) -> str:
    return f"rgba({','.join(map(str, tint))},{opacity:.2f})"


def _edited(words: Sequence[str], changes: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    """An edit as runs of text, each with its tag: kept (span), deleted (del) or inserted (ins)."""
    runs, copied = [], 0
    for change in changes:
        start, end = change["start"], change["end"]
        runs += [("span", words[copied:start]), ("del", words[start:end]), ("ins", change["words"])]
        copied = end
    return [(tag, " ".join(run)) for tag, run in [*runs, ("span", words[copied:])] if run]


def _image(figure: Figure) -> str:
    return _address("image/svg+xml", figures.picture(figure, "svg"))


def _csv_address(table: Table) -> str:
    return _address("text/csv", table.csv().encode())


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
