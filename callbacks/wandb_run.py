"""A W&B run that never prompts, never waits long, and sends nothing it was not given."""

import logging
import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import psutil
import wandb
from lightning.pytorch.loggers import WandbLogger

from biasaudit.callbacks.wandb_config import public_settings
from biasaudit.errors import first_line

log = logging.getLogger(__name__)
START_SECONDS = 30
UPLOAD_SECONDS = 120
# How much longer W&B's service may take before it is killed.
GRACE_SECONDS = 15
_UNFINISHED = ".wandb_unfinished"


@contextmanager
def wandb_logger(folder: Path, mode: str, config: dict[str, Any], **options: Any) -> Iterator[WandbLogger]:
    """`mode` auto follows WANDB_MODE or `wandb offline`, and is otherwise online when there are credentials.

    `options` go to `wandb.init`. The run is finished on leaving, so that the jobs of a multirun stay apart.
    """
    options["project"] = options.get("project") or os.environ.get("WANDB_PROJECT", "biasaudit")
    run = _start(folder, mode, {**options, "config": public_settings(config)})
    path = shlex.quote(str(Path(run.dir).parent))
    if run.offline:
        log.info("W&B is offline. To view the run: wandb leet %s (to upload it: wandb sync, same folder)", path)
    elif not run.disabled:
        log.info("W&B run: %s", run.url)
    failed = True
    (folder / _UNFINISHED).touch()
    try:
        yield WandbLogger(save_dir=folder, experiment=run)
        failed = False
    finally:
        try:
            with _deadline(UPLOAD_SECONDS + GRACE_SECONDS):
                run.finish(exit_code=int(failed))
        except Exception as error:  # A timeout, or any type that a dead service gives. The run's own files are safe.
            log.warning("W&B did not get the whole run (%s). Upload it with: wandb sync %s", first_line(error), path)
        _stop_service()
        (folder / _UNFINISHED).unlink()


def was_cut_off(folder: Path) -> bool:
    """Whether the folder's last W&B run was killed before it could finish."""
    return (folder / _UNFINISHED).exists()


def _start(folder: Path, mode: str, options: dict[str, Any]) -> wandb.Run:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    # Unless it is silent, logging in asks the server for the user's name, and retries with no limit.
    chosen = wandb.setup(wandb.Settings(silent=True)).settings.mode
    mode = chosen if mode == "auto" else mode
    if mode != "online":
        return _init(folder, mode, options)
    try:
        with _deadline(START_SECONDS + GRACE_SECONDS):
            if wandb.login(prompt=False, verify=False):
                return _init(folder, "online", options)
    except Exception as error:
        log.warning("Cannot start an online W&B run (%s), so this one is offline.", first_line(error))
        _stop_service()  # It still holds the run's id.
    return _init(folder, "offline", options)


def _init(folder: Path, mode: str, options: dict[str, Any]) -> wandb.Run:
    settings = wandb.Settings(
        # The terminal shows words from the data, and the checkout may hold the data itself.
        console="off",
        save_code=False,
        disable_git=True,
        # The host's name, paths, the command line, SLURM's account and the installed packages.
        host="",
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        silent=True,
        init_timeout=START_SECONDS,
        finish_timeout=UPLOAD_SECONDS,
        finish_timeout_raises=True,
    )
    resume = "allow" if mode == "online" else None
    # Started here because Lightning passes a setting that W&B warns about.
    run = wandb.init(dir=folder, mode=cast(Any, mode), settings=settings, resume=cast(Any, resume), **options)
    run.define_metric("trainer/global_step")
    run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
    return run


def _stop_service() -> None:
    """Done here because W&B's own hook at exit waits for its service with no limit."""
    # It exits with the code of a service that was killed.
    with _deadline(GRACE_SECONDS), suppress(Exception, SystemExit):
        wandb.teardown()


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Kills the W&B service that this process started if the block takes longer, which ends every wait for it."""

    def kill_service() -> None:
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.name().startswith("wandb-core"):
                    child.kill()

    timer = threading.Timer(seconds, kill_service)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
