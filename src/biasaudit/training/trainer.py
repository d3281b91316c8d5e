"""From the `trainer.*` settings to the arguments of Lightning's Trainer."""

import logging
import re
import warnings
from typing import Any

from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from biasaudit.building import build_target
from biasaudit.errors import InputError, first_line
from biasaudit.models.transformer.hardware import has_native_bfloat16
from biasaudit.progress import is_watched
from biasaudit.runs.cluster import check_task_count


def trainer_options(options: dict[str, Any]) -> tuple[dict[str, Any], Trainer]:
    """Returns the arguments, and the trial Trainer that checked them, which also tells the devices."""
    options = {key: build_target(f"trainer.{key}", value) for key, value in options.items()}
    options["enable_progress_bar"] = options.get("enable_progress_bar", True) and is_watched()
    automatic = options["precision"] == "auto"
    try:
        trying = {**options, "precision": "32-true"} if automatic else options
        trial = Trainer(**trying, logger=False, callbacks=[], enable_checkpointing=False, default_root_dir=None)
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Lightning refuses the trainer.* settings: {first_line(error)}.") from error
    check_task_count(trial.num_devices, trial.num_nodes)
    if trial.world_size > 1 and not re.fullmatch("auto|ddp(_find.*)?", str(options.get("strategy", "auto"))):
        raise InputError("Several devices train with DDP. Leave trainer.strategy out, or set it to ddp.")
    if options.get("fast_dev_run") or not trial.limit_val_batches or trial.check_val_every_n_epoch != 1:
        raise InputError(
            "The best checkpoint is chosen by validation after each epoch. For a quick run, set data.max_rows."
        )
    if automatic:
        options["precision"] = "bf16-mixed" if has_native_bfloat16(trial.strategy.root_device) else "32-true"
    return options, trial


def quieten_lightning() -> None:
    """Hides Lightning's advice on what we do on purpose."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    for message in (
        "does not have many workers",
        "smaller than the logging interval",
        "exists and is not empty",
        "LeafSpec",
        "in eval mode at the start of training",
        "use_distributed_sampler",
        "resuming from a checkpoint that ended before the epoch ended",
        "callbacks used to create the checkpoint",
    ):
        warnings.filterwarnings("ignore", f".*{message}")
