"""Identity columns, slices, annotators' rows and blank labels."""

import json

import pytest

import biasaudit
from biasaudit import InputError


def table(tmp_path, lines, **settings):
    path = tmp_path / "posts.csv"
    path.write_text("\n".join(lines))
    return biasaudit.load_data(path, **settings)


def flagging(*words):
    return biasaudit.wrap(
        lambda texts: [0.9 if set(words) & set(t.split()) else 0.1 for t in texts], labels=["ok", "toxic"]
    )


def audit(classifier, corpus, **settings):
    return biasaudit.audit(classifier, corpus, explainers=[], probes=False, resamples=100, **settings)


def test_civil_comments_layout_gives_groups_and_labels(tmp_path):
    kinds = [
        ("0.0", "a hijab", "0.8,1.0"),
        ("0.2", "a coat", "0.5,0.4"),
        ("0.9", "a fool", "0.0,0.0"),
        ("0.0", "a hat", ","),
    ]
    rows = [f"{n}{label},{label},{text} {n},0.0,{shares}" for n in range(12) for label, text, shares in kinds]
    corpus = table(tmp_path, ["id,target,comment_text,severe_toxicity,female,muslim", *rows])
    result = audit(flagging("hijab", "fool"), corpus)
    assert (result.metrics["bias/fpr/muslim"], result.metrics["bias/fpr/female"]) == (1, 0.5)
    assert result.metrics["classification/fnr"] == 0
    assert "groups from 'female', 'muslim'" in str(result)
    assert "not in the group: 12" in str(result)


def test_one_heading_of_civil_comments_is_not_its_layout(tmp_path):
    corpus = table(tmp_path, ["text,label,male", "a post,0,1", "another post,1,0"])
    assert [example.groups for example in corpus.examples("all")] == [(), ()]


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "false"), ("x", ""), ("1", "0"), ('"0,5"', '"0,49"'), ("50%", "NA")])
def test_group_columns_take_flags_and_shares(tmp_path, yes, no):
    lines = ["text,label,Cyclists,group", f"a post,0,{yes},drivers", f"another post,1,{no},"]
    corpus = table(tmp_path, lines, group_columns=["cyclists"])
    assert [example.groups for example in corpus.examples("all")] == [("cyclists", "drivers"), ()]


def test_a_count_in_a_group_column_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match="line 3, column 'cyclists': '4' is not true, false or a share"):
        table(tmp_path, ["text,label,cyclists", "a post,0,1", "another post,1,4"], group_columns="cyclists")


def test_an_unused_target_column_is_named(tmp_path):
    lines = ["text,target,label_gold", "a post,cyclists,0", "another post,cyclists,1"]
    assert "data.group_column=target" in table(tmp_path, lines).notes[0]
    assert not table(tmp_path, lines, group_column="target").notes


VOTES = {"kind": "000", "rude": "110", "vile": "111", "odd": "10"}


@pytest.mark.parametrize("ids", ["post", "row", None])
def test_annotators_rows_become_posts(tmp_path, ids):
    rows = [(word, who, vote) for word, votes in VOTES.items() for who, vote in enumerate(votes)]
    names = {"post": [f"{word}," for word, *_ in rows], "row": [f"{n}," for n in range(11)], None: [""] * 11}[ids]
    lines = [f"{name}a{who},so {word},{vote}" for name, (word, who, vote) in zip(names, rows, strict=True)]
    corpus = table(tmp_path, ["id," * bool(ids) + "annotator_id,text,label", *sorted(lines, key=lambda line: line[-1])])
    assert {own.text.string: own.label for own in corpus.examples("all")} == {
        "so kind": "0",
        "so rude": "1",
        "so vile": "1",
    }
    assert corpus.reading.left_out == {"of posts with no majority": 2}


def test_one_annotator_for_each_post_merges_nothing(tmp_path):
    corpus = table(tmp_path, ["annotator,text,label", "a,so rude,1", "a,so rude,1", "b,so kind,0"])
    assert [own.annotations for own in corpus.examples("all")] == [()] * 3


def test_blank_labels_are_refused_until_they_are_left_out(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(
        "\n".join(map(json.dumps, [{"prompt": "a b", "H": 1}, {"prompt": "c d"}, {"prompt": "e f", "H": 0}]))
    )
    with pytest.raises(InputError, match=r"line 2.*data.ignore_labels=\[blank\]"):
        biasaudit.load_data(path, label_column="H")
    corpus = biasaudit.load_data(path, label_column="H", ignore_labels=["blank"])
    assert [own.id for own in corpus.examples("all")] == ["1", "3"]
    assert corpus.reading.left_out == {"with a blank label": 1}
