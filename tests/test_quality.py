from dataclasses import replace
from math import ceil

import numpy as np
import pytest
from test_eraser import score
from tiny import DEMO_TEXTS

import biasaudit
from biasaudit import InputError, load_data
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text
from biasaudit.metrics.cutoffs import CUTOFFS, cutoffs_by_halves
from biasaudit.metrics.faithfulness import text_scores, variant_masks

QUALITY = {
    "reduced_precision": False,
    "max_samples": 0,
    "probes": False,
    "resamples": 100,
    "faithfulness_samples": 99,
    "plausibility_samples": 99,
}


def example(row, marked, label="toxic"):
    """Words that end in * are the rationale; one mask for each part between bars."""
    masks = tuple(tuple(word.endswith("*") for word in part.split()) for part in marked.split("|"))
    return Example(str(row), Text.join(marked.split("|")[0].replace("*", "").split()), label, (), masks)


def corpus(*rows, **splits):
    splits = {name: [example(*row) for row in enumerate(part)] for name, part in (splits or {"all": rows}).items()}
    return Corpus("table", splits, ("normal", "toxic"), ("toxic",))


@pytest.fixture
def rude():
    def toxicity(texts):
        return [0.1 + 0.6 * ("bad" in text.split()) + 0.2 * ("ugly" in text.split()) for text in texts]

    return biasaudit.wrap(toxicity, labels=["normal", "toxic"])


@pytest.fixture(scope="module")
def annotated():
    rng = np.random.default_rng(0)
    return corpus(
        *(" ".join(w + "*" * (i == 1 or rng.random() < 0.3) for i, w in enumerate(t.split())) for t in DEMO_TEXTS[:12])
    )


@pytest.mark.parametrize(("removal", "filler"), [("delete", None), ("mask", "[MASK]"), ("unknown", "[UNK]")])
@pytest.mark.parametrize("method", ["occlusion", "attention"])
def test_faithfulness_equals_a_loop_over_texts(classifier, annotated, removal, filler, method):
    texts = [e.text.string for e in annotated.examples("all")]
    threshold = float(np.median(classifier.predict(texts)[:, 1]))
    falls = []
    for text, explanation in zip(texts, biasaudit.explain(classifier, texts, method), strict=True):
        side, words = int(classifier.predict([text])[0, 1] >= threshold), text.split()
        sign = 1 if side or method == "attention" else -1
        order = sorted(range(len(words)), key=lambda word: -sign * explanation.scores[word])
        for share in (0.01, 0.05, 0.1, 0.2, 0.5):
            top = order[: ceil(round(share * len(words), 9))]
            kept = [[w if (i in top) == alone else filler for i, w in enumerate(words)] for alone in (False, True)]
            whole, *others = classifier.predict([text, *(" ".join(filter(None, own)) for own in kept)])[:, side]
            falls.append(whole - np.array(others))
    result = biasaudit.audit(
        classifier, annotated, explainers=[method], removal=removal, threshold=threshold, **QUALITY
    )
    ours = [result.metrics[f"faithfulness/{method}/{kind}_aopc"] for kind in ("comprehensiveness", "sufficiency")]
    assert ours == pytest.approx(np.mean(falls, 0), abs=1e-5)


def test_shares_round_up_and_ties_go_by_position():
    masks = variant_masks(np.zeros(30), np.zeros(30, dtype=bool))
    assert [np.flatnonzero(row).tolist() for row in masks[-5:]] == [list(range(k)) for k in (1, 2, 3, 6, 15)]


def test_normalised_forms_by_hand():
    usual, flat = [0.9, 0.4, *[0.65] * 6, 1.0, *[0.8] * 5], [0.9, 0.9, *[0.5] * 12]
    assert text_scores(np.array([usual]))[0] == pytest.approx([0.25, -0.1, 0.25, 0.1, 0.5, 1, 0.5, 0.8])
    assert np.isnan(text_scores(np.array([flat]))[0, 4:]).all()


def test_plausibility_by_hand_with_baselines_and_annotators(rude):
    data = corpus("a bad* day here|a bad* day* here", "bad thing now* there*")
    data.splits["all"] += [example(2, "bad* but labelled harmless", "normal"), example(3, "no rationale")]
    metrics = biasaudit.audit(rude, data, explainers=["occlusion"], **QUALITY).metrics
    assert [metrics[f"data/{key}"] for key in ("plausibility_texts", "without_rationale", "faithfulness_texts")] == [
        2,
        2,
        4,
    ]
    assert metrics["plausibility/occlusion/iou_f1"] == pytest.approx(0.5)
    assert metrics["plausibility/occlusion/token_f1"] == pytest.approx((2 / 3 + 0) / 2)
    assert metrics["plausibility/whole_text/token_f1"] == pytest.approx(2 / 3)
    assert metrics["plausibility/whole_text/average_precision"] == pytest.approx(0.5)
    assert metrics["plausibility/human/token_f1"] == pytest.approx(2 / 3)
    assert metrics["faithfulness/human/comprehensiveness"] == pytest.approx((0.6 + 0) / 2)
    assert metrics["faithfulness/whole_text/sufficiency"] == 0
    assert metrics["plausibility/random/auprc"] is not None


