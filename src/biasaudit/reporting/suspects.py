"""The suspect training rows, as a table and in words."""

from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.suspects import Suspect
from biasaudit.reporting.findings import joined
from biasaudit.reporting.table import Cell, Table


def suspects_table(result: AuditResult) -> Table:
    """A row for each suspect of each finding."""
    headlines = [finding["headline"] for finding in result.findings]
    rows: list[list[Cell]] = [
        [
            own.finding,
            rank,
            row.id,
            row.text,
            row.label,
            round(row.toxicity, 4),
            _reason(row),
            headlines[own.finding - 1],
        ]
        for own in result.suspects
        for rank, row in enumerate(own.rows, 1)
    ]
    return Table("suspects", ["finding", "rank", "id", "text", "label", "toxicity", "reason", "headline"], rows)


def suspects_sentence(result: AuditResult, finding: int) -> str:
    """Says what suspects.csv holds for the finding at that place, from 1; nothing if it has no rows."""
    if not (own := next((own for own in result.suspects if own.finding == finding), None)):
        return ""
    some = f"{len(own.rows):,} of " * (len(own.rows) < own.candidates)
    listed = f"suspects.csv ranks {some}the {own.candidates:,} training rows that may have taught this."
    if own.scored == own.candidates:
        return listed
    return f"{listed} Only {own.scored:,} were scored; audit.suspect_samples allows more."


def _reason(row: Suspect) -> str:
    without = f"without {joined([f'“{word}”' for word in row.deleted])} " if row.deleted else ""
    return f"It is labelled {row.label}, and {without}the model gives it a toxicity of {row.toxicity:.2f}."
