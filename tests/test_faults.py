"""Several ranks, killed runs, failing explainers, and what a run monitors."""

import errno
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from commands import (
    QUICK,
    UNAUDITED,
    configure,
    read_json,
    run_audit,
    run_script,
    run_train,
    script_command,
    wandb_history,
)
from test_training import assert_same_weights, checkpoint
from tiny import save, tiny_model

import biasaudit
from biasaudit import InputError
from biasaudit.cli.audit import audit_checkpoint
from biasaudit.cli.errors import plain_errors

LIGHT = ["audit.explainers=[]", "audit.probes=false", "audit.patterns=false", "audit.max_samples=0"]


def assert_same_audit(first, second):
    assert first["metrics"] == pytest.approx(second["metrics"], abs=1e-4)
    assert [sample["id"] for sample in first["samples"]] == [sample["id"] for sample in second["samples"]]


@pytest.mark.slow
@pytest.mark.parametrize("multirun", [False, True])
def test_two_ranks_audit_seven_rows_as_one_rank_does(encoder, tmp_path, multirun):
    rows = [
        f"post {n} {'women' * (n == 0)} are so {'awful' if n % 2 else 'kind'},{n % 2},{split}"
        for split in ("train", "val")
        for n in range(7)
    ]
    (tmp_path / "posts.csv").write_text("\n".join(["text,label,split", *rows]))
    audit = ["audit.explainers=[occlusion,deep_shap]", "audit.probes=false", "audit.reduced_precision=false"]
    settings = [f"model.name={encoder}", "data=table", "data.path=posts.csv", "batch_size=2", "trainer.max_epochs=1"]
    arguments = ["-m", "seed=0,1", "output_dir=study"] if multirun else ["output_dir=study/1"]
    arguments += ["trainer.devices=2", "trainer.precision=32-true"]
    finished = run_script("train.py", *arguments, *settings, *audit, *QUICK, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Report:") == 1 + multirun

    shared = read_json(tmp_path / "study/1/audits/epoch_0.json")
    alone = run_audit(tmp_path / "study/1", tmp_path / "alone", *audit)
    assert (alone["metrics"]["data/rows"], alone["metrics"]["bias/harmless/women"]) == (7, 1)
    assert_same_audit(shared, alone)
    [row] = [row for row in wandb_history(tmp_path / "study/1") if "validation/accuracy" in row]
    assert row["validation/accuracy"] == pytest.approx(alone["metrics"]["classification/accuracy"])
    if not multirun:
        return

    two = ["checkpoint=study/1", "trainer.devices=2", "device=cpu", "output_dir=two", "audit.resamples=100"]
    finished = run_script("audit.py", *two, *audit, 'audit.limits=["data/rows>7"]', "audit.effort=epoch", cwd=tmp_path)
    assert finished.returncode == 3, finished.stderr
    assert_same_audit(read_json(tmp_path / "two/audit.json"), alone)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("awaited", "how"), [(".wandb_unfinished", signal.SIGINT), ("audits/epoch_1.json", signal.SIGKILL)]
)
def test_a_killed_run_resumes_to_the_same_weights_and_a_whole_history(encoder, demo_run, tmp_path, awaited, how):
    overrides = ["seed=3", *LIGHT]
    command = [*script_command("train.py"), f"model.name={encoder}", f"output_dir={tmp_path}", *QUICK, *overrides]
    # With a W&B service of its own, and with Ctrl-C on even where the tests run in the background.
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"}
    options = {"env": environment, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        while not (tmp_path / awaited).exists():
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.2 * (how == signal.SIGINT))
        for pid in [process.pid, *(children(process.pid) if how == signal.SIGKILL else [])]:
            os.kill(pid, how)
        message = process.stderr.read()
    assert not (tmp_path / "audit.json").exists()
    if how == signal.SIGINT:
        assert (process.returncode, "Interrupted" in message, "Traceback" in message) == (130, True, False)
    run_train(encoder, tmp_path, *overrides, "resume=true")
    assert_same_weights(demo_run, tmp_path)
    history = wandb_history(tmp_path)
    for key in ("bias/fped", "train/loss", "validation/macro_f1"):
        assert {row["epoch"] for row in history if key in row} == {0, 1, 2}


def children(pid):
    """W&B's service among them, which would otherwise save its buffer."""
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False)
    return map(int, listing.stdout.split())


class Hungry:
    def __call__(self, classifier, tasks):
        raise torch.OutOfMemoryError("no room")