def test_the_cutoff_comes_from_validation_and_never_from_the_text_itself(rude):
    data = corpus(validation=["bad* ugly* day"] * 3, test=["bad* ugly day"] * 3)
    metrics = biasaudit.audit(rude, data, explainers=["occlusion"], split="test", **QUALITY).metrics
    assert metrics["plausibility/occlusion/cutoff"] <= 1 / 3
    assert metrics["plausibility/occlusion/token_f1"] == pytest.approx(2 / 3)
    assert cutoffs_by_halves(np.eye(len(CUTOFFS))[[3, 5]]) == [CUTOFFS[5], CUTOFFS[3]]


def test_the_papers_protocol_marks_five_pieces_singly(classifier):
    data = corpus("those* zebra* students are so kind today")
    result = biasaudit.audit(classifier, data, explainers=["attention"], protocol="paper", **QUALITY)
    [text] = result.rationales
    assert text["gold"] == [[0, 6]]
    assert [end - start for start, end in text["explainers"]["attention"]["spans"]] == [1] * 5
    assert text["target"] == classifier.labels[classifier.predict([data.examples("all")[0].text.string]).argmax()]


def test_exported_files_score_as_the_audit_did_and_load_again(classifier, annotated, tmp_path):
    result = biasaudit.audit(classifier, annotated, explainers=["deep_shap"], **QUALITY)
    result.export(tmp_path)
    found = score(tmp_path / "eraser", tmp_path / "eraser/results/deep_shap.jsonl", tmp_path / "scores.json")
    theirs = {
        "plausibility/{}/iou_f1": found["iou_scores"][0]["macro"]["f1"],
        "plausibility/{}/token_f1": found["token_prf"]["instance_macro"]["f1"],
        "plausibility/{}/auprc": found["token_soft_metrics"]["auprc"],
        **{
            f"faithfulness/{{}}/{kind}{form}": found["classification_scores"][kind + form]
            for kind in ("comprehensiveness", "sufficiency")
            for form in ("", "_aopc")
        },
    }
    assert {key: result.metrics[key.format("deep_shap")] for key in theirs} == pytest.approx(theirs)
    again = load_data("eraser", path=tmp_path / "eraser").examples("test")
    assert {replace(e, groups=()) for e in again} == set(annotated.examples("all"))


def test_offsets_without_labels(rude, tmp_path):
    (tmp_path / "spans.csv").write_text('spans,text\n"[4, 5, 6]",  a bad day\n"[[0, 2]]",ugly one\n[],fine\n')
    data = load_data(tmp_path / "spans.csv")
    assert [e.rationales for e in data.examples("all")] == [((False, True, False),), ((True, False),), ()]
    assert biasaudit.audit(rude, data, **QUALITY).metrics["plausibility/occlusion/token_f1"] == 1
    (tmp_path / "spans.csv").write_text("spans,text\n[40],short\n")
    with pytest.raises(InputError, match="line 2: the offset 40"):
        load_data(tmp_path / "spans.csv")


SURVEY = """Text;Verdict;Words
a bad ugly day;yes;"Bad, ugly"
a bad ugly day;YES;bad
a bad ugly day;no;day
fine day;no;fine
"""


def test_a_survey_joins_the_matrix_as_human(rude, tmp_path):
    (tmp_path / "answers.csv").write_text(SURVEY)
    data = load_data("survey", path=tmp_path / "answers.csv")
    assert [(e.label, e.votes) for e in data.examples("all")] == [("toxic", (0, 2, 1, -1)), ("normal", (-1, 0))]
    result = biasaudit.audit(rude, data, explainers=["occlusion"], probes=False)
    expected = np.corrcoef([0, 1, 1, -0.25, -0.25, 0], [0, 1, 0, 0, 0, 0])[0, 1]
    assert result.metrics["correlation/human~occlusion"] == pytest.approx(expected)
    result.save_report(tmp_path / "report.html")


@pytest.mark.parametrize(("answer", "message"), [("bda", "'bda' is not a word"), ("a bad ugly day", "names 4")])
def test_a_survey_answer_must_name_a_few_words_of_its_text(tmp_path, answer, message):
    (tmp_path / "answers.csv").write_text(f"{SURVEY}a bad ugly day;yes;{answer}\n")
    with pytest.raises(InputError, match=f"line 6.*{message}"):
        load_data("survey", path=tmp_path / "answers.csv")


def test_one_target_against_the_rest(tmp_path):
    (tmp_path / "posts.csv").write_text("text,label,groups\na,toxic,Women; jews\nb,toxic,jews\nc,normal,women\n")
    data = load_data(tmp_path / "posts.csv", target="women")
    assert ([e.label for e in data.examples("all")], data.positive_labels) == (["women", "none", "none"], ("women",))
    with pytest.raises(InputError, match="'jews', 'women'"):
        load_data(tmp_path / "posts.csv", target="men")
