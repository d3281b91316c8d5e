"""Files that each released format version wrote. They are never regenerated."""

import pytest
from commands import ROOT, read_json, run_audit

from biasaudit import AuditResult

VERSIONS = sorted((ROOT / "tests/formats").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_audit_opens_whole_and_draws(folder, tmp_path):
    stored, result = read_json(folder / "audit.json"), AuditResult.load(folder / "audit.json")
    assert {key: getattr(result, key) for key in stored if key != "format_version"} | {"format_version": 1} == stored
    result.save_report(tmp_path / "report.html")
    assert result.findings[0]["headline"] in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_checkpoint_gives_its_stored_predictions(folder, tmp_path):
    again = run_audit(folder / "best.ckpt", tmp_path, "audit.split=test", "audit.explainers=[]", "audit.probes=false")
    stored = read_json(folder / "audit.json")["predictions"]
    assert again["predictions"]["toxicity"] == pytest.approx(stored["toxicity"], abs=1e-4)
