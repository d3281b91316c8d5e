"""Files that each released format version wrote. They are never regenerated."""

import pytest
from commands import ROOT, read_json, run_audit

from biasaudit import AuditResult
from biasaudit.auditing.analyses.groups import GROUP_FPR
from biasaudit.auditing.analyses.samples import STATISTIC
from biasaudit.auditing.measurement import DatasetName

VERSIONS = sorted((ROOT / "tests/formats").iterdir())


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/formats/*/*.json")), ids=lambda path: path.name)
def test_a_stored_audit_opens_whole_draws_and_saves_again(path, tmp_path):
    stored, result = read_json(path), AuditResult.load(path)
    del stored["format_version"]
    result.save(tmp_path / "audit.json")
    saved = read_json(tmp_path / "audit.json")
    assert {key: saved[key] for key in stored} == stored
    assert AuditResult.load(tmp_path / "audit.json") == result
    result.save_report(tmp_path / "report.html")
    assert result.findings[0]["headline"] in (tmp_path / "report.html").read_text()


def test_the_keys_of_version_1_become_the_measurements_that_they_were():
    measured = AuditResult.load(ROOT / "tests/formats/1/suites.json").measured
    rate = measured.get(GROUP_FPR, "muslims", dataset=DatasetName("suite", "own"))
    assert (rate.key, rate.hits / rate.texts) == ("suites/own/bias/fpr/muslims", rate.value)
    assert not measured.each(STATISTIC)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_checkpoint_gives_its_stored_predictions(folder, tmp_path):
    again = run_audit(folder / "best.ckpt", tmp_path, "audit.split=test", "audit.explainers=[]", "audit.probes=false")
    stored = read_json(folder / "audit.json")["predictions"]
    assert again["predictions"]["toxicity"] == pytest.approx(stored["toxicity"], abs=1e-4)
