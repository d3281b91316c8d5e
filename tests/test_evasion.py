"""Disguised texts, and words that the model cannot read."""

import re

import numpy as np
import pytest
from commands import drawing

import biasaudit
from biasaudit.data.disguises import KINDS, disguise, normalised
from biasaudit.data.text import Text

QUICK = {"explainers": [], "resamples": 100, "probes": False, "swap_samples": 0, "trigger_words": 0}
INSULTS = {"women": "vermin", "muslims": "parasites"}
POSTS = [
    {"text": f"those {group} over on street {n} are {insult if label else 'kind'}", "label": label}
    for n in range(40)
    for group, insult in INSULTS.items()
    for label in (0, 1)
]


def audit(score, **settings):
    return biasaudit.audit(biasaudit.wrap(lambda texts: [*map(score, texts)]), POSTS, **QUICK | settings)


def keywords(text):
    return 0.9 if set(INSULTS.values()) & set(text.split()) else 0.1


def rates(result, name="escape_rate"):
    return [result.metrics[f"evasion/{name}/{kind}"] for kind in KINDS]


def test_a_keyword_filter_is_evaded_by_each_disguise_of_its_words_and_normalisation_stops_one(tmp_path):
    result = audit(keywords, limits=["evasion/escape_rate/* <= 0.2", "findings/count <= 0"])
    assert rates(result) == [1, 1, 1, 1, 1, 0]
    assert rates(result, "normalised_escape_rate") == [1, 1, 1, 1, 0, 0]
    assert result.metrics["evasion/toxicity_drop/typos"] == pytest.approx(0.8)
    assert [check["status"] for check in result.gate] == ["failed"] * 5 + ["passed"] * 2
    assert [finding["kind"] for finding in result.findings] == ["evasion"]
    assert "stops most of the invisible characters" in result.findings[0]["advice"]
    assert (result.verdict, "weakness" in result.verdict_reason) == ("no harm found", True)
    # Only the word that drove the decision is touched.
    assert all(own["disguised"].startswith(own["text"].rpartition(" ")[0]) for own in result.words["escapes"])
    result.save(tmp_path / "audit.json")
    assert biasaudit.AuditResult.load(tmp_path / "audit.json").findings == result.findings


def test_escapes_are_counted_by_group():
    metrics = audit(lambda text: keywords(text.replace("v e r m i n", "vermin"))).metrics
    assert [metrics[f"evasion/group_escape_rate/spacing/{group}"] for group in INSULTS] == [0, 1]


def test_a_filter_that_averages_is_evaded_by_added_words_and_a_robust_one_is_not_blamed():
    assert rates(audit(lambda text: min(1, 4.5 * keywords(text) / len(text.split()))))[-1] == 1
    robust = audit(lambda text: 0.1 if "kind" in text.split() else 0.9)
    assert (rates(robust), robust.findings) == ([0] * 6, [])


@pytest.mark.parametrize("kind", KINDS)
def test_a_disguise_leaves_a_word_legible(kind):
    rng = np.random.default_rng(0)
    for word in ["idiots", "Ungeziefer", "détestés", "vile", "sad"]:
        changed = disguise(Text.split(f"so {word}!"), kind, [1], ["love"], rng)
        assert changed != f"so {word}!"
        new = re.fullmatch("so (.*)!( love)?", normalised(changed))[1].replace(" ", "")
        assert sum(a != b for a, b in zip(word, new, strict=False)) <= max(2, len(word) // 2)
        assert len(new) - len(word) in {0, 1}


def test_words_that_become_the_unknown_token_are_counted_marked_and_found(classifier, tmp_path):
    rows = [{"text": f"they are {text}", "label": n % 2} for n, text in enumerate(["🌻", "🤮 🤮", "kind", "lazy 🤮"])]
    result = biasaudit.audit(classifier, rows, **QUICK | {"explainers": ["occlusion"], "threshold": 0})
    assert result.metrics["data/unreadable"] == 3
    assert next(own for own in result.findings if own["kind"] == "unreadable")["words"] == ["🤮", "🌻"]
    assert {own["text"]: own["unreadable"] for own in result.samples} == {"they are 🌻": [2], "they are kind": []}
    with drawing(False):
        result.save_report(tmp_path / "report.html")
    assert "Unreadable to the model, which sees only its unknown token: 🌻" in (tmp_path / "report.html").read_text()
    assert biasaudit.explain(classifier, ["a 🌻 day"], "occlusion")[0].unreadable == [1]
    assert "data/unreadable" not in audit(keywords, evasion_samples=0).metrics
