"""An audit's figures and tables as files."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from biasaudit.auditing.analyses.groups import GROUP_FPR
from biasaudit.auditing.result import AuditResult
from biasaudit.eraser.write import write_eraser
from biasaudit.files import write_atomically
from biasaudit.reporting.bias_figures import group_errors, threshold_curves, trends
from biasaudit.reporting.figures import attention_figure, beta_curves, correlation_matrix, picture
from biasaudit.reporting.tables import all_tables, file_name


def export(result: AuditResult, folder: Path) -> None:
    """Writes every table, figure and ERASER file of an audit into `folder`."""
    for table in all_tables(result):
        if table.rows:
            write_atomically(folder / f"{table.name}.csv", table.csv().encode())
    for name, figure in _figures(result):
        for kind in ("svg", "png"):
            write_atomically(folder / f"{name}.{kind}", picture(figure, kind))
    if result.rationales:
        write_eraser(result, folder / "eraser")


def _figures(result: AuditResult) -> Iterator[tuple[str, Figure]]:
    for dataset in result.datasets:
        if result.measured.each(GROUP_FPR, dataset.name):
            yield file_name(dataset.name, "groups"), group_errors(result, dataset.name)
    if result.labelled:
        yield "thresholds", threshold_curves(result)
    if result.curves:
        yield "vertical_patterns", beta_curves(result)
    if len(result.words["leading"]) > 1:
        yield "agreement", correlation_matrix(result)
    if result.history:
        yield "trends", trends(result)
    for place, sample in enumerate((sample for sample in result.samples if "attention" in sample), 1):
        yield f"attention_{place}", attention_figure(sample["attention"])
