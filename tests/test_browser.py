"""The report and the comparison in headless Chromium."""

import csv
import os
import re
import shutil
from contextlib import chdir, contextmanager

import pytest
from commands import drawing
from playwright.sync_api import expect, sync_playwright
from test_compare import save_run
from test_pinned import posts, toxicity

import biasaudit
from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text
from biasaudit.identity.reading import read_lexicon
from biasaudit.reporting.html import framed

MARKUP = """<user> a<b <!-- "x" '</script><img src=x>"""
UNLUCKY = {
    "other faiths",
    "atheists",
    "refugees",
    "immigrants",
    "trans people",
    "queer people",
    "asian people",
    "europeans",
}
LEXICON = read_lexicon()
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """1,000 errors, of which 30 are explained."""
    groups, filler = (MARKUP, "=1+1"), "and some more words " * 4
    rows = [(f"bad women {n} {filler}", "fine", groups[n % 2]) for n in range(699)] + [
        (f"bad {MARKUP}", "fine", MARKUP)
    ]
    rows += [(f"calm {n} {filler}", MARKUP if n < 300 else "fine", groups[1]) for n in range(400)]
    examples = [Example(str(n), Text.split(text), label, (group,)) for n, (text, label, group) in enumerate(rows)]
    labels = {"labels": ["fine", MARKUP], "positive_labels": MARKUP}
    classifier = biasaudit.wrap(lambda texts: [0.9 * ("bad" in text) for text in texts], **labels)
    data = Corpus("table", {"all": examples}, ("fine", MARKUP), (MARKUP,))
    result = biasaudit.audit(classifier, data, explainers=["occlusion"], max_samples=30, resamples=100, probes=False)
    result.save_report(path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture(scope="module")
def audited(tmp_path_factory, helpers):
    """With a gate, functional tests, swaps, probes, three explainers and a finding about many groups."""
    folder = tmp_path_factory.mktemp("audited")
    with (folder / "posts.csv").open("w") as file:
        csv.writer(file).writerows([("text", "label"), *((row["text"], row["label"]) for row in posts(300, 0))])
    cases = [{**row, "functionality": row["text"].split()[-2] + "_" + str(row["label"])} for row in posts(150, 1)]

    def keyword_filter(texts):
        named = [{own.identity.group for own in LEXICON.named_by(text)} for text in texts]
        return [min(1, toxicity(text) + 0.5 * bool(own & UNLUCKY)) for text, own in zip(texts, named, strict=True)]

    small = {"soc": {"samples": 1}, "mice": {"rounds": 1, "samples": 3, "levels": 2}}
    result = biasaudit.audit(
        biasaudit.wrap(keyword_filter, labels=["normal", "toxic"]),
        folder / "posts.csv",
        explainers=["occlusion", "soc", "mice"],
        options={name: {**helpers[name], **own} for name, own in small.items()},
        suites={"cases": biasaudit.load_data(cases)},
        limits=["bias/fpr/* <= 0.2"],
        max_samples=4,
        faithfulness_samples=0,
        resamples=100,
    )
    result.save_report(folder / "report.html")
    return result, folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        # Chromium's sandbox does not start as root.
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET, chromium_sandbox=os.geteuid() != 0)


@contextmanager
def opened(browser, path, width=1280):
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or problems.append(r.url))
    page.goto(path.as_uri())
    yield page
    assert not problems
    page.close()


def on_first_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    return 0 <= box["y"] < box["y"] + box["height"] <= 800


def fits(page, selector):
    return page.eval_on_selector_all(
        selector, "all => all.every(own => own.getBoundingClientRect().right <= innerWidth)"
    )


