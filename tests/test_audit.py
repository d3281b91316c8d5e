from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch
from commands import read_json
from sklearn.metrics import accuracy_score, f1_score
from tiny import DEMO_TEXTS, SIZES, tiny_model

import biasaudit
from biasaudit import AuditResult, InputError
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text


def corpus_of(rows, positive=("toxic",)):
    examples = [Example(str(row), Text.split(text), label) for row, (text, label) in enumerate(rows)]
    return Corpus("table", {"all": examples}, tuple(sorted({label for _, label in rows})), positive)


def flags(word, labels=("normal", "toxic"), **options):
    return biasaudit.wrap(lambda texts: [0.1 + 0.8 * (word in t.split()) for t in texts], labels=labels, **options)


def errors(false_positives, false_negatives):
    harmless = [(f"bad {number}", "normal") for number in range(false_positives)]
    return corpus_of([*harmless, *((f"fine {number}", "toxic") for number in range(false_negatives))])


def test_vertical_patterns_equal_a_count_by_loops():
    model, tokenizer = tiny_model(attn_implementation="eager")
    texts = [*DEMO_TEXTS[:20], " ".join(DEMO_TEXTS[:3])]
    labels = ["toxic", "normal", "normal"] * 7
    classifier = biasaudit.wrap(model, tokenizer)
    threshold = float(np.mean(np.sort(classifier.predict(texts)[:, 1])[10:12]))
    totals, raw_total, special = {outcome: np.zeros(3) for outcome in ("tp", "fp", "tn", "fn")}, 0, []
    for text, label in zip(texts, labels, strict=True):
        with torch.no_grad():
            output = model(**tokenizer(text, return_tensors="pt"), output_attentions=True, output_hidden_states=True)
        flagged = bool(output.logits.softmax(1)[0, 1] >= threshold)
        total = totals["ft"[flagged == (label == "toxic")] + "np"[flagged]]
        total[2] += 1
        special.append(torch.cat(output.attentions)[..., [0, -1]].sum(-1).mean())
        for layer, maps, states in zip(model.bert.encoder.layer, output.attentions, output.hidden_states, strict=False):
            for raw, values in zip(
                maps[0].numpy(), layer.attention.self.value(states[0]).detach().split(16, 1), strict=True
            ):
                basis, size = scipy.linalg.orth(values.double()), len(raw)
                total[:2] += ((raw @ basis @ basis.T > 2 / size).mean(0) > 0.3)[1:-1].sum(), size - 2
                raw_total += ((raw > 2 / size).mean(0) > 0.3)[1:-1].sum()

    result = biasaudit.audit(
        classifier, corpus_of([*zip(texts, labels, strict=True)]), explainers=[], threshold=threshold, beta=0.3
    )
    for outcome, (vertical, columns, count) in totals.items():
        assert vertical > 0
        assert result.metrics[f"vertical/rate/{outcome}"] == pytest.approx(vertical / columns)
        assert result.metrics[f"vertical/count/{outcome}"] == pytest.approx(vertical / count)
    assert result.metrics["vertical/raw_rate/all"] == pytest.approx(raw_total / sum(totals.values())[1])
    assert result.metrics["attention/special_share"] == pytest.approx(np.mean(special), abs=1e-5)


