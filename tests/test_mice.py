import random
import re

import numpy as np
import pytest
from commands import configure
from torchmetrics.functional.text import edit_distance as character_distance

import biasaudit
from biasaudit import InputError
from biasaudit.cli.train_editor import train_editor
from biasaudit.data.text import Text
from biasaudit.explainers.editor import Blanked, load_editor
from biasaudit.explainers.edits import choose_blanks, edit_distance

TEXTS = ["the women in our town seem kind", "those men are so awful today", "students are polite"]


def test_edit_distance_equals_torchmetrics():
    rng = random.Random(0)
    for _ in range(200):
        first, second = (rng.choices("abc", k=rng.randint(0, 7)) for _ in range(2))
        assert edit_distance(first, second) == character_distance("".join(first), "".join(second))


def test_each_run_of_important_words_becomes_one_sentinel():
    blanks = choose_blanks(np.array([1, 9, 8, 0, 2, 7.0]), 0.5)
    blanked = Blanked(Text.split("a b c d e f"), blanks, toxic=False)
    assert blanked.prompt(labelled=True) == "label: not toxic. input: a <extra_id_0> d e <extra_id_1>"
    assert blanked.answer() == "<extra_id_0> b c <extra_id_1> f <extra_id_2>"
    assert len(choose_blanks(np.arange(500) % 2, 0.5)) == 99


@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_every_edit_flips_and_is_described_truly(demo_run, helpers, threshold):
    classifier = biasaudit.load(demo_run)
    explanations = biasaudit.explain(classifier, TEXTS, "mice", threshold=threshold, **helpers["mice"])
    assert sum(explanation.details["flipped"] for explanation in explanations) >= 2
    for explanation in explanations:
        edits, changed = explanation.details["edits"], np.zeros(len(explanation.words))
        before, *after = classifier.predict([explanation.text, *(edit["text"] for edit in edits)])[:, 1]
        assert all((probability >= threshold) != (before >= threshold) for probability in after)
        assert [edit["probability"] for edit in edits] == pytest.approx(after, abs=1e-5)
        assert [edit["minimality"] for edit in edits] == sorted(edit["minimality"] for edit in edits)
        assert len({edit["text"] for edit in edits}) == len(edits) <= 10
        for edit in edits:
            words = list(explanation.words)
            for change in reversed(edit["changes"]):
                words[change["start"] : change["end"]] = change["words"]
                changed[change["start"] : change["end"]] += 1 / len(edits)
            assert "".join(words) == "".join(edit["text"].split())
            assert edit["minimality"] == edit_distance(explanation.words, words) / len(explanation.words)
        np.testing.assert_allclose(explanation.scores, changed)


def test_a_decision_that_nothing_changes_gives_no_edit(helpers):
    constant = biasaudit.wrap(lambda texts: [0.9] * len(texts), labels=["normal", "toxic"])
    [explanation] = biasaudit.explain(constant, TEXTS[:1], "mice", **helpers["mice"])
    assert explanation.details == {"flipped": False, "minimality": None, "fluency": None, "edits": []}
    assert "No edit" in explanation._repr_html_()


def test_the_command_trains_and_saves_an_editor(demo_run, helpers, tmp_path, capsys):
    overrides = [
        f"checkpoint={demo_run}",
        f"editor={helpers['mice']['editor']}",
        "optimizer.lr=1e-2",
        "data.max_rows=128",
    ]
    config = configure("train_editor", *overrides, "trainer.enable_progress_bar=false")
    train_editor(config, tmp_path)
    before, after = map(float, re.findall(r"\d+\.\d{3}", capsys.readouterr().out)[:2])
    assert after < 0.8 * before
    assert load_editor(str(tmp_path), biasaudit.load(demo_run).device).labelled
    with pytest.raises(InputError, match="earlier run"):
        train_editor(config, tmp_path)
