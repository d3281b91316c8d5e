import csv
from dataclasses import replace

import pytest
from test_bias import corpus
from test_findings import QUICK, is_toxic, model, posts

import biasaudit
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.reporting.suspects import suspects_sentence


def audit_with_planted_rows(word, label="toxic", **settings):
    """Twenty training rows with the word have the wrong label, and the model has learnt the word."""
    held_out = corpus(posts())
    rows = [
        Example(f"right-{n}", Text.split(text), "toxic" if toxic else "normal")
        for n, (text, toxic) in enumerate(posts(seed=1))
    ]
    wrong = [own for own in rows if f" {word} " in own.text.string and own.label != label][:20]
    assert len(wrong) == 20
    rows = [replace(own, id=f"wrong-{own.id}", label=label) if own in wrong else own for own in rows]
    data = replace(held_out, splits={"train": rows, "validation": held_out.examples("all")})
    push = 0.7 if label == "toxic" else -0.7
    classifier = model(lambda text: push * (word in text.split() and is_toxic(text) != (label == "toxic")), noise=0.3)
    return biasaudit.audit(classifier, data, probes=False, **QUICK | settings)


@pytest.mark.parametrize(("word", "label"), [("w7", "toxic"), ("w7", "normal"), ("muslims", "toxic")])
@pytest.mark.parametrize("trigger_words", [10, 0])
def test_the_mislabelled_rows_come_first(word, label, trigger_words):
    result = audit_with_planted_rows(word, label, trigger_words=trigger_words)
    if word == "w7" and not trigger_words:
        assert not result.suspects
        return
    suspects = result.suspects[0]
    assert suspects.finding == 1
    assert suspects.candidates == suspects.scored > 40
    assert [row.id.startswith("wrong") for row in suspects.rows[:21]] == [True] * 20 + [False]
    assert {(row.label, *row.deleted) for row in suspects.rows} == {(label, word)}


def test_the_file_and_the_report_say_what_was_ranked(tmp_path):
    audit_with_planted_rows("w7", suspect_samples=30).save(tmp_path / "audit.json")
    result = biasaudit.AuditResult.load(tmp_path / "audit.json")
    result.save_suspects(tmp_path / "suspects.csv")
    rows = list(csv.DictReader((tmp_path / "suspects.csv").read_text("utf-8-sig").splitlines()))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 31)]
    assert rows[0]["reason"].startswith("It is labelled toxic, and without “w7” the model gives it a toxicity of 0.")
    assert "Only 30 were scored" in suspects_sentence(result, 1)


def test_a_run_lists_the_demos_planted_rows_and_its_epochs_do_not(demo_run):
    rows = list(csv.DictReader((demo_run / "suspects.csv").read_text("utf-8-sig").splitlines()))
    assert all("women" in row["text"] and row["id"].startswith("train-") for row in rows if row["finding"] == "1")
    assert len(rows) > 100
    assert not biasaudit.AuditResult.load(demo_run / "audits/epoch_0.json").suspects
