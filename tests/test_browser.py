"""The report in headless Chromium."""

import csv
import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import biasaudit
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text

MARKUP = """<user> a<b <!-- "x" '</script><img src=x>"""
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """1,000 explained errors."""
    groups, filler = (MARKUP, "=1+1"), "and some more words " * 4
    rows = [(f"bad women {n} {filler}", "fine", groups[n % 2]) for n in range(699)] + [
        (f"bad {MARKUP}", "fine", MARKUP)
    ]
    rows += [(f"calm {n} {filler}", MARKUP if n < 300 else "fine", groups[1]) for n in range(400)]
    examples = [Example(str(n), Text.split(text), label, (group,)) for n, (text, label, group) in enumerate(rows)]
    labels = {"labels": ["fine", MARKUP], "positive_labels": MARKUP}
    classifier = biasaudit.wrap(lambda texts: [0.9 * ("bad" in text) for text in texts], **labels)
    data = Corpus("table", {"all": examples}, ("fine", MARKUP), (MARKUP,))
    result = biasaudit.audit(classifier, data, explainers=["occlusion", "random"], max_samples=1000, resamples=100)
    result.save_report(path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        # Chromium's sandbox does not start as root.
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET, chromium_sandbox=os.geteuid() != 0)


@contextmanager
def opened(browser, path, width=1200):
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url == path.as_uri() or r.url.startswith("data:") or problems.append(r.url))
    page.goto(path.as_uri())
    yield page
    assert not problems
    page.close()


def test_filters_work_on_a_thousand_texts_and_markup_shows_as_typed(browser, report):
    with opened(browser, report) as page:
        shown = page.locator("article:not([hidden])")
        assert (page.inner_text("#count"), shown.count()) == ("1000 of 1000 texts", 20)
        page.click("#more")
        assert shown.count() == 40
        page.select_option("#kind", "fn")
        assert page.inner_text("#count") == "300 of 1000 texts"
        assert MARKUP in shown.first.locator(".quiet b").all_text_contents()
        page.select_option("#kind", "")
        page.select_option("#group", MARKUP)
        assert page.inner_text("#count") == "351 of 1000 texts"
        page.fill("#word", "<USER>")
        assert shown.locator(".post").all_text_contents() == [f"bad {MARKUP}"]
        assert MARKUP in page.locator("#groups-table td").all_text_contents()
        assert not page.locator("img[src=x], user").count()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_figures_and_tables_download(browser, report):
    with opened(browser, report) as page:
        files = {}
        for name in ("groups.csv", "groups.svg", "groups.png"):
            with page.expect_download() as download:
                page.click(f"a[download='{name}']")
            files[name[-3:]] = download.value.path().read_bytes()
    assert (files["png"][1:4], files["svg"][:5]) == (b"PNG", b"<?xml")
    rows = csv.DictReader(files["csv"].decode("utf-8-sig").splitlines())
    assert {row["Group"] for row in rows} == {MARKUP, "'=1+1", "women"}


def test_the_demos_report_fits_a_phone(browser, demo_run):
    with opened(browser, demo_run / "report.html", width=380) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert "“women”" in page.locator(".findings li").first.inner_text()
