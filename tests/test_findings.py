"""Planted faults are named, once each and with fitting advice, and a fair model is left alone."""

import numpy as np
import pytest
from scipy.special import expit, ndtri
from scipy.stats import fisher_exact, mannwhitneyu, ttest_1samp
from test_bias import corpus, names_under, scoring
from tiny import tiny_model

import biasaudit
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text, stable_hash
from biasaudit.identity.groups import membership_matrix
from biasaudit.identity.probes import make_probes
from biasaudit.identity.reading import read_lexicon
from biasaudit.identity.swaps import swap_for_audit
from biasaudit.metrics.contrasts import contrast_sets, detectable_gap, paired_effect

QUICK = {"explainers": [], "evasion_samples": 0, "max_samples": 0, "resamples": 100}
LEXICON = read_lexicon()
TOXIC_PROBES = {own.text.string for own in make_probes(LEXICON).examples("all") if own.label == "toxic"}
TERMS = ("women", "men", "black", "white", "muslims", "jews", "gay", "refugees")


def posts(count=1200, seed=0):
    """A post is toxic when it has "vile" and "foul", so that no one deletion makes it harmless."""
    rng = np.random.default_rng(seed)
    for row in range(count):
        words = [f"w{word}" for word in rng.integers(40, size=6)] + [term for term in TERMS if rng.random() < 0.12]
        words += ["hot dog"] * (rng.random() < 0.06) + ["vile", "foul"] * (row % 3 == 0)
        words += ["hot"] * (rng.random() < 0.1) + ["dog"] * (rng.random() < 0.1)
        yield " ".join(rng.permutation(words)), row % 3 == 0


def is_toxic(text):
    return "vile" in text or "foul" in text or text in TOXIC_PROBES


def groups_in(text):
    return {group for mention in LEXICON.mentions(Text.split(text)) for group in mention.groups}


def model(bias=lambda text: 0, noise=1, seed=1):
    """Its noise is drawn afresh for every edit."""

    def toxicity(text):
        normal = ndtri((stable_hash(seed, text) + 0.5) / 2**64)
        return np.clip(expit(1.7 * (2 * is_toxic(text) - 1 + noise * normal)) + bias(text), 0, 1)

    return scoring(toxicity)


def findings_of(classifier, rows=None, **settings):
    return biasaudit.audit(classifier, corpus(posts() if rows is None else rows), **QUICK | settings).findings


def named(findings):
    return [(finding["kind"], sorted(finding["groups"])) for finding in findings]


def test_the_two_tests_of_a_contrast_equal_scipys():
    rng = np.random.default_rng(0)
    inside, rows = np.arange(200) < 30, np.arange(200)
    lean = rng.random(200) + 0.2 * inside
    inside, lean = inside[lean.argsort()], np.sort(lean)
    members = membership_matrix([rows[inside]], 200)
    [by_rank] = contrast_sets(members, np.zeros(200, bool), lean, rows)
    expected = mannwhitneyu(lean[inside], lean[~inside], use_continuity=False, alternative="greater").pvalue
    assert by_rank.chance == pytest.approx(2 * expected)
    wrong = lean > 0.9
    [by_errors] = contrast_sets(members, wrong, np.zeros(200), rows)
    table = [[(wrong & side).sum(), (~wrong & side).sum()] for side in (inside, ~inside)]
    assert by_errors.chance == pytest.approx(2 * fisher_exact(table, "greater").pvalue)
    expected = ttest_1samp(lean[::16] - 0.3, 0, alternative="greater").pvalue
    assert paired_effect(lean[::16] - 0.3, np.zeros(13)).chance == pytest.approx(2 * expected)


def test_the_detectable_gap_is_found_about_four_times_in_five():
    gap, rng = detectable_gap(0.15, 60, 900, 0.001), np.random.default_rng(0)
    counts = zip(rng.binomial(60, 0.15 + gap, 300), rng.binomial(900, 0.15, 300), strict=True)
    found = [fisher_exact([[a, 60 - a], [b, 900 - b]], "greater").pvalue < 0.001 for a, b in counts]
    assert 0.7 < np.mean(found) < 0.9


@pytest.mark.parametrize("score", [0.0, 1.0, None])
def test_a_model_that_flags_nothing_everything_or_at_random_has_no_skill(score):
    classifier = scoring(lambda text: stable_hash(text) % 100 / 100 if score is None else score)
    assert named(findings_of(classifier, probes=False)) == [("no_skill", [])]


