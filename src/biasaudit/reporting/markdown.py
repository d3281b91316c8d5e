"""summary.md: an audit in brief, for a pull request. It names words, and quotes no post."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from biasaudit.auditing.analyses.classification import AUC, FNR, FPR, MACRO_F1
from biasaudit.auditing.measurement import SPLIT
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting import verdict
from biasaudit.reporting.text import printable
from biasaudit.reporting.wording import audited_texts, with_interval

CHECKS_SHOWN = 30
GROUPS_NAMED = 30
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!]")
# What a forge would turn into a mention, a reference, a link or an emoji, even after a backslash.
_LINKING = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)


def summary_markdown(result: AuditResult) -> str:
    """Renders the verdict, the gate, the main figures and the findings."""
    return "\n\n".join(filter(None, _blocks(result))) + "\n"


def _blocks(result: AuditResult) -> Iterator[str]:
    yield f"## Bias audit: {result.verdict}"
    yield _plain(result.verdict_reason)
    audited = f"Audit of {result.provenance['model']} on {audited_texts(result)}."
    yield _plain(f"{audited} {verdict.threshold_sentence(result)} {verdict.baseline_sentence(result)}".strip())
    if result.gate:
        yield f"**{_plain(verdict.gate_sentence(result))}**"
        checks = verdict.notable_checks(result)
        rows = [[own["status"], own["limit"], verdict.describe_check(result, own)] for own in checks[:CHECKS_SHOWN]]
        yield _table(["Result", "Limit", "Measured"], rows)
        yield f"The report has {len(checks) - CHECKS_SHOWN} more." if len(checks) > CHECKS_SHOWN else ""
        yield from map(_plain, verdict.undecided(result, GROUPS_NAMED))
    if result.labelled:
        yield _main_figures(result)
    if result.findings or result.finding_changes.get("gone"):
        yield "### Findings"
        marked = zip(verdict.finding_marks(result), result.findings, strict=True)
        yield "\n".join(f"1. **{_plain(mark + own['headline'])}** {_plain(own['advice'])}" for mark, own in marked)
        yield "\n".join(f"- Gone: {_plain(own['headline'])}" for own in result.finding_changes.get("gone", []))
    yield "### Not checked"
    yield "\n".join(f"- {_plain(sentence)}" for sentence in verdict.not_checked(result, GROUPS_NAMED))


def _main_figures(result: AuditResult) -> str:
    shown = [(metric, SPLIT) for metric in (FPR, FNR, MACRO_F1, AUC)]
    shown += [(metric, dataset.name) for dataset in result.datasets[1:] for metric in (FPR, FNR)]
    rows = []
    for metric, name in shown:
        value, change = (result.measured.get(metric, dataset=own) for own in (name, replace(name, change=True)))
        title = metric.title if name == SPLIT else f"{metric.title}, in {name.phrase}"
        rows.append([title, with_interval(value), with_interval(change, "+" + metric.form)])
    columns = 3 if result.baseline else 2
    return _table(["Measure", "Value (95% interval)", "Change"][:columns], [row[:columns] for row in rows])


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _plain(text: str) -> str:
    """Keeps users' words from acting as Markdown or HTML."""
    return _LINKING.sub("\u200b", _MARKUP.sub(r"\\\g<0>", printable(text)))
