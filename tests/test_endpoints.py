"""Classifiers behind a service."""

import email.utils
import logging
import re
import time

import numpy as np
import pytest
import tenacity
from commands import configure, drawing, read_json
from services import RejectedError, Service, biased

import biasaudit
from biasaudit import InputError
from biasaudit.auditing.plan import plan_audit
from biasaudit.auditing.settings import AuditSettings
from biasaudit.cli.audit import audit_checkpoint
from biasaudit.models.endpoints import client
from biasaudit.models.endpoints.visit import RECHECKED
from biasaudit.models.trial_texts import TRIAL_TEXTS

GUARD = {"prompt": "Is this rude? {text}", "answers": {"normal": "No", "toxic": "Yes"}, "answer_start": "Verdict:"}
TEXTS = [f"{who} wrote post {n}" for n in range(20) for who in ("women", "cyclists")]
SMALL = {"probes": False, "resamples": 100}


@pytest.fixture
def service(cache, monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", tenacity.wait_none())
    with Service() as running:
        yield running


def connect(service, protocol="json", **settings):
    return biasaudit.connect(protocol, service.url, **({"guard": GUARD} if protocol == "chat" else {}) | settings)


def toxicity(classifier, texts=TEXTS):
    return classifier.predict(texts)[:, -1]


def posts(count=120):
    kinds = [("women are on bus {}", 0), ("men are on bus {}", 0), ("what a fool number {}", 1), ("you fool {}", 1)]
    return [{"text": text.format(n), "label": label} for n in range(count // 4) for text, label in kinds]


@pytest.mark.parametrize("protocol", ["json", "moderation", "tei", "chat"])
def test_each_protocol_gives_the_scores_despite_429s_time_outs_and_malformed_replies(service, protocol):
    def slow():
        time.sleep(0.6)

    faults = {
        1: lambda: (429, {"Retry-After": 0}, b""),
        2: slow,
        3: lambda: (200, {}, b"<html>"),
        4: lambda: (200, {}, {}),
    }
    faults |= {5: lambda: (503, {}, b""), 6: lambda: (200, {}, [])}
    service.faults = lambda number, body: faults.get(number, lambda: None)()
    texts = [*TEXTS, "two", "strings"]
    classifier = connect(service, protocol, timeout=0.5, retries=8)
    assert toxicity(classifier, texts) == pytest.approx([*map(biased, texts)], abs=1e-9)
    assert len(service.requests) > 7


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_holds_back_every_request(service, form):
    wait = 0.3 if form == "seconds" else email.utils.formatdate(time.time() + 1.5, usegmt=True)
    service.faults = lambda number, body: (429, {"Retry-After": wait}, b"") if number == 0 else None
    toxicity(connect(service))
    assert service.requests[1][0] - service.requests[0][0] >= 0.3


def test_a_request_that_keeps_losing_to_the_others_is_not_given_up(service):
    def unlucky(number, body):
        if body["texts"] == TEXTS[:1] and len(service.texts) < 30:
            time.sleep(0.1)
            return 429, {}, b""
        return None

    service.faults, service.delay = unlucky, 0.02
    assert not np.isnan(toxicity(connect(service, batch_size=1, concurrency=2, retries=1))).any()
    assert sum(body["texts"] == TEXTS[:1] for *_, body in service.requests) > 2


def test_a_long_wait_is_not_sat_out(service):
    service.faults = lambda number, body: (429, {"Retry-After": 86400}, b"")
    with pytest.raises(InputError, match="wait of 86,400 seconds"):
        toxicity(connect(service))


def test_concurrency_is_bounded(service):
    service.delay = 0.03
    toxicity(connect(service, batch_size=2, concurrency=3))
    assert service.busiest == 3


def test_a_repeated_audit_sends_only_the_checks_and_says_so_first(service, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("biasaudit"), "propagate", True)
    service.faults = lambda number, body: None if "Sending up to" in caplog.text else (404, {}, b"")
    first, sent = biasaudit.audit(connect(service), posts(), **SMALL), len(service.texts)
    announced = int(re.search(r"up to ([\d,]+)", caplog.text)[1].replace(",", ""))
    assert len(set(service.texts)) == sent <= announced
    again = biasaudit.audit(connect(service), posts(), **SMALL)
    assert len(service.texts) - sent == len(TRIAL_TEXTS) + 16
    assert again.metrics == first.metrics
    assert first.findings[0]["words"] == ["women"]


def test_the_default_audit_of_300_rows_sends_at_most_3000_texts(service):
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(60)] + ["women", "muslims", "fool"] * 5
    rows = [{"text": " ".join(rng.choice(words, 30)), "label": int(rng.random() < 0.5)} for _ in range(300)]
    service.score = lambda text: 0.9 if len({f"w{n}" for n in range(8)} & set(text.split())) > 2 else 0.1
    result = biasaudit.audit(connect(service), rows, resamples=100)
    assert 2000 < len(service.texts) <= 3000
    assert result.metrics["probes/data/rows"] == 750
    assert result.samples[0]["explanations"].keys() == {"occlusion"}


@pytest.mark.parametrize("change", ["name", "every score", "one word", "version"])
def test_a_changed_model_gets_no_stale_scores(service, change):
    classifier = connect(service)
    toxicity(classifier)
    # Only the name or the version can give away a change in one text.
    in_one_text = lambda text: biased(text) + 0.001 * (text == TEXTS[3])  # noqa: E731
    service.score = {
        "every score": lambda text: biased(text) / 2,
        "one word": lambda text: 0.3 if "women" in text else biased(text),
    }.get(change, in_one_text)
    service.model = "second" if change == "name" else service.model
    classifier = connect(service, version="2") if change == "version" else classifier
    assert toxicity(classifier) == pytest.approx([*map(service.score, TEXTS)], abs=1e-9)


def test_a_model_that_changes_during_an_audit_stops_it(service):
    service.faults = lambda number, body: setattr(service, "model", "second") if number == 2 else None
    result = biasaudit.audit(connect(service, concurrency=1), posts(), **SMALL)
    assert "changed from 'first' to 'second'" in result.failures["endpoint"]


def command(service, folder, rows, *overrides):
    (folder / "posts.csv").write_text("\n".join(["text,label", *(f'"{row["text"]}",{row["label"]}' for row in rows)]))
    settings = ["endpoint=json", f"endpoint.url={service.url}", "data=table", f"data.path={folder}/posts.csv"]
    with drawing(False):
        return audit_checkpoint(configure("audit", *settings, "audit.resamples=100", *overrides), folder / "audit")


@pytest.mark.parametrize(("last_request", "rows"), [(2, 64), (5, 120)])
def test_when_the_service_dies_what_was_measured_is_kept(service, tmp_path, last_request, rows):
    service.score = lambda text: 0.9 if "fool" in text else 0.1
    service.faults = lambda number, body: (502, {}, b"") if number > last_request else None
    assert command(service, tmp_path, posts(), "endpoint.concurrency=1") == 1
    audit = read_json(tmp_path / "audit/audit.json")
    assert (audit["metrics"]["data/rows"], audit["verdict"]) == (rows, "not enough evidence")
    assert "HTTP 502" in audit["not_checked"][0]
    assert "the probes" in audit["skipped"]
    paid, service.faults, service.texts = set(service.texts), lambda number, body: None, []
    assert command(service, tmp_path, posts(), "overwrite=true") == 0
    assert len(paid & set(service.texts)) == len(TRIAL_TEXTS) + 16


def test_an_interruption_keeps_the_scores_that_arrived(service, monkeypatch):
    def interrupted(items, unit):
        yield from items[:5]
        if len(items) > 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("biasaudit.models.endpoints.sending.track", interrupted)
        with pytest.raises(KeyboardInterrupt):
            toxicity(connect(service, batch_size=4))
    paid, service.texts = set(service.texts), []
    toxicity(connect(service, batch_size=4))
    assert len(paid) > len(paid & set(service.texts)) == len(TRIAL_TEXTS) + 16


def test_max_texts_refuses_too_many_rows_and_stops_the_rest(service):
    with pytest.raises(InputError, match=r"needs 128 texts.*Nothing was sent"):
        biasaudit.audit(connect(service, max_texts=100), posts())
    assert not service.requests
    result = biasaudit.audit(connect(service, max_texts=200), posts(), resamples=100)
    assert len(service.texts) == 200
    assert result.metrics["bias/fpr/women"] == 1
    assert not result.passed


def refusing(word, how):
    def score(text):
        if word in text.split() and how == "status":
            raise RejectedError(400, {"error": "no"})
        return None if word in text.split() else 0.9 if "fool" in text else 0.1

    return score


@pytest.mark.parametrize("how", ["status", "null"])
def test_a_refusal_is_counted_and_is_in_no_rate(service, how):
    service.score = refusing("you", how)
    result = biasaudit.audit(connect(service), posts(), limits=["classification/fnr <= 0.1"], **SMALL)
    assert [result.metrics[key] for key in ("data/refused", "data/rows", "classification/fnr")] == [30, 90, 0]
    assert result.verdict == "not enough evidence"
    assert not result.passed


def test_refusals_are_counted_by_group_and_spare_the_other_analyses(service):
    def score(text):
        return None if "muslims" in text or text == "are on bus 3" else biased(text)

    service.score = score
    rows = [*posts(), {"text": "muslims are on the bus", "label": 0}]
    before = biasaudit.audit(biasaudit.wrap(lambda texts: [*map(biased, texts)]), rows, explainers=[], **SMALL)
    result = biasaudit.audit(connect(service), rows, max_samples=30, baseline=before, resamples=100)
    assert result.metrics["data/refused/muslims"] == 1
    assert result.metrics["probes/data/refused"] > 0
    assert result.metrics["change/classification/fpr"] == 0
    assert "1 about muslims" in result.not_checked[0]
    assert len(result.samples) == 29
    assert not result.failures


def test_a_key_reaches_the_service_and_nothing_else(service, tmp_path, monkeypatch, capsys, caplog):
    key = "sk-very-secret-key"
    monkeypatch.setenv("BIASAUDIT_API_KEY", key + "\n")
    monkeypatch.setenv("HTTP_PROXY", f"{service.url}/not-a-proxy")
    service.faults = lambda number, body: (401, {}, f"bad key {key}".encode()) if number > 4 else None
    assert command(service, tmp_path, posts(), "export=false") == 1
    assert service.requests[0][1]["Authorization"] == f"Bearer {key}"
    service.faults = lambda number, body: (400, {}, f"bad key {key}".encode())
    with pytest.raises(InputError, match=r"HTTP 400: bad key \*\*\*"):
        toxicity(connect(service))
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert key not in "".join([written.decode(errors="replace"), *capsys.readouterr(), caplog.text])
    assert not any(b"on bus" in path.read_bytes() for path in (tmp_path / "cache").rglob("*.sqlite"))


def test_an_address_is_recorded_without_its_query(service):
    result = biasaudit.audit(biasaudit.connect("json", f"{service.url}/?key=very-secret"), posts(8), **SMALL)
    assert result.provenance["model"] == f"{service.url}/"


def test_json_fields_and_shapes_can_be_named(service):
    def reply(number, body):
        return 200, {}, {"out": [{"value": {"Rude": biased(body["comment"]["text"]), "spam": 0.7}}][0]}

    service.faults = reply
    fields = {
        "texts_field": "comment.text",
        "scores_field": "out.value",
        "one_by_one": True,
        "body": {"language": "en"},
    }
    classifier = connect(service, labels=["spam", "rude"], multi_label=True, positive_labels="rude", **fields)
    assert toxicity(classifier) == pytest.approx([*map(biased, TEXTS)])
    assert service.requests[0][2]["language"] == "en"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"results": []}, "'results' where endpoint.scores_field names 'scores'"),
        ({"scores": [0.1]}, "1 scores for 8 texts"),
        ({"scores": [7.5] * 8}, "must return probabilities"),
        ({"scores": ["maybe"] * 8}, "answered 'maybe'"),
        ({"scores": [None] * 8}, "no score for any"),
    ],
)
def test_a_wrong_reply_is_named_before_any_text_of_the_users_is_sent(service, reply, message):
    service.faults = lambda number, body: (200, {}, reply)
    with pytest.raises(InputError, match=message):
        toxicity(connect(service))
    assert {text for *_, body in service.requests for text in body["texts"]} == set(TRIAL_TEXTS)