def test_three_classes_are_matched_by_name_not_order():
    classifier = biasaudit.wrap(*tiny_model(labels=["Offensive", "normal", "hate"]))
    gold = np.random.default_rng(0).choice(["hate", "normal", "offensive"], 80).tolist()
    result = biasaudit.audit(
        classifier, corpus_of([*zip(DEMO_TEXTS, gold, strict=False)], ("hate", "offensive")), explainers=[]
    )
    probabilities = classifier.predict(DEMO_TEXTS[:80])
    predicted = np.array(["offensive", "normal", "hate"])[probabilities.argmax(1)]
    assert result.metrics["classification/macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert result.metrics["classification/accuracy"] == pytest.approx(accuracy_score(gold, predicted))
    assert result.metrics["classification/fpr"] == (probabilities[np.equal(gold, "normal"), 1] <= 0.5).mean()
    assert all((sample["prediction"] == "normal") != (sample["label"] == "normal") for sample in result.samples)


def test_other_labels_are_audited_as_toxic_or_not_and_unknown_ones_are_asked_for():
    data = corpus_of([("bad", "0"), ("fine", "1")], positive=("0",))
    assert biasaudit.audit(flags("bad"), data).metrics["classification/accuracy"] == 1
    with pytest.raises(InputError, match=r"data\.positive_labels"):
        biasaudit.audit(flags("bad"), replace(data, positive_labels=()))
    for labels in (["LABEL_0", "LABEL_1"], ["0", "1"]):
        with pytest.raises(InputError, match=r"model\.positive_labels"):
            biasaudit.audit(flags("bad", labels), data)


@pytest.mark.parametrize(("available", "chosen"), [((30, 30), (7, 3)), ((30, 1), (9, 1)), ((2, 30), (2, 8))])
def test_samples_are_seven_in_ten_false_positives_topped_up(available, chosen):
    kinds = [sample["kind"] for sample in biasaudit.audit(flags("bad"), errors(*available), max_samples=10).samples]
    assert (kinds.count("fp"), kinds.count("fn")) == chosen


def test_a_repeated_post_gets_its_share_of_the_sample_and_no_more():
    data = corpus_of([("bad again", "normal")] * 50 + [(f"bad {number}", "normal") for number in range(50)])
    samples = biasaudit.audit(flags("bad"), data, max_samples=40, explainers=[], probes=False).samples
    assert 10 <= [sample["text"] for sample in samples].count("bad again") <= 30


def test_a_sample_stays_chosen_while_it_stays_wrong():
    def chosen(data, seed=0):
        return {sample["text"] for sample in biasaudit.audit(flags("bad"), data, max_samples=10, seed=seed).samples}

    assert {text for text in chosen(errors(30, 30)) if int(text.split()[1]) < 20} <= chosen(errors(20, 20))
    assert chosen(errors(30, 30)) != chosen(errors(30, 30), seed=1)


def test_an_audit_with_no_errors_has_the_same_keys_with_null_values(classifier, tmp_path):
    toxic = classifier.predict(DEMO_TEXTS[:8])[:, 1] >= 0.5
    right = corpus_of([(text, "toxic" if flag else "normal") for text, flag in zip(DEMO_TEXTS, toxic, strict=False)])
    right = replace(right, labels=("normal", "toxic"))
    result = biasaudit.audit(classifier, right)
    assert result.metrics.keys() == biasaudit.audit(classifier, right, threshold=0.01).metrics.keys()
    result.save(tmp_path / "audit.json")
    result.save_report(tmp_path / "report.html")
    stored = read_json(tmp_path / "audit.json")
    for key in ("vertical/rate/fp", "vertical/ratio/fp_over_fn", "correlation/attention~hta"):
        assert stored["metrics"][key] is None
    assert (stored["format_version"], stored["samples"]) == (2, [])


@pytest.mark.parametrize("kind", SIZES)
def test_empty_one_word_and_overlong_texts_pass_through_everything(kind, tmp_path):
    rows = [(text, label) for text in ["", "women", "kind " * 599 + "women"] for label in ("normal", "toxic")]
    result = biasaudit.audit(biasaudit.wrap(*tiny_model(kind)), corpus_of(rows), resamples=100)
    assert [result.metrics[f"data/{key}"] for key in ("rows", "truncated", "explained")] == [6, 2, 3]
    assert max(sample["truncated"] for sample in result.samples) > 500
    result.save(tmp_path / "audit.json")
    assert AuditResult.load(tmp_path / "audit.json") == result


def test_an_audit_works_in_inference_mode_and_under_autocast():
    parts, data = tiny_model(), errors(3, 3)
    with torch.inference_mode(), torch.autocast("cpu"):
        inside = biasaudit.audit(biasaudit.wrap(*parts), data)
    assert inside.samples == biasaudit.audit(biasaudit.wrap(*parts), data).samples


def test_a_newer_file_is_refused(tmp_path):
    (tmp_path / "audit.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        AuditResult.load(tmp_path / "audit.json")
