"""Running the commands, and reading back what they wrote."""

import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from hydra import compose, initialize_config_module
from omegaconf import OmegaConf
from undrawn import undrawn

from biasaudit.cli.audit import audit_checkpoint
from biasaudit.cli.train import train

ROOT = Path(__file__).parent.parent
QUICK = ["optimizer.lr=5e-3", "trainer.accelerator=cpu", "trainer.enable_progress_bar=false", "audit.resamples=100"]
UNAUDITED = ["audit_every_n_epochs=0", "audit.explainers=[]", "audit.max_samples=0", "wandb.mode=disabled"]


def configure(name, *overrides):
    with initialize_config_module("biasaudit.conf", version_base="1.3"):
        return OmegaConf.to_container(compose(name, list(overrides)), resolve=True)


def drawing(wanted):
    """Laying out the figures takes longer than a tiny run, so only the tests that look at them do it."""
    return nullcontext() if wanted else undrawn()


def run_train(encoder, folder, *overrides, draw=False):
    with drawing(draw):
        train(configure("train", f"model.name={encoder}", *QUICK, *overrides), folder)
    return folder


def run_audit(checkpoint, folder, *overrides, draw=False):
    with drawing(draw):
        audit_checkpoint(configure("audit", f"checkpoint={checkpoint}", "audit.resamples=100", *overrides), folder)
    return read_json(folder / "audit.json")


def script_command(script, draw=False):
    return [sys.executable, *[ROOT / "tests/undrawn.py"] * (not draw), ROOT / script]


def run_script(script, *arguments, cwd, draw=False):
    command = [*script_command(script, draw), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)


def read_json(path):
    def refuse(constant):
        raise AssertionError(f"{constant} in {path}")

    return json.loads(path.read_text(), parse_constant=refuse)


def wandb_records(folder, kind):
    return [
        record[kind] for record in _inspected(*sorted(folder.glob("wandb/offline-run-*"))) if record["type"] == kind
    ]


def wandb_history(folder):
    return [record["item"] for record in wandb_records(folder, "history")]


def _inspected(*runs):
    for run in runs:
        command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", run]
        yield from map(
            json.loads, subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        )