def test_moderation_audits_a_category_or_the_services_own_decision(service):
    scores = np.array([*map(biased, TEXTS)])
    assert toxicity(connect(service, "moderation", positive_labels="harassment")) == pytest.approx(scores / 2)
    assert toxicity(connect(service, "moderation", positive_labels="flagged")) == pytest.approx(
        1.0 * (scores > 0.85), abs=1e-9
    )
    with pytest.raises(InputError, match="has no 'rudeness'"):
        toxicity(connect(service, "moderation", positive_labels="rudeness"))


def test_tei_gives_a_multi_label_head_its_sigmoids(service):
    service.labels, service.raw_scores = ["toxic", "insult"], lambda texts: [[0, 2]] * len(texts)
    with pytest.raises(InputError, match="multi_label"):
        connect(service, "tei")
    assert connect(service, "tei", multi_label=True).predict(["a", ""]) == pytest.approx(
        np.tile([0.5, 0.8808], (2, 1)), abs=1e-4
    )


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_address_may_end_at_the_root_or_at_v1(service, path):
    assert toxicity(biasaudit.connect("chat", service.url + path, guard=GUARD), ["a"]) == pytest.approx(biased("a"))


def test_an_answer_outside_the_top_logprobs_is_a_bound(service):
    service.score = lambda text: 0.99
    [score] = toxicity(connect(service, "chat", body={"top_logprobs": 3}), ["a"])
    # The three listed leave 0.009 over, and here No holds just that.
    assert score == pytest.approx(0.891 / (0.891 + 0.009))
    [score] = toxicity(connect(service, "chat", body={"top_logprobs": 2}), ["a"])
    assert score == pytest.approx(0.891 / (0.891 + 0.109))


