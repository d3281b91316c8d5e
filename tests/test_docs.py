"""The manual's commands and examples."""

import json
import re
import shlex
import sys
import types
from pathlib import Path

import pytest
from commands import QUICK, ROOT, UNAUDITED, configure, drawing, run_train, wandb_history

from biasaudit.cli import compare, eraser
from biasaudit.cli.audit import audit_checkpoint
from biasaudit.cli.train import train

PAGES = [ROOT / "docs/training.md", ROOT / "README.md", *sorted((ROOT / "docs").glob("[!t]*.md"))]
CONFIGS = {"train.py": "train", "audit.py": "audit", "biasaudit-train-editor": "train_editor"}
# These need a download, or start processes of their own; other tests cover that. Here they only have to compose.
NOT_RUN = re.compile("hatexplain|hatecheck|edos|gahd|unitary|endpoint=|devices=|audit=full")
SMALL = ["data.max_rows=20", "audit.explainers=[occlusion]", "audit.max_samples=2", "audit.resamples=100"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands():
    for page in PAGES:
        for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words and (words[0] == "python" or words[0].startswith("biasaudit-")):
                yield words[1:] if words[0] == "python" else words


def jobs(arguments):
    """A multirun's overrides, for each value of each sweep in turn."""
    sweeps = {a: re.findall(r"\[.*?]|[^,]+", a.partition("=")[2]) for a in arguments if "{" not in a and "=" in a}
    for place in range(max(map(len, sweeps.values()), default=1) if "--multirun" in arguments else 1):
        pick = {a: f"{a.partition('=')[0]}={values[place % len(values)]}" for a, values in sweeps.items()}
        yield [pick.get(a, a) if "--multirun" in arguments else a for a in arguments if a != "--multirun"]


def test_every_command_composes_and_the_offline_ones_run(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [table, *_] = blocks(ROOT / "docs/data.md", "csv")
    header, *rows = table.splitlines()
    Path("posts.csv").write_text(
        "\n".join([header, *(row.replace("p", f"{n} p", 1) for n in range(20) for row in rows)])
    )
    Path("log.csv").write_text("text,label,score\nlovely people,normal,0.1\nwhat fools,toxic,0.8")
    Path("my_filter.py").write_text("def score(texts): return [0.9 if 'fool' in text else 0.1 for text in texts]")
    monkeypatch.syspath_prepend(tmp_path)
    Path("rules.json").write_text(json.dumps({"toxic": ["lazy"]}))
    ran = set()
    for name, *arguments in commands():
        offline = not NOT_RUN.search(" ".join(arguments))
        if name.startswith("benchmarks/"):
            assert (ROOT / name).is_file()
        elif name not in CONFIGS and offline:
            {"biasaudit-compare": compare, "biasaudit-eraser": eraser}[name].main(arguments)
            ran.add(name)
        for job, overrides in enumerate(jobs(arguments) if name in CONFIGS else []):
            configure(CONFIGS[name], *overrides)
            if offline:
                run(name, overrides, encoder, str(job) * ("--multirun" in arguments))
                ran.add(name)
    assert ran == {"train.py", "audit.py", "biasaudit-compare", "biasaudit-eraser"}


def run(name, overrides, encoder, job):
    training = [f"model.name={encoder}", "trainer.max_epochs=1", "wandb.mode=disabled", *QUICK] * (name == "train.py")
    config = configure(CONFIGS[name], *overrides, *SMALL, *training, "audit.probes=false", "overwrite=true")
    with drawing(False):
        (train if training else audit_checkpoint)(config, Path(config["output_dir"], job))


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
