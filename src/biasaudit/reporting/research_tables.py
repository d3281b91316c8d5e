"""The tables on attention and on the explainers."""

from biasaudit.auditing.analyses.attention import COUNT, RATE, RAW_RATE
from biasaudit.auditing.analyses.classification import OUTCOME_COUNT
from biasaudit.auditing.measurement import Measurement, Metric, Section
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting.table import Cell, Number, Table
from biasaudit.reporting.wording import OUTCOME_NAMES

_ROW_NAMES = {"random": "random (baseline)", "whole_text": "whole text (baseline)", "human": "human rationales"}


def patterns_table(result: AuditResult) -> Table:
    """The vertical columns in each outcome's texts."""
    measured, metrics = result.measured, (RAW_RATE, RATE, COUNT)
    rows: list[list[Cell]] = [
        [name, measured.count(OUTCOME_COUNT, outcome), *(Number.of(measured.get(own, outcome)) for own in metrics)]
        for outcome, name in (OUTCOME_NAMES.items() if result.curves else ())
    ]
    return Table("vertical_columns", ["Outcome", "Texts", *(metric.title for metric in metrics)], rows)


def leaders_table(result: AuditResult) -> Table:
    """The words that each explainer ranks first, with the number of texts in which it does."""
    rows: list[list[Cell]] = [
        [
            name,
            ", ".join(f"{leader['word']} ({leader['texts']})" for leader in leaders) or "none",
            round(result.timings[name], 1) if name in result.timings else None,
        ]
        for name, leaders in result.words["leading"].items()
    ]
    return Table("leading_words", ["Explainer", "Ranked first", "Seconds in all"], rows)


def ranked_explainers(measured: Section, table: str) -> list[Measurement]:
    """Each explainer's measurement of the table's first metric, the best first."""
    found = measured.each(Metric.in_table(table)[0])
    return sorted(found, key=lambda measurement: (measurement.value is None, -(measurement.value or 0)))


def quality_table(result: AuditResult, table: str) -> Table:
    """The plausibility or the faithfulness of each explainer."""
    metrics, names = Metric.in_table(table), [own.subject[0] for own in ranked_explainers(result.measured, table)]
    rows: list[list[Cell]] = [
        [_ROW_NAMES.get(name, name), *(Number.of(result.measured.get(metric, name)) for metric in metrics)]
        for name in names
    ]
    return Table(table, ["Explainer", *(metric.title for metric in metrics)], rows)
