import gc
import os

import pytest
from commands import ROOT, run_train
from filelock import FileLock
from tiny import save, tiny_editor, tiny_model
from transformers import AutoModelForMaskedLM

import biasaudit


def pytest_configure():
    # At its default of 700, the collector takes a twentieth of the time, going over what torch imports.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def _no_wandb_account(tmp_path_factory):
    """No test may reach a developer's own account."""
    home = tmp_path_factory.mktemp("wandb")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_MODE", "offline")
        for name in ("WANDB_CONFIG_DIR", "WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
            patch.setenv(name, str(home))
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache folder of the test's own, and no key."""
    monkeypatch.setenv("BIASAUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BIASAUDIT_API_KEY", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def public_data():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def classifier():
    return biasaudit.wrap(*tiny_model())


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A folder with a tiny untrained BERT."""
    folder = tmp_path_factory.mktemp("encoder")
    model, tokenizer = tiny_model(initializer_range=0.05)
    model.bert.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def helpers(tmp_path_factory):
    """For each explainer that needs them, options that name tiny language models."""
    masked = save(
        tiny_model(auto_class=AutoModelForMaskedLM, max_position_embeddings=128), tmp_path_factory.mktemp("lm")
    )
    editor = save(tiny_editor(), tmp_path_factory.mktemp("editor"))
    return {"soc": {"language_model": masked}, "mice": {"language_model": masked, "editor": editor}}


@pytest.fixture(scope="session")
def demo_run(encoder, tmp_path_factory, worker_id):
    """One run for all workers, which tests only read."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "demo"
    with FileLock(f"{folder}.lock"):
        return folder if (folder / "report.html").exists() else run_train(encoder, folder, "seed=3", draw=True)