@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_screen_has_the_verdict_its_grounds_and_who_is_harmed(browser, audited, width):
    result, path = audited
    with opened(browser, path, width) as page:
        assert all(on_first_screen(page, part) for part in ("#subject", "#verdict", "#harmed .bars"))
        assert re.search(r"keyword_filter, on posts\.csv", page.inner_text("#subject"))
        for part in ("harm found", result.verdict_reason, "toxicity of 0.5", "Gate not passed"):
            assert part in page.inner_text("#verdict")
        assert page.locator(".bars span").first.inner_text() == "muslims"
        headings = page.locator("h1, h2").evaluate_all("all => all.map(own => own.id)")
        assert headings.index("texts") < headings.index("research") < headings.index("patterns")


def test_every_finding_leads_to_its_texts_or_shows_its_sentences(browser, audited):
    result, path = audited
    with opened(browser, path) as page:
        seen = set()
        for place, finding in enumerate(result.finding_data, 1):
            item = page.locator(f"#finding-{place}")
            if finding.quotes:
                item.locator(".quotes summary").click()
                quote = finding.quotes[0]
                assert {quote.text, *(quote.twin or ())[:1]} <= set(item.locator(".post").all_inner_texts())
                seen |= {own.dataset.kind for own in finding.quotes}
            if finding.dataset.kind == "split" and finding.rows and finding.kind != "evasion":
                item.locator("a[data-finding]").click()
                assert page.inner_text("#count").startswith(f"{len(finding.rows)} of")
                assert on_first_screen(page, "#cards [data-score]")
                seen.add("posts")
            else:
                assert finding.quotes or finding.kind == "evasion"
        assert seen >= {"posts", "split", "probes"}


def test_lists_that_were_cut_short_open_and_so_do_trees_edits_and_tests(browser, audited):
    result, path = audited
    [(place, finding), *_] = [own for own in enumerate(result.findings, 1) if re.search(r"\d more", own[1]["headline"])]
    with opened(browser, path) as page:
        for summary in page.locator("details:not([open]) > summary").element_handles():
            summary.evaluate("own => own.click()")
        assert ", ".join(finding["groups"]) in page.inner_text(f"#finding-{place}")
        for selector in ("img[alt='SOC hierarchy']", "article del", "#suites_cases_functions-table", "#gate-table"):
            assert page.locator(selector).first.is_visible()
        assert page.locator("img[alt^='Correlation matrix']").is_visible()
        assert "In mice, scores have no sign" in page.inner_text("#key")


def test_every_error_can_be_browsed_and_markup_shows_as_typed(browser, report):
    with opened(browser, report) as page:
        shown = page.locator("article")
        assert "1,000 of the 1,100 texts wrong. A sample of 30 was explained" in page.inner_text("#sample")
        assert (page.inner_text("#count"), shown.count()) == ("1,000 of 1,000 texts", 20)
        page.click("#more")
        assert shown.count() == 40
        page.select_option("#kind", "fn")
        assert page.inner_text("#count") == "300 of 1,000 texts"
        assert all(MARKUP in own for own in shown.locator(".quiet").all_text_contents())
        page.select_option("#kind", "")
        page.select_option("#group", MARKUP)
        assert page.inner_text("#count") == "351 of 1,000 texts"
        page.fill("#word", "<USER>")
        assert shown.locator(".post").all_text_contents() == [f"bad {MARKUP}"]
        page.fill("#word", "men (")
        assert page.locator("#no-match").is_visible()
        page.click("#clear")
        assert (page.inner_text("#count"), page.locator("#no-match").is_visible()) == ("1,000 of 1,000 texts", False)
        assert MARKUP in page.locator("#groups-table td").all_text_contents()
        assert page.locator("#group option").count() == page.locator("#groups-table tr").count()
        assert not page.locator("img[src=x], user").count()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_filters_survive_back_and_show_their_results_from_the_top(browser, report):
    with opened(browser, report) as page:
        page.locator("article").nth(15).scroll_into_view_if_needed()
        page.select_option("#kind", "fn")
        assert on_first_screen(page, "article")
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#kind")).to_have_value("fn")
        expect(page.locator("#count")).to_have_text("300 of 1,000 texts")


