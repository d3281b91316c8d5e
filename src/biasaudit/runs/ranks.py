"""Starting a process for each device.

Lightning would do it by running the command line again, which repeats a whole multirun and picks a new run folder.
"""

import logging
import multiprocessing
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch import distributed
from torch.multiprocessing.spawn import ProcessExitedException, spawn

from biasaudit.cli.launch import Config, tidy_logs
from biasaudit.errors import InputError, first_line

Command = Callable[[Config, Path], int | None]


def processes_to_start(strategy: Any) -> int:
    """0 on one device, and where SLURM, torchrun or `run_on_ranks` has started this process as a rank."""
    environment = getattr(strategy, "cluster_environment", None)
    return 0 if environment is None or environment.creates_processes_externally else len(strategy.parallel_devices)


def run_on_ranks(count: int, command: Command, config: Config, folder: Path) -> int | None:
    """The first rank's result, or the first error of any."""
    outcomes = multiprocessing.get_context("spawn").SimpleQueue()
    try:
        spawn(_rank, (count, find_free_network_port(), outcomes, command, config, folder), count)
    except ProcessExitedException as error:
        if outcomes.empty():
            raise InputError(f"A rank died ({first_line(error)}). Check the free memory.") from error
    if outcomes.empty():
        raise KeyboardInterrupt  # The one way for a rank to end well with no outcome.
    outcome = outcomes.get()
    if isinstance(outcome, Exception):
        raise outcome
    return None if outcome is None else int(outcome)


def _rank(rank: int, count: int, port: int, outcomes: Any, command: Command, config: Config, folder: Path) -> None:
    os.environ["LOCAL_RANK"] = str(rank)
    os.environ.setdefault("MASTER_PORT", str(port))
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    tidy_logs(logging.ERROR if rank else logging.INFO)
    try:
        code = command(config, folder)
    except (InputError, OSError) as error:
        outcomes.put(error)
        os._exit(1)  # An orderly exit would wait for the other ranks.
    if rank == 0:
        outcomes.put(code)
    distributed.destroy_process_group()
