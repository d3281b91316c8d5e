"""What SLURM or torchrun says of this process. Read from the environment, so that no check waits for Lightning."""

import os

from biasaudit.errors import InputError


def is_first_process() -> bool:
    """Whether this is the process that writes the results."""
    names = ["RANK"] if "RANK" in os.environ else ["SLURM_PROCID", "NODE_RANK", "LOCAL_RANK"]
    return all(os.environ.get(name, "0") == "0" for name in names)


def was_requeued() -> bool:
    """Whether SLURM has started this job before."""
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def check_task_count(devices: int, nodes: int) -> None:
    """Refuses a SLURM task count that differs from devices times nodes.

    Too many tasks would each repeat the whole run in one folder, and too few would leave devices idle.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ:
        launcher, tasks = "torchrun", int(os.environ["WORLD_SIZE"])
    # Lightning starts its own processes in a job with one of these names.
    elif "SLURM_NTASKS" in os.environ and os.environ.get("SLURM_JOB_NAME") not in {"bash", "interactive"}:
        launcher, tasks = "SLURM", int(os.environ["SLURM_NTASKS"])
    else:
        return
    if tasks != devices * nodes:
        raise InputError(
            f"{launcher} started {tasks} task(s), but trainer.devices={devices} and trainer.num_nodes={nodes} need "
            f"{devices * nodes}. Start one task for each device."
        )
