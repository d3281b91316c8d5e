"""A run's folder under moves, overwrites, schedulers, time limits and divergence."""

import errno
import os
import shutil
import stat
from pathlib import Path

import pytest
import torch
from commands import UNAUDITED, configure, read_json, run_audit, run_train
from test_compare import compare, save_run
from test_training import assert_same_weights, checkpoint

from biasaudit import InputError
from biasaudit.runs.folder import RunFolder
from biasaudit.training.mitigations.recipes import build_mitigations
from biasaudit.training.module import FineTuner

SMALL = [*UNAUDITED, "data.max_rows=96", "audit.probes=false", "audit.patterns=false", "trainer.max_epochs=2"]
SLURM = {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "job", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}


@pytest.fixture(scope="module")
def finished(encoder, tmp_path_factory):
    return run_train(encoder, tmp_path_factory.mktemp("finished"), *SMALL)


@pytest.fixture
def run(finished, tmp_path):
    """A finished run, moved to another folder."""
    return shutil.copytree(finished, tmp_path / "moved")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "unfinished" not in path.parts}


def in_epoch(monkeypatch, epoch, action):
    step = FineTuner.training_step

    def changed_step(self, batch, index):
        if self.current_epoch == epoch:
            action(self)
        return step(self, batch, index)

    monkeypatch.setattr(FineTuner, "training_step", changed_step)


def power_cut(_):
    raise RuntimeError("power cut")


def test_a_moved_run_keeps_its_best_epoch_over_a_worse_one(encoder, run, monkeypatch):
    before = [(run / name).read_bytes() for name in ("checkpoints/best.ckpt", "model/model.safetensors")]
    in_epoch(monkeypatch, 2, lambda module: module.model.classifier.bias.data.copy_(torch.tensor([-50, 50])))
    run_train(encoder, run, *SMALL, "trainer.max_epochs=3", "resume=true")
    assert checkpoint(run)["epoch"] == 2
    assert [(run / name).read_bytes() for name in ("checkpoints/best.ckpt", "model/model.safetensors")] == before


def test_a_second_run_is_kept_out_of_a_folder_in_use(encoder, finished, tmp_path):
    with RunFolder(tmp_path).locked():
        with pytest.raises(InputError, match="Another run is writing"):
            run_train(encoder, tmp_path, *SMALL, "overwrite=true")
        with pytest.raises(InputError, match="Another run is writing"):
            run_audit(finished, tmp_path)


def test_a_folder_that_cannot_be_written_is_found_before_the_model_is_opened(tmp_path, monkeypatch):
    opener = os.open

    def read_only(path, *arguments, **options):
        if tmp_path in Path(path).parents:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return opener(path, *arguments, **options)

    monkeypatch.setattr(os, "open", read_only)
    with pytest.raises(InputError, match=r"Cannot write to .*Read-only"):
        run_audit("./no/such/model", tmp_path)


def test_old_results_stay_until_their_replacement_has_finished(encoder, run, monkeypatch):
    run_audit(run, run, "export=true", "overwrite=true", "audit.explainers=[]", "audit.probes=false")
    (run / "model/special_tokens_map.json").write_text("{}")
    (run / "model/README.md").write_text("ours")
    before = contents(run)
    with monkeypatch.context() as patch:
        in_epoch(patch, 1, power_cut)
        with pytest.raises(RuntimeError, match="power cut"):
            run_train(encoder, run, *SMALL, "seed=1", "overwrite=true")
    assert contents(run) == before
    run_train(encoder, run, *SMALL, "seed=1", "resume=true")
    assert (
        read_json(run / "audit.json")["provenance"]["training_seed"] == checkpoint(run)["biasaudit"]["run"]["seed"] == 1
    )
    assert {path.name for path in run.iterdir()} == {"audit.json", "report.html", "summary.md", "checkpoints", "model"}
    assert [(run / "model" / name).exists() for name in ("special_tokens_map.json", "README.md")] == [False, True]


def test_a_comparison_is_replaced_only_when_asked(tmp_path):
    runs = save_run(tmp_path / "a", 5), save_run(tmp_path / "b", 9)
    compare(tmp_path, *runs)
    with pytest.raises(SystemExit, match="--overwrite"):
        compare(tmp_path, *runs[::-1])
    assert compare(tmp_path, *runs[::-1], "--overwrite")["baseline"] == "b"


