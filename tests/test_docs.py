"""The manual's commands and examples, on tiny models and small stand-ins for the data."""

import csv
import json
import re
import runpy
import shlex
import sys
import types
from pathlib import Path
from unittest.mock import patch

import pytest
from commands import QUICK, ROOT, UNAUDITED, configure, drawing, run_train, wandb_history
from omegaconf import OmegaConf
from services import Service
from test_guards import tiny_guard
from tiny import save, tiny_model

import biasaudit
from biasaudit.cli import compare, eraser, explain
from biasaudit.cli.audit import audit_checkpoint
from biasaudit.cli.repair import repair_checkpoint
from biasaudit.cli.train import train
from biasaudit.cli.train_editor import train_editor
from biasaudit.data.datasets import hatecheck, hatexplain

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIGS = {"train.py": "train", "audit.py": "audit", "biasaudit-train-editor": "train_editor"}
CONFIGS |= {f"biasaudit-{name}": name for name in ("train", "audit", "repair")}
COMMANDS = {"train": train, "audit": audit_checkpoint, "repair": repair_checkpoint, "train_editor": train_editor}
PLAIN_COMMANDS = {"biasaudit-compare": compare, "biasaudit-eraser": eraser, "biasaudit-explain": explain}
SMALL = ["audit.max_samples=1", "audit.resamples=100", "audit.probes=false", "audit.evasion_samples=0"]
SMALL += [
    "audit.faithfulness_samples=1",
    "audit.plausibility_samples=1",
    "audit.swap_samples=0",
    "audit.patterns=false",
]
# These pages train the most models.
STUDIES = ("results.md", "thesis.md")
# These stand for a run that another page made.
TRAINED = ("runs/demo", "runs/hatexplain")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words and (words[0] == "python" or words[0].startswith("biasaudit-")):
            yield words[1:] if words[0] == "python" else words


def jobs(arguments):
    """A multirun's overrides, for each value of each sweep in turn."""
    if "--multirun" not in arguments:
        return [arguments]
    arguments = [own for own in arguments if own != "--multirun"]
    sweeps = {a: re.findall(r"\[.*?]|[^,]+", a.partition("=")[2]) for a in arguments if "{" not in a}
    return [
        [f"{a.partition('=')[0]}={sweeps[a][place % len(sweeps[a])]}" if a in sweeps else a for a in arguments]
        for place in range(2)
    ]


def write_table(name, header, rows, **dialect):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("w") as file:
        csv.writer(file, **dialect).writerows([header.split(), *rows])


def write_data():
    """A file for each that the manual names, from the demo's posts."""
    demo = biasaudit.load_data("demo")
    rows = [(own.id, own.text.string, own.label) for own in demo.splits["train"][:150]]
    for name in ("posts.csv", "gahd.csv", "hatecheck_cases_final_german.csv", "bias_madlibs_77k.csv"):
        write_table(name, "id text label", rows)
    write_table("log.csv", "text label score", [("lovely people", "normal", 0.1), ("what fools", "toxic", 0.8)])
    cases = [(text, "hateful" if label == "toxic" else "non-hateful", label) for _, text, label in rows[:30]]
    write_table(f"cache/hatecheck/{hatecheck.CASES}", "test_case label_gold functionality", cases)
    for name, own in [("en_training.tsv", rows[:40]), ("en_testing_labeled.tsv", rows[40:60])]:
        write_table(
            f"ami/{name}", "id text misogynous", [(*row[:2], int(row[2] == "toxic")) for row in own], delimiter="\t"
        )

    def post(example):
        label = ["offensive", "hatespeech"][len(example.text.string) % 2] if example.label == "toxic" else "normal"
        words = example.text.words
        annotators = [{"label": label, "target": ["Women" if "women" in words else "None"]}] * 3
        return {"annotators": annotators, "rationales": [[1] * len(words)] * (label != "normal"), "post_tokens": words}

    splits = dict(zip(["train", "val", "test"], demo.splits.values(), strict=True))
    Path("cache/hatexplain").mkdir()
    divisions = {name: [own.id for own in examples] for name, examples in splits.items()}
    Path("cache/hatexplain", hatexplain.POSTS).write_text(
        json.dumps({own.id: post(own) for own in demo.examples("all")})
    )
    Path("cache/hatexplain", hatexplain.DIVISIONS).write_text(json.dumps(divisions))


