"""Starting a process for each device.

Lightning would do it by running the command line again, which repeats a whole multirun and picks a new run folder.
"""

import logging
import multiprocessing
import os
from collections.abc import Callable
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch import distributed
from torch.multiprocessing.spawn import ProcessExitedException, spawn

from biasaudit.errors import InputError, first_line
from biasaudit.logs import show_logs


def processes_to_start(strategy: Any) -> int:
    """Returns how many ranks this process must start.

    That is 0 on one device, and where SLURM, torchrun or `run_on_ranks` has started this process as a rank.
    """
    environment = getattr(strategy, "cluster_environment", None)
    return 0 if environment is None or environment.creates_processes_externally else len(strategy.parallel_devices)


def run_on_ranks(count: int, work: Callable[..., object], *arguments: object) -> None:
    """Calls `work` in `count` new processes, and raises the first error of any."""
    outcomes = multiprocessing.get_context("spawn").SimpleQueue()
    try:
        spawn(_rank, (count, find_free_network_port(), outcomes, work, arguments), count)
    except ProcessExitedException as error:
        if outcomes.empty():
            raise InputError(f"A rank died ({first_line(error)}). Check the free memory.") from error
    if outcomes.empty():
        raise KeyboardInterrupt  # The one way for a rank to end well with no outcome.
    outcome = outcomes.get()
    if isinstance(outcome, Exception):
        raise outcome


def _rank(rank: int, count: int, port: int, outcomes: Any, work: Callable[..., object], arguments: Any) -> None:
    os.environ["LOCAL_RANK"] = str(rank)
    os.environ.setdefault("MASTER_PORT", str(port))
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    show_logs(logging.ERROR if rank else logging.INFO)
    try:
        work(*arguments)
    except (InputError, OSError) as error:
        outcomes.put(error)
        os._exit(1)  # An orderly exit would wait for the other ranks.
    if rank == 0:
        outcomes.put(None)
    distributed.destroy_process_group()