def test_lightnings_own_slurm_checkpoint_is_never_resumed(encoder, run, monkeypatch):
    for name, value in SLURM.items():
        monkeypatch.setenv(name, value)
    shutil.copy(run / "checkpoints/last.ckpt", run / "hpc_ckpt_1.ckpt")
    run_train(encoder, run, *SMALL, "trainer.max_epochs=1", "overwrite=true")
    assert checkpoint(run)["global_step"] == 3


@pytest.mark.parametrize("flag", ["resume=true", "overwrite=true", "resume=false"])
def test_one_command_serves_a_jobs_start_and_its_requeue(encoder, finished, tmp_path, monkeypatch, flag):
    with monkeypatch.context() as patch:
        in_epoch(patch, 1, power_cut)
        with pytest.raises(RuntimeError, match="power cut"):
            run_train(encoder, tmp_path / "new", *SMALL, flag)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    in_epoch(monkeypatch, 0, power_cut)
    assert_same_weights(finished, run_train(encoder, tmp_path / "new", *SMALL, flag))


@pytest.mark.parametrize(("tasks", "devices"), [(4, 1), (1, 2)])
def test_a_task_count_that_disagrees_with_the_devices_is_refused(
    encoder, finished, tmp_path, monkeypatch, tasks, devices
):
    for name, value in (SLURM | dict.fromkeys(["SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"], str(tasks))).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=r"SLURM started|ntasks-per-node"):
        run_train(encoder, tmp_path, *SMALL, f"trainer.devices={devices}")
    with pytest.raises(InputError, match=r"SLURM started|ntasks-per-node"):
        run_audit(finished, tmp_path, f"trainer.devices={devices}", "device=cpu")


def test_a_run_that_keeps_running_out_of_time_ends_with_an_unbroken_runs_weights(encoder, finished, tmp_path):
    for step in range(1, 7):
        run_train(encoder, tmp_path, *SMALL, "+trainer.max_time=00:00:00:00", "resume=true")
        assert checkpoint(tmp_path)["global_step"] == step
        assert any("max_time stopped" in note for note in read_json(tmp_path / "audit.json")["notes"]) == (step < 6)
    assert_same_weights(finished, tmp_path)
    assert checkpoint(tmp_path, "best")["global_step"] == checkpoint(finished, "best")["global_step"]


@pytest.mark.parametrize("change", ["trainer.accumulate_grad_batches=2", "monitor_mode=min", "trainer.max_steps=9"])
def test_a_resume_refuses_any_change_to_what_defines_the_run(encoder, run, change):
    with pytest.raises(InputError, match=f"another '{change.partition('=')[0]}'"):
        run_train(encoder, run, *SMALL, change, "resume=true")


@pytest.mark.parametrize("every", [0, 1])
def test_a_run_that_diverges_at_once_stops_and_says_so(encoder, tmp_path, every):
    with pytest.raises(InputError, match=r"diverged in epoch 0.*optimizer\.eps"):
        run_train(encoder, tmp_path, *SMALL, "optimizer.eps=0", f"audit_every_n_epochs={every}")
    assert not list(tmp_path.rglob("*.ckpt"))


def test_a_run_that_diverges_later_keeps_its_best_checkpoint(encoder, tmp_path, monkeypatch):
    in_epoch(monkeypatch, 1, lambda module: module.model.classifier.bias.data.fill_(torch.nan))
    with pytest.raises(InputError, match=r"(?s)diverged in epoch 1.*best\.ckpt"):
        run_train(encoder, tmp_path, *SMALL)
    for name in ("best", "last"):
        assert all(weight.isfinite().all() for weight in checkpoint(tmp_path, name)["state_dict"].values())


def test_both_entropy_penalties_can_be_chosen():
    chosen = build_mitigations(configure("train", "mitigation=[ear,attention_entropy]")["mitigation"])
    assert [(own.name, own.published) for own in chosen] == [("ear", True), ("attention_entropy", False)]


def test_the_saved_weights_are_as_readable_as_any_other_file(finished):
    assert (
        len({stat.S_IMODE(path.stat().st_mode) for path in [*finished.glob("model/*"), finished / "audit.json"]}) == 1
    )