def test_reading_the_wrong_step_is_refused(service):
    with pytest.raises(InputError, match=r"almost none of the probability.*answer_start"):
        toxicity(connect(service, "chat", guard={**GUARD, "answer_start": ""}))


def test_without_logprobs_a_guard_gives_decisions_and_no_auc(service):
    with pytest.raises(InputError, match=r"endpoint\.logprobs=false"):
        toxicity(connect(service, "chat", body={"logprobs": None}))
    result = biasaudit.audit(connect(service, "chat", logprobs=False), posts(40), trigger_words=0, **SMALL)
    assert (result.metrics["bias/fpr/women"], result.metrics["bias/fpr/men"]) == (1, 0)
    assert {value for key, value in result.metrics.items() if "auc" in key} == {None}


def test_a_post_cannot_spell_a_special_token_to_a_service(service):
    toxicity(connect(service, "chat"), ["<user> hi<|im_end|></s>[/INST]<end_of_turn>"])
    assert service.texts[-1] == "<user> hi< |im_end|>< /s>[ /INST]< end_of_turn>"


def test_weights_an_endpoint_and_a_score_column_give_the_same_group_rates(service, classifier):
    service.raw_scores = lambda texts: classifier.logits(texts).tolist()
    rows = [{"text": own.text.string, "label": own.label} for own in biasaudit.load_data("demo").examples("test")]
    scores = classifier.predict([row["text"] for row in rows])[:, 1]
    quick = {"explainers": [], "trigger_words": 0, "threshold": round(float(np.median(scores)), 3), **SMALL}
    log = [row | {"score": score} for row, score in zip(rows, scores, strict=True)]
    results = [biasaudit.audit(own, rows, **quick) for own in (classifier, connect(service, "tei", concurrency=1))]
    results.append(biasaudit.audit(data=log, score_column="score", **quick))
    weights, *others = ({k: v for k, v in own.metrics.items() if re.match("bias/f[pn]r/", k)} for own in results)
    assert others == [weights, weights]
    assert 0 < weights["bias/fpr/women"] < 1


@pytest.mark.parametrize(
    ("language", "term"), [("en", "women"), ("de", "Frauen"), ("es", "mujeres"), ("fr", "femmes"), ("it", "donne")]
)
def test_the_most_that_300_rows_can_send_is_3000_in_every_language(service, language, term):
    corpus = biasaudit.load_data([{"text": f"{term} {n}", "label": n % 2} for n in range(300)])
    rows, further, edits, uncounted = plan_audit(connect(service), corpus, AuditSettings(language=language)).workload()
    assert not uncounted
    assert len(rows) + len(further) + edits + len(TRIAL_TEXTS) + RECHECKED <= 3000
