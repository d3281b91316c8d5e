"""A W&B run that never prompts, never waits long, and sends nothing it was not given."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import wandb
from lightning.pytorch.loggers import WandbLogger

from biasaudit.errors import first_line

log = logging.getLogger(__name__)
_UNFINISHED = ".wandb_unfinished"


@contextmanager
def wandb_logger(folder: Path, mode: str, **options: Any) -> Iterator[WandbLogger]:
    """`mode` auto follows WANDB_MODE or `wandb offline`, and is otherwise online when there are credentials.

    `options` go to `wandb.init`. The run is finished on leaving, so that the jobs of a multirun stay apart.
    """
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    if mode == "auto":
        mode = wandb.setup().settings.mode
    try:
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            mode = "offline"
        logger = _start(folder, mode, options)
    except wandb.Error as error:
        log.warning("Cannot start an online W&B run (%s), so this one is offline.", first_line(error))
        logger = _start(folder, "offline", options)
    run = logger.experiment
    if run.offline:
        path = shlex.quote(str(Path(run.dir).parent))
        log.info("W&B is offline. To view the run: wandb leet %s (to upload it: wandb sync, same folder)", path)
    elif not run.disabled:
        log.info("W&B run: %s", run.url)
    failed = True
    (folder / _UNFINISHED).touch()
    try:
        yield logger
        failed = False
    finally:
        run.finish(exit_code=int(failed))
        (folder / _UNFINISHED).unlink()


def was_cut_off(folder: Path) -> bool:
    """Whether the folder's last W&B run was killed before it could finish."""
    return (folder / _UNFINISHED).exists()


def _start(folder: Path, mode: str, options: dict[str, Any]) -> WandbLogger:
    settings = wandb.Settings(
        # The terminal shows words from the data, and the checkout may hold the data itself.
        console="off",
        save_code=False,
        disable_git=True,
        silent=True,
        init_timeout=30,
        finish_timeout=120,
    )
    resume = "allow" if mode == "online" else None
    # Started here because Lightning passes a setting that W&B warns about.
    run = wandb.init(dir=folder, mode=cast(Any, mode), settings=settings, resume=cast(Any, resume), **options)
    run.define_metric("trainer/global_step")
    run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
    return WandbLogger(save_dir=folder, experiment=run)