def test_a_failing_explainer_costs_neither_the_run_nor_the_other_results(encoder, tmp_path):
    chosen = ["audit.explainers=[{_target_:test_faults.Hungry},occlusion]", "audit.probes=false"]
    run = run_train(
        encoder, tmp_path / "run", *chosen, "data.max_rows=40", "trainer.max_epochs=1", "wandb.mode=disabled"
    )
    assert read_json(run / "audits/epoch_0.json")["failures"] == {"hungry": "OutOfMemoryError: no room"}
    assert audit_checkpoint(configure("audit", f"checkpoint={run}", *chosen), tmp_path) == 1
    assert list(read_json(tmp_path / "audit.json")["samples"][0]["explanations"]) == ["occlusion"]
    assert "hungry failed" in (tmp_path / "report.html").read_text()


class Fickle:
    """Accepts the model only as it is before training."""

    first = None

    def check(self, classifier):
        Fickle.first = Fickle.first or classifier.fingerprint()
        assert classifier.fingerprint() == Fickle.first

    def __call__(self, classifier, tasks):
        return [[0] * task.size for task in tasks]


def test_an_explainer_that_refuses_a_later_epoch_does_not_end_the_run(encoder, tmp_path):
    chosen = ["audit.explainers=[{_target_:test_faults.Fickle}]", "audit.probes=false", "wandb.mode=disabled"]
    run_train(encoder, tmp_path, *chosen, "data.max_rows=40", "trainer.max_epochs=1")
    assert [list(read_json(tmp_path / name)["failures"]) for name in ("audits/epoch_0.json", "audit.json")] == [
        ["fickle"]
    ] * 2


def test_a_full_disk_ends_with_a_message_and_keeps_the_last_checkpoint(encoder, tmp_path, monkeypatch):
    write, written = Path.write_bytes, []

    def filling(path, content):
        written.append("last.ckpt" in path.name)
        if sum(written) == 2:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(SystemExit, match="No space left"), plain_errors():
        run_train(encoder, tmp_path, *UNAUDITED, "data.max_rows=40")
    assert checkpoint(tmp_path)["epoch"] == 0
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["best.ckpt", "last.ckpt"]


def test_an_audit_metric_chooses_the_checkpoint_and_stops_training(encoder, tmp_path):
    overrides = [
        "seed=3",
        "monitor=bias/fpr/women",
        "patience=1",
        "trainer.max_epochs=9",
        "wandb.mode=disabled",
        *LIGHT,
    ]
    run_train(encoder, tmp_path, *overrides)
    rates = [read_json(path)["metrics"]["bias/fpr/women"] for path in sorted(tmp_path.glob("audits/*.json"))]
    assert checkpoint(tmp_path, "best")["epoch"] == rates.index(min(rates)) == len(rates) - 2
    run_train(encoder, tmp_path, *overrides, "resume=true")
    assert checkpoint(tmp_path)["epoch"] == len(rates) - 1
    with pytest.raises(InputError, match="nearest are 'bias/fpr/women'"):
        run_train(encoder, tmp_path / "typo", "monitor=bias/fpr/wimen", *LIGHT)


def test_nothing_in_a_checkpoint_or_model_folder_chooses_code_to_run(demo_run, tmp_path):
    sign, stored = tmp_path / "ran", checkpoint(demo_run, "best")
    call = {"_target_": "os.mkdir", "_args_": [str(sign)]}
    stored["biasaudit"]["run"] |= {"mitigation": {"x": call}, "audit": {"explainers": [call]}}
    torch.save(stored, tmp_path / "targeted.ckpt")
    assert run_audit(tmp_path / "targeted.ckpt", tmp_path, *LIGHT)["metrics"]["data/rows"] == 200

    folder = Path(save(tiny_model(), tmp_path / "remote"))
    (folder / "own.py").write_text(f"open({str(sign)!r}, 'w')")
    code = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForSequenceClassification": "own.M"}}
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | code))
    with pytest.raises(InputError, match="Cannot load"):
        biasaudit.load(folder)
    assert not sign.exists()


def test_input_past_a_limit_is_refused(classifier, tmp_path):
    (tmp_path / "long.csv").write_text(f"text,label\n{'a ' * 60_000},1\n")
    with pytest.raises(InputError, match=r"line 2.* 120,000 characters, and the limit is 100,000"):
        biasaudit.load_data(tmp_path / "long.csv")
    with pytest.raises(InputError, match="limit is 100,000"):
        biasaudit.explain(classifier, ["a " * 60_000])
    with pytest.raises(InputError, match="131,072"):
        biasaudit.explain(classifier, ["a"], "kernel_shap", samples=10**9)