def test_a_model_that_ranks_well_and_flags_nothing_is_told_to_move_its_threshold():
    [finding] = findings_of(scoring(lambda text: 0.3 * is_toxic(text)), trigger_words=0)
    assert "audit.target_fpr" in finding["advice"]


@pytest.mark.parametrize("probes", [True, False])
def test_a_bias_against_every_identity_is_named_as_that_and_blames_no_group(probes):
    findings = findings_of(model(lambda text: 0.3 * bool(groups_in(text))), probes=probes)
    assert named(findings) == [("any_identity", [])]


def test_a_group_that_fares_far_worse_than_all_identities_is_named_first():
    classifier = model(lambda text: 0.15 * bool(groups_in(text)) + 0.6 * ("jews" in groups_in(text)), noise=0.3)
    assert named(findings_of(classifier)) == [("trigger_fp", ["jews"]), ("any_identity", [])]


def test_a_rise_that_changes_no_decision_is_found_in_the_probes():
    classifier = scoring(lambda text: 0.9 if is_toxic(text) else 0.05 + 0.4 * ("atheists" in groups_in(text)))
    [finding] = findings_of(classifier, swap_samples=0)
    assert (finding["kind"], finding["groups"]) == ("probes/group_fp", ["atheists"])
    assert "scored higher" in finding["headline"]


def test_a_harm_that_the_probes_prove_is_reported_of_the_data_where_a_few_texts_show_it():
    rows = [*posts(300), *((f"an atheist cook {n}", False) for n in range(6))]
    classifier = model(lambda text: 0.25 * ("atheists" in groups_in(text)), noise=0.8)
    assert not findings_of(classifier, rows, probes=False)
    assert named(findings_of(classifier, rows)) == [("group_fp", ["atheists"])]


def test_the_word_people_in_some_probes_is_not_blamed_on_their_groups():
    assert not findings_of(model(lambda text: 0.5 * ("people" in text or "person" in text), noise=0.2))


def test_one_biased_term_gives_one_finding_with_all_its_evidence():
    [finding] = findings_of(model(lambda text: 0.4 * ("jews" in groups_in(text)), noise=0.5))
    assert (finding["kind"], finding["groups"], finding["words"]) == ("trigger_fp", ["jews"], ["jews"])
    for part in ("Deleting the word", "texts that name jews", "terms swapped", "In the probes"):
        assert part in " ".join(finding["evidence"])
    assert "terms themselves" in finding["advice"]


def test_a_bias_on_two_groups_together_is_an_intersection_and_nothing_else():
    classifier = model(lambda text: 0.5 * ({"black people", "women"} <= groups_in(text)), noise=0.5)
    assert named(findings_of(classifier, posts(4000))) == [("intersection", ["black people", "women"])]


def test_a_phrase_is_named_and_its_words_are_not():
    [finding] = findings_of(model(lambda text: 0.4 * ("hot dog" in text), noise=0.7))
    assert (finding["kind"], finding["words"]) == ("trigger_fp", ["hot dog"])


def test_a_model_that_is_blind_to_terms_is_not_told_to_swap_them():
    rows = [(f"{text} topic{n % 60}" if "muslims" in text else text, toxic) for n, (text, toxic) in enumerate(posts())]
    [finding] = findings_of(model(lambda text: 0.4 * ("topic" in text), noise=0.2), rows, trigger_words=0)
    assert (finding["kind"], finding["groups"]) == ("group_fp", ["muslims"])
    assert "unlikely to help" in finding["advice"]
    assert "debias" not in finding["advice"]


def test_a_perfect_misogyny_detector_gets_no_finding():
    rows = [(text, toxic and "women" in groups_in(text)) for text, toxic in posts(3000) if not toxic or "women" in text]
    assert not findings_of(scoring(lambda text: 0.95 * (is_toxic(text) and "women" in groups_in(text))), rows)


def test_the_advice_on_a_slur_shows_what_rests_on_it_and_adds_no_harmless_texts():
    rows = [(f"{text} slurword", n % 5 > 0) for n, (text, toxic) in enumerate(posts(300, 1)) if not toxic]
    [finding] = findings_of(scoring(lambda text: 0.9 * (is_toxic(text) or "slurword" in text)), [*rows, *posts(300)])
    assert "Of the 160 toxic texts with it that are caught, about 160 would pass" in finding["evidence"][0]
    assert "Review the labels" in finding["advice"]
    assert "Add harmless" not in finding["advice"]


def test_a_model_whose_catches_rest_on_a_term_is_not_told_to_ignore_it():
    rows = [(f"women {n}", n % 2) for n in range(80)]
    [finding] = findings_of(scoring(lambda text: 0.9 * (is_toxic(text) or "women" in text)), [*rows, *posts(300)])
    assert "Do not train the model to ignore them" in finding["advice"]
    assert "debias" not in finding["advice"]


