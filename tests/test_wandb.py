from types import SimpleNamespace

import pytest
import wandb

from biasaudit.callbacks import wandb_run


@pytest.mark.parametrize(
    ("environment", "reachable", "tried"),
    [
        ({}, True, ["offline"]),
        ({"WANDB_API_KEY": "0" * 40}, True, ["online"]),
        ({"WANDB_API_KEY": "0" * 40}, False, ["online", "offline"]),
        ({"WANDB_API_KEY": "0" * 40, "WANDB_MODE": "offline"}, True, ["offline"]),
    ],
)
def test_a_run_is_online_only_with_credentials(environment, reachable, tried, tmp_path, monkeypatch):
    """The real client looks for credentials; starting the run is replaced, so nothing is sent."""
    modes = []

    def start(folder, mode, options):
        modes.append(mode)
        if mode == "online" and not reachable:
            raise wandb.errors.CommError("timed out")
        run = SimpleNamespace(offline=mode == "offline", disabled=False, dir=folder, url="", finish=lambda **_: None)
        return SimpleNamespace(experiment=run)

    wandb.teardown()
    monkeypatch.setattr(wandb_run, "_start", start)
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    try:
        with wandb_run.wandb_logger(tmp_path, "auto"):
            assert modes == tried
    finally:
        wandb.teardown()
