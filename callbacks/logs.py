"""Sending an audit to a Lightning logger."""

from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import Logger, WandbLogger

from biasaudit.auditing.analyses.groups import GROUP_FPR
from biasaudit.auditing.result import AuditResult
from biasaudit.callbacks.glance import GLANCE_KEYS, glance
from biasaudit.reporting.bias_figures import group_errors
from biasaudit.reporting.figures import beta_curves, correlation_matrix
from biasaudit.reporting.html import samples_html
from biasaudit.runs.folder import epoch_audit


def log_audit(
    logger: Logger, result: AuditResult, epoch: int, step: int, *, prefix: str = "", log_text: bool = False
) -> None:
    """W&B gets undefined values as null, so its keys are the same each epoch, and it gets the figures."""
    values: dict[str, Any] = {**result.metrics, **{f"time/{name}": time for name, time in result.timings.items()}}
    if not isinstance(logger, WandbLogger):
        values = {key: value for key, value in values.items() if value is not None}
    else:
        run = logger.experiment  # Media need a run to belong to.
        run.summary[f"{prefix}verdict"] = result.verdict
        if not prefix:
            for key in GLANCE_KEYS:
                run.define_metric(key, step_metric="epoch")
            values |= glance(result)
        if result.curves:
            values["figures/beta_curves"] = wandb.Image(beta_curves(result))
        if len(result.words["leading"]) > 1:
            values["figures/correlation"] = wandb.Image(correlation_matrix(result))
        if result.measured.each(GROUP_FPR):
            values["figures/groups"] = wandb.Image(group_errors(result))
        if log_text:
            values["texts/errors"] = wandb.Html(samples_html(result), inject=False, data_is_not_path=True)
            run.summary[f"{prefix}headlines"] = [finding["headline"] for finding in result.findings]
    logger.log_metrics({**{prefix + key: value for key, value in values.items()}, "epoch": epoch}, step)


def log_again(logger: Logger, audits: Path, last_epoch: int, log_text: bool) -> None:
    """The finished epochs, from their audits. W&B buffers its records, so a killed run may have lost some."""
    for epoch in range(last_epoch + 1):
        if (path := epoch_audit(audits, epoch)).is_file():
            result = AuditResult.load(path)
            logger.log_metrics({**result.provenance["logged"], "epoch": epoch}, result.provenance["step"])
            log_audit(logger, result, epoch, result.provenance["step"], log_text=log_text)
