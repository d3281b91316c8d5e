"""W&B's real client, against a server of our own on loopback."""

import json
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
import wandb
from commands import run_train
from test_training import private_table

from biasaudit.callbacks import wandb_run

PROJECT = {"id": "1", "name": "project", "entity": {"id": "1", "name": "team"}}
ANSWER = {"viewer": {"id": "1", "entity": "team"}, "upsertBucket": {"bucket": {"id": "1", "project": PROJECT}}}


@pytest.fixture
def server(monkeypatch):
    """It answers each request whose address or body holds none of the words in its `unanswered`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.path + self.rfile.read(int(self.headers["Content-Length"])).decode(errors="replace")
            server.requests.append(request)
            refused = any(word in request for word in server.unanswered) or "reateRunFiles" in request
            self.send_response(503 if refused else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": ANSWER}).encode())

        def log_message(self, *_):
            pass

    wandb.teardown()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.unanswered = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        for name in ("START_SECONDS", "UPLOAD_SECONDS"):
            monkeypatch.setattr(wandb_run, name, 2)
        yield server
        server.shutdown()


def services():
    return [child for child in psutil.Process().children() if child.name().startswith("wandb-core")]


@pytest.mark.parametrize("cause", ["no key", "offline mode", "no answer"])
def test_a_run_is_offline_without_credentials_or_an_answer(server, tmp_path, monkeypatch, cause):
    if cause == "no key":
        monkeypatch.delenv("WANDB_API_KEY")
    if cause == "offline mode":
        monkeypatch.setenv("WANDB_MODE", "offline")
    server.unanswered = ["graphql"]
    with wandb_run.wandb_logger(tmp_path, "auto", {}, id="abc") as logger:
        assert logger.experiment.offline
    assert bool(server.requests) == (cause == "no answer")
    assert not services()


def test_an_upload_that_times_out_says_how_to_finish_it(server, tmp_path, caplog):
    server.unanswered = ["file_stream"]
    with wandb_run.wandb_logger(tmp_path, "auto", {}, id="abc") as logger:
        assert not logger.experiment.offline
        logger.log_metrics({"loss": 1})
    assert f"wandb sync {tmp_path}/wandb/run-" in caplog.text
    assert socket.gethostname() not in {word for request in server.requests for word in request.split('"')}


def test_a_service_that_never_answers_cannot_hold_the_run(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(wandb_run, "GRACE_SECONDS", 0.5)
    with wandb_run.wandb_logger(tmp_path, "offline", {}):
        [service] = services()
        service.send_signal(signal.SIGSTOP)
        started = time.monotonic()
    assert time.monotonic() - started < 60
    assert "wandb sync" in caplog.text
    with wandb_run.wandb_logger(tmp_path, "offline", {}) as logger:
        assert logger.experiment.offline


def test_wandb_gets_no_host_path_account_package_or_post(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ACCOUNT", "private-account")
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")
    background = ["audit.explainers=[kernel_shap]", "+audit.options.kernel_shap.background=[xylophone]"]
    run = run_train(encoder, tmp_path / "run", *private_table(tmp_path), *background, "audit.probes=false")
    uploads = [*run.glob("wandb/offline-*/*.wandb"), *filter(type(run).is_file, run.glob("wandb/offline-*/files/**/*"))]
    content = b"".join(path.read_bytes() for path in uploads)
    assert b"kernel_shap" in content
    assert b"test/verdict" in content
    assert b"headlines" not in content
    for private in ("private-account", "private-host", "xylophone", str(tmp_path), str(encoder), "numpy=="):
        assert private.encode() not in content
