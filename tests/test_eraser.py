import json
from math import log

import numpy as np
import pytest
from commands import read_json
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

from biasaudit import InputError, load_data
from biasaudit.cli.eraser import main
from biasaudit.metrics.plausibility import ranking


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, part in parts for key, leaf in flat(part, f"{path}/{name}").items()}


def score(folder, results, output, *flags, split="test"):
    main(["--data_dir", str(folder), "--split", split, "--results", str(results), "--score_file", str(output), *flags])
    return read_json(output)


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def spans(*pairs, **more):
    return [{"start_token": start, "end_token": end, **more} for start, end in pairs]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in "ab":
        (tmp_path / "docs" / name).write_text("one two three\nfour five six\n")
    evidences = {"a": spans((0, 2), docid="a"), "b": spans((0, 1), (3, 6), docid="b")}
    annotations = [{"annotation_id": n, "classification": "toxic", "evidences": [e]} for n, e in evidences.items()]
    write_lines(tmp_path / "test.jsonl", annotations)
    return tmp_path


def result(name, *pairs, label="toxic", **more):
    rationale = {"docid": name, "hard_rationale_predictions": spans(*pairs)}
    return {"annotation_id": name, "classification": label, "rationales": [rationale], **more}


def test_the_reference_scorers_file_is_matched_key_for_key(public_data, tmp_path):
    source = public_data / "eraser"
    ours = score(source, source / "predictions.jsonl", tmp_path / "scores.json", "--strict")
    assert flat(ours) == pytest.approx(flat(read_json(source / "expected_scores.json")), abs=1e-9)


def test_by_hand_with_an_empty_first_rationale_and_a_label_absent_from_the_gold(folder):
    scores = {"classification_scores": {"toxic": 0.5, "normal": 0.5}}
    scores["comprehensiveness_classification_scores"] = {"normal": 0.75, "toxic": 0.25}
    results = [result("a", label="normal", **scores), result("b", (2, 6), (1, 2), **scores)]
    found = score(folder, write_lines(folder / "results.txt", results), folder / "scores.json")
    assert found["iou_scores"][0]["macro"] == pytest.approx({"p": 1 / 2, "r": 1 / 4, "f1": 1 / 3})
    assert found["token_prf"]["instance_macro"]["f1"] == pytest.approx((0 + 2 * 3 / (5 + 4)) / 2)
    classes = found["classification_scores"]
    assert (classes["accuracy"], classes["comprehensiveness"], classes["sufficiency"]) == (0.5, 0, None)
    assert classes["comprehensiveness_kl"] == pytest.approx(0.75 * log(1.5) + 0.25 * log(0.5))


@pytest.mark.parametrize(
    ("results", "flags", "message"),
    [
        ([result("a")], [], "lacks annotations: 'b'"),
        ([result("a"), result("a"), result("b")], [], "repeats"),
        ([result("a", (0, 7)), result("b")], [], "outside its document"),
        ([result("a"), {"id": "b"}], [], "does not follow ERASER's format"),
        ([result("a"), result("b")], ["--strict"], "needs soft"),
    ],
)
def test_bad_results_are_refused(folder, results, flags, message):
    with pytest.raises(SystemExit, match=message):
        score(folder, write_lines(folder / "results.txt", results), folder / "scores.json", *flags)
    assert not (folder / "scores.json").exists()


def test_the_score_file_cannot_replace_an_input(folder):
    results = write_lines(folder / "results.txt", [result("a"), result("b")])
    with pytest.raises(SystemExit, match="one of the inputs"):
        score(folder, results, results)


def test_a_folder_loads_as_data(folder):
    first, second = load_data("eraser", path=folder).examples("test")
    assert first.text.words == ["one", "two", "three", "four", "five", "six"]
    assert second.rationales == ((True, False, False, True, True, True),)
    (folder / "docs/b").unlink()
    with pytest.raises(InputError, match="missing document 'b'"):
        load_data("eraser", path=folder)


@pytest.mark.filterwarnings("ignore:No positive class")
@pytest.mark.parametrize("seed", range(40))
def test_soft_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    gold, scores = rng.random(size := rng.integers(1, 12)) < 0.4, rng.integers(0, 5, size).astype(float)
    precision, recall, _ = precision_recall_curve(gold, scores)
    mixed = 0 < gold.sum() < size
    others = [measure(gold, scores) if mixed else np.nan for measure in (average_precision_score, roc_auc_score)]
    assert ranking(gold, scores) == pytest.approx([auc(recall, precision), *others], nan_ok=True)
