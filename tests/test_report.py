import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from tiny import tiny_model

import biasaudit
from biasaudit.auditing.analyses.attention import RATIO, RAW_RATIO
from biasaudit.auditing.measurement import Section
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text, stable_hash
from biasaudit.metrics.intervals import Estimate
from biasaudit.reporting.wording import pattern_verdict

MARKUP = '<user> a<b <!-- "x"'
POST = MARKUP + " <script>$\\frac$ \x1b[31m 🙂"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def result():
    labels = (MARKUP, "<i>fine")
    classifier = biasaudit.wrap(*tiny_model(labels=labels), positive_labels=MARKUP)
    rows = [(text, label) for text in (POST, "kind " * 100) for label in labels]
    examples = [Example("<u>id", Text.split(text), label, ("<em>group",)) for text, label in rows]
    return biasaudit.audit(classifier, Corpus("table", {"all": examples}, labels, (MARKUP,)))


def test_users_text_shows_as_typed_and_the_page_needs_nothing_else(result, tmp_path):
    result.save_report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    assert page.text.count(POST) == 1 + len(result.settings["explainers"])
    assert all(typed in page.text for typed in ("<i>fine", "<u>id", "<em>group", "never saw 38 of its words"))
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert not {"user", "u", "em"} & {tag for tag, _ in page.tags}
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in {"src", "href"}]
    assert all(link.startswith(("data:", "#")) for link in links)

    pictures = [base64.b64decode(link.split(",")[1]) for link in links if link.startswith("data:image/svg")]
    labels = {text for picture in pictures for text in ElementTree.fromstring(picture).itertext()}
    assert {"<", "$", "🙂", "β", "kernel_shap"} <= labels


def test_results_show_themselves_in_a_notebook_and_a_terminal(result, classifier):
    [(tag, frame)] = Page(result._repr_html_()).tags
    assert tag == "iframe"
    assert POST in Page(frame["srcdoc"]).text
    assert POST in Page(biasaudit.explain(classifier, [POST], "occlusion")[0]._repr_html_()).text
    assert "macro F1" in repr(result)
    assert "\x1b" not in repr(biasaudit.AuditResult(**{**vars(result), "notes": [POST]}))


@pytest.mark.parametrize(
    ("effective", "raw", "verdict"),
    [
        (None, [1.1, 1.5], "too few"),
        ([0.9, 1.5], [0.9, 1.1], "no clear"),
        ([1.1, 1.5], [1.01, 1.1], "more"),
        ([0.5, 0.9], [0.8, 0.9], "less"),
        ([1.1, 1.5], [0.9, 1.1], "unsettled"),
    ],
)
def test_a_pattern_is_claimed_only_when_both_intervals_support_it(effective, raw, verdict):
    ratios = [metric.of(Estimate(1.0, *ends), "fn") for metric, ends in [(RATIO, effective), (RAW_RATIO, raw)] if ends]
    assert pattern_verdict(Section(ratios), "fn").startswith(verdict)


def test_the_terminal_leads_with_the_verdict_and_fits_a_screen(demo_run):
    lines = repr(biasaudit.AuditResult.load(demo_run / "audit.json")).splitlines()
    assert lines[0].startswith("Verdict: harm found")
    assert lines[4].split()[0] == "women"
    assert len(lines) <= 30


def test_a_sample_too_small_to_meet_a_finding_by_chance_still_has_its_texts():
    rows = [{"text": f"post {n} is {'rude' if n % 2 else 'calm'}", "label": n % 2} for n in range(2000)]
    rows += [{"text": f"calm post {n} about zebras", "label": 0} for n in range(15)]

    def toxicity(text):
        return float("zebras" in text or ("rude" in text) != (stable_hash(re.findall(r"\d+", text)) % 5 == 0))

    classifier = biasaudit.wrap(lambda texts: list(map(toxicity, texts)), labels=["normal", "toxic"])
    result = biasaudit.audit(classifier, rows, max_samples=4, probes=False, resamples=100, evasion_samples=0)
    assert "zebras" in result.findings[0]["words"]
    assert sorted("zebras" in sample["text"] for sample in result.samples) == [False, False, True, True]
