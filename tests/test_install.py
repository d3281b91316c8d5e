import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

from commands import QUICK, ROOT


def test_the_wheel_holds_the_whole_tree_and_runs_the_demo_outside_the_checkout(encoder, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    made = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__")
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=lambda at, names: made(at, names) | ({"runs"} if at == str(ROOT) else set())
    )
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    tree = {
        os.path.relpath(os.path.join(folder, name), source / "src")  # noqa: PTH118
        for folder, _, names in os.walk(source / "src/biasaudit", followlinks=True)
        for name in names
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == tree

    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", site, wheel], check=True)
    # Without site's start-up, the checkout's editable install is out of reach.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    small = ["data.max_rows=40", "audit.explainers=[occlusion]", "audit.max_samples=2"]
    # The wheel's files are checked above, and these would only add figures to draw.
    small += ["audit.probes=false", "audit.patterns=false", "audit.evasion_samples=0"]
    arguments = [f"model.name={encoder}", "output_dir=run", "trainer.max_epochs=1", "mitigation=debias", *QUICK, *small]
    for name, *given in [["train", *arguments, "audit_every_n_epochs=0"], ["audit", "--help"], ["compare", "--help"]]:
        script = [sys.executable, "-S", site / f"bin/biasaudit-{name}", *given]
        subprocess.run(script, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "run/report.html").is_file()


def test_make_refuses_an_unsupported_python_and_replaces_an_environment_made_with_one(tmp_path):
    def make(*arguments):
        return subprocess.run(
            ["make", "install", *arguments], cwd=tmp_path, capture_output=True, text=True, check=False
        )

    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    (tmp_path / ".venv/installed").touch()
    python.symlink_to(sys.executable)
    assert "venv --clear" not in make("--dry-run").stdout

    # It fails the check of the version, as an unsupported Python does.
    python.unlink()
    python.symlink_to(shutil.which("false"))
    assert "venv --clear" in make("--dry-run").stdout
    assert "needs Python 3.11 to 3.13" in make("PYTHON=false").stderr
    assert python.is_symlink()