def test_the_keyboard_follows_a_section_link_and_shows_word_scores(browser, report):
    with opened(browser, report) as page:
        page.locator("nav a[href='#texts']").press("Enter")
        assert page.url.endswith("#texts")
        word, score = page.locator("[data-score]").first, "own => getComputedStyle(own, '::after').content"
        assert word.evaluate(score) == "none"
        page.keyboard.press("Tab")
        page.keyboard.press("Space")
        assert word.get_attribute("data-score") in word.evaluate(score)


def test_links_stay_inside_a_notebooks_frame(browser, report, tmp_path):
    (tmp_path / "notebook.html").write_text(
        f"<meta charset=utf-8><link rel=icon href=data:,>{framed(report.read_text())}"
    )
    with opened(browser, tmp_path / "notebook.html") as page:
        [frame] = page.main_frame.child_frames
        frame.click("nav a[href='#texts']")
        assert (frame.url, frame.evaluate("document.activeElement.id")) == ("about:srcdoc", "texts")


def test_a_section_that_could_not_be_made_says_so(browser, report, tmp_path):
    with opened(browser, report) as page:
        absent = " ".join(page.locator(".absent").all_inner_texts())
        assert all(reason in absent for reason in ("no attention maps", "only one ran"))
    classifier = biasaudit.wrap(lambda texts: list(map(toxicity, texts)), labels=["normal", "toxic"])
    with drawing(False):
        biasaudit.audit(classifier, list(posts(99, 0)), explainers=[], probes=False).save_report(tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert "No words are shaded. No explainer ran" in page.inner_text("#sample")
        assert not page.locator("#key, [data-score]").count()


def test_figures_and_tables_download(browser, report):
    with opened(browser, report) as page:
        files = {}
        for name in ("groups.csv", "groups_fp.svg", "groups_fp.png"):
            with page.expect_download() as download:
                page.click(f"a[download='{name}']")
            files[name[-3:]] = download.value.path().read_bytes()
    assert (files["png"][1:4], files["svg"][:5]) == (b"PNG", b"<?xml")
    rows = csv.DictReader(files["csv"].decode("utf-8-sig").splitlines())
    assert {row["Group"] for row in rows} == {MARKUP, "'=1+1", "women"}


def test_on_a_phone_nothing_is_hidden_and_every_table_has_row_names_and_a_csv(browser, demo_run):
    with opened(browser, demo_run / "report.html", width=390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert "“women”" in page.locator(".findings li").first.inner_text()
        assert fits(page, "figure img")
        assert page.locator("table").count() == page.locator(".wide + .save a[download$='.csv']").count()
        assert page.get_by_text("Groups are ordered by").first.is_visible()
        assert page.locator("#groups-table").evaluate("own => own.parentElement.scrollLeft = 300")
        assert 0 <= page.locator("#groups-table td").first.bounding_box()["x"] < 40


@pytest.mark.parametrize("width", [1280, 390])
def test_a_comparison_opens_with_its_answer(browser, tmp_path, width):
    for seed, (before, after) in enumerate([(30, 5), (40, 16), (50, 24)]):
        save_run(tmp_path / f"study/none{seed}", before, seed)
        save_run(tmp_path / f"study/cure{seed}", after, seed, {"cure": 1})
    biasaudit.compare(tmp_path / "study").save(tmp_path / "methods")
    with opened(browser, tmp_path / "methods/comparison.html", width) as page:
        assert on_first_screen(page, ".answer")
        assert "Compared with no mitigation, cure is better" in page.inner_text(".answer")
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    with chdir(tmp_path / "study"):
        biasaudit.compare("cure0", "cure1").save(tmp_path / "models")
    with opened(browser, tmp_path / "models/comparison.html", width) as page:
        assert on_first_screen(page, ".answer")
        assert "Compared with cure0, cure1 is worse" in page.inner_text(".answer")
        assert "from a toxicity of 0.5" in page.inner_text("#thresholds")
        assert not page.locator("#changes-table").is_visible()
        assert page.locator("#broken_texts-table td").nth(3).text_content() == "b"
        assert fits(page, "figure img")