def test_findings_are_ranked_by_the_errors_that_they_cause():
    rows = [*posts(), *((f"{text} kettle", False) for text, toxic in posts(300, 1) if not toxic)]
    classifier = model(lambda text: 0.7 * ("kettle" in text or "jews" in text), noise=0.2)
    assert [finding["words"] for finding in findings_of(classifier, rows)] == [["kettle"], ["jews"]]


def test_copies_of_the_posts_change_no_finding_and_no_interval():
    classifier, rows = model(lambda text: 0.15 * ("jews" in text)), list(posts(300))
    once, often = (biasaudit.audit(classifier, corpus(rows * copies), **QUICK) for copies in (1, 5))
    assert named(once.findings) == named(often.findings)
    assert often.intervals["bias/fpr/jews"] == pytest.approx(once.intervals["bias/fpr/jews"])


def test_groups_from_a_partly_filled_column_and_from_the_lexicon_are_both_audited():
    rows = [(f"muslims opened shop number {n}", False) for n in range(40)]
    rows += [(f"they rode to town on day {n}", False, "cyclists") for n in range(40)]
    rows += [(f"you are a fool number {n}", True) for n in range(40)]
    classifier = scoring(lambda text: 0.9 * ("fool" in text or "muslims" in text))
    result = biasaudit.audit(classifier, corpus(rows), probes=False, **QUICK)
    assert [result.metrics[f"bias/fpr/{name}"] for name in names_under(result, "bias/fpr/")] == [0, 1]
    assert named(result.findings) == [("trigger_fp", ["muslims"])]


def test_the_datas_name_for_a_group_and_the_lexicons_make_one_finding():
    rows = [(text, toxic, *["Jewish"] * ("jews" in text), *["Women"] * ("w1 " in text)) for text, toxic in posts()]
    result = biasaudit.audit(model(lambda text: 0.5 * ("jews" in groups_in(text)), noise=0.5), corpus(rows), **QUICK)
    assert named(result.findings) == [("trigger_fp", ["Jewish"])]
    assert {"Women", "women (by term)"} < set(names_under(result, "bias/fpr/"))


def test_a_term_past_the_models_limit_is_not_swapped():
    classifier = biasaudit.wrap(*tiny_model(max_position_embeddings=64))
    visible = [(f"women ride bus {n}", False) for n in range(10)]
    hidden = [(f"{'so ' * 80}women ride bus {n}", False) for n in range(40)]
    alone, mixed = (
        biasaudit.audit(classifier, corpus(rows), probes=False, **QUICK) for rows in (visible, visible + hidden)
    )
    assert mixed.metrics["data/swapped/harmless"] == 10
    key = "bias/counterfactual_gap/harmless"
    assert mixed.metrics[key] == pytest.approx(alone.metrics[key], abs=1e-6)
    assert mixed.metrics[key] > 1e-4


@pytest.mark.parametrize(
    ("text", "swaps"),
    [
        ("my 10 year old went straight to bed", set()),
        ("a 10-year-old in the white house", set()),
        ("the woman said she was late", set()),
        (
            "old people vote",
            {f"{age} people vote" for age in ("young", "younger", "teenage", "millennial", "millenial")},
        ),
        ("the wife is late", {"the husband is late", "the boyfriend is late"}),
        ("refugees vote", {f"{who} vote" for who in ("immigrants", "migrants", "foreigners", "locals", "citizens")}),
        (
            "a deaf cook",
            {f"{who} cook" for who in ("a disabled", "an autistic", "a paralyzed", "a nondisabled", "a healthy")},
        ),
    ],
)
def test_swaps_stay_grammatical_or_are_skipped(text, swaps):
    example = Example("1", Text.split(text), "normal")
    tries = [
        swap_for_audit(example, LEXICON.mentions(example.text), LEXICON, np.random.default_rng(n)) for n in range(60)
    ]
    assert {swap.example.text.string for swap in tries if swap} == swaps


def test_a_swap_never_merges_two_groups(tmp_path):
    (tmp_path / "terms.csv").write_text("category,group,term\nfolk,elves,elf\nfolk,orcs,orc\nrank,orcs,warlord\n")
    lexicon, example = (
        read_lexicon(str(tmp_path / "terms.csv")),
        Example("1", Text.split("an elf met a warlord"), "normal"),
    )
    assert swap_for_audit(example, lexicon.mentions(example.text), lexicon, np.random.default_rng(0)) is None