@pytest.fixture
def stand_ins(tmp_path, monkeypatch, cache, helpers):
    """Fills a new working folder with what the manual names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for dataset in (hatecheck, hatexplain):
        monkeypatch.setattr(dataset, "fetch", lambda *_: None)
    write_data()
    Path("docs").symlink_to(ROOT / "docs")
    Path("held_out.txt").write_text("gay\njewish")
    Path("my_filter.py").write_text("def score(texts): return [0.9 if 'lazy' in text else 0.1 for text in texts]")
    for name in ("rules.json", "hatexplain_sexism.json"):
        Path(name).write_text(json.dumps({"toxic": ["lazy"]}))
    save(tiny_model(), Path("unitary/toxic-bert"))
    for name, folder in [("google-t5/t5-small", "editor"), ("distilbert/distilbert-base-uncased", "language_model")]:
        Path(name).parent.mkdir()
        Path(name).symlink_to(helpers["mice"][folder])


class GuardService(Service):
    """It answers as Llama Guard does."""

    def chat(self, body):
        reply = super().chat(body | {"max_tokens": None})
        del reply["choices"][0]["logprobs"]["content"][1:-1]
        return json.loads(json.dumps(reply).replace("Yes", "unsafe").replace("No", "safe"))


def run(name, arguments, encoder, job=""):
    """Runs a command that takes overrides, and keeps it small."""
    kind, given = CONFIGS[name], " ".join(arguments)
    small = ["overwrite=true", *SMALL * (kind != "train_editor")]
    if kind == "repair":
        small += ["repair.steps=2", "data.max_rows=130"]
    elif not re.search("docs/posts|corrected|second|target_fpr", given):
        small.append("data.max_rows=20")
    if kind == "train":
        small += [f"model.name={encoder}", "wandb.mode=disabled", *QUICK, "audit.explainers=[]"]
        small += ["trainer.max_epochs=1", "model.max_length=null"] * ("docs/posts" not in given)
    # Further ranks need processes of their own, which test_faults.py starts with this setting.
    small += ["trainer.devices=1"] * ("trainer.devices" in given)
    config = configure(kind, *arguments, *small)
    assert COMMANDS[kind](config, Path(config["output_dir"], job)) in {0, 3}


def check_options(script, arguments):
    """A benchmark takes minutes or hours, so it stops once it has read its options."""

    def parse_and_stop(parser):
        assert not parser.parse_known_args(arguments)[1]
        raise StopIteration

    with patch("argparse.ArgumentParser.parse_args", parse_and_stop), pytest.raises(StopIteration):
        runpy.run_path(str(ROOT / script), run_name="__main__")


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in STUDIES))
        for page in PAGES
        if any(commands(page))
    ],
)
def test_every_command_runs(page, encoder, demo_run, helpers, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    Path("runs").mkdir()
    for name, source in [*((name, demo_run) for name in TRAINED), ("runs/editor", helpers["mice"]["editor"])]:
        if f"output_dir={name}" not in "".join(blocks(page, "sh")):
            Path(name).symlink_to(source)
    if "SmolLM2" in "".join(blocks(page, "sh")):
        save(tiny_guard(), Path("HuggingFaceTB/SmolLM2-135M-Instruct"))
    with GuardService() as service, drawing(False):
        for name, *written in commands(page):
            arguments = [re.sub(r"http://localhost:\d+(/score)?", service.url, own) for own in written]
            if name.startswith("benchmarks/"):
                check_options(name, arguments)
            elif name == "relabel.py":
                exec(blocks(page, "python")[0], {})
                assert Path("runs/corrected.csv").read_text() != Path("docs/posts.csv").read_text()
            elif name in PLAIN_COMMANDS:
                PLAIN_COMMANDS[name].main(arguments)
            else:
                for job, overrides in enumerate(jobs(arguments)):
                    run(name, overrides, encoder, str(job) * ("--multirun" in arguments))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_and_settings_in_the_help_exist(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit):
        sys.modules[COMMANDS[name].__module__].main()
    text = capsys.readouterr().out
    examples, settings = (
        re.findall(r"^  biasaudit-\S+ (.*)", text, re.MULTILINE),
        re.findall(r"^  ([\w.]+)=", text, re.MULTILINE),
    )
    assert examples
    assert len(settings) > 5
    for example in examples:
        configure(name, *jobs(shlex.split(example))[0])
    config = OmegaConf.create(configure(name))
    assert [own for own in settings if OmegaConf.select(config, own, default="absent") == "absent"] in (
        [],
        ["mitigation"],
    )


def test_the_examples_of_an_explainer_and_a_mitigation_run(encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "my_module", module := types.ModuleType("my_module"))
    exec("\n".join(blocks(ROOT / "docs/extending.md", "python")), vars(module))
    assert "word_alone" in capsys.readouterr().out
    [overrides] = re.findall(r"`(\+mitigation.*)`", (ROOT / "docs/extending.md").read_text())
    run_train(encoder, tmp_path, *overrides.split(), *UNAUDITED[:3], "data.max_rows=40", "audit.probes=false")
    assert any(row.get("train/modesty", 0) > 0 for row in wandb_history(tmp_path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"]\((?!http)([^)\s]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}, anchor
