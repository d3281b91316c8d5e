import subprocess
import sys

import pytest
from commands import QUICK, ROOT, configure, read_json, run_audit, run_script, wandb_history


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        ("train.py", ["data=table", "data.path=missing.csv"], "no file or folder missing.csv"),
        ("train.py", ["data=table", "data.path=one.csv"], "one class only"),
        ("train.py", ["data=table", "data.path=one.csv", "data.text_column=post"], "no column 'post'"),
        ("train.py", ["data=table", "data.path=unclear.csv"], "data.positive_labels"),
        ("train.py", ["data.path=one.csv"], "Add data=table"),
        ("train.py", ["data.positive_labels=[hate]"], "unknown label 'hate'"),
        ("train.py", ["audit.explainers=[shapley]"], "Unknown explainer 'shapley'"),
        ("train.py", ["experiment=thesis_ami"], "on request"),
        ("train.py", ["resume=true"], "to resume from"),
        ("train.py", ["overwrite=no"], "Unknown overwrite 'no'"),
        ("train.py", ["data.path=a=é.csv"], """'data.path="a=é.csv"'"""),
        ("train.py", ["data.path=a,b.csv"], """'data.path="a,b.csv"'"""),
        ("audit.py", [], "checkpoint=X"),
        ("audit.py", ["checkpoint=one.csv"], "damaged"),
    ],
)
def test_bad_input_gets_a_line_or_two_and_leaves_nothing(tmp_path, script, arguments, message):
    (tmp_path / "one.csv").write_text("text,label\n" + "".join(f"post {row},toxic\n" for row in range(30)))
    (tmp_path / "unclear.csv").write_text("text,label\n" + "".join(f"post {row},{row % 3}\n" for row in range(30)))
    finished = run_script(script, *arguments, cwd=tmp_path, draw=True)
    assert finished.returncode == 1
    assert message in finished.stderr
    assert len(finished.stderr.splitlines()) <= 2
    assert {path.name for path in tmp_path.iterdir()} == {"one.csv", "unclear.csv"}


def test_settings_are_checked_before_torch_loads():
    code = "import sys, biasaudit.conf, biasaudit.cli.train, biasaudit.cli.audit; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_a_multirun_keeps_its_jobs_apart_and_audit_py_reads_one(encoder, tmp_path):
    small = ["data.max_rows=40", "trainer.max_epochs=1", "audit.explainers=[occlusion]", "audit.max_samples=1"]
    small += ["audit.probes=false"]
    arguments = ["--multirun", "seed=1,2", f"model.name={encoder}", "output_dir=study", *QUICK, *small]
    finished = run_script("train.py", *arguments, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("wandb sync") == 2
    for job in (0, 1):
        assert read_json(tmp_path / f"study/{job}/audit.json")["settings"]["seed"] == job + 1
        assert sum("vertical/rate/all" in row for row in wandb_history(tmp_path / f"study/{job}")) == 1

    again = run_audit(tmp_path / "study/1/model", tmp_path / "out", *small[2:])
    assert again["metrics"]["data/rows"] == 40
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"audit.json", "report.html", "summary.md"}


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_config_composes(path):
    command = "audit" if path.parent.name in {"endpoint", "guard"} else "train"
    config = configure(command, f"{path.parent.name}={path.stem}")
    assert (config == configure(command) | {"output_dir": config["output_dir"]}) == (
        f"{path.parent.name}={path.stem}" in {"data=demo", "audit=default", "mitigation=none"}
    )


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "count"), [("thesis", 7), ("full", 13)])
def test_the_audit_presets_run_and_draw(demo_run, helpers, tmp_path, preset, count):
    options = [f"++audit.options.{name}.{key}={path}" for name in helpers for key, path in helpers[name].items()]
    result = run_audit(demo_run, tmp_path, f"audit={preset}", "audit.max_samples=2", *options, draw=True)
    assert len(result["samples"][0]["explanations"]) == count
    assert sum(key.startswith("correlation/") for key in result["metrics"]) == count * (count - 1) / 2
    assert result["metrics"]["mice/flip_rate"] > 0
    page = (tmp_path / "report.html").read_text()
    assert all(part in page for part in ("SOC hierarchy", "<del", "<ins"))


class WordLength:
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, classifier, tasks):
        return [[self.scale * len(word) for word in task.text.words] for task in tasks]


def test_a_users_own_explainer_plugs_in_by_target(demo_run, tmp_path):
    result = run_audit(demo_run, tmp_path, "audit.explainers=[random,{_target_:test_commands.WordLength,scale:2}]")
    sample = result["samples"][0]
    assert sample["explanations"]["word_length"]["scores"] == [2 * len(word) for word in sample["words"]]
    assert result["metrics"]["correlation/random~word_length"] is not None


def test_a_function_is_audited_and_an_audit_is_read_without_torch():
    code = (
        "import sys, biasaudit; model = biasaudit.wrap(lambda texts: [0.9] * len(texts), labels=['normal', 'toxic']);"
        "print(biasaudit.audit(model, 'demo', resamples=100, max_samples=1)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
