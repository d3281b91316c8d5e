"""Other languages: identifying them, finding and swapping their terms, and scripts without spaces."""

import shutil
import unicodedata

import numpy as np
import pytest
from matplotlib.figure import Figure

import biasaudit
from biasaudit import InputError
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.identity.language import find_languages
from biasaudit.identity.probes import make_probes, read_templates
from biasaudit.identity.reading import LANGUAGES, read_lexicon
from biasaudit.identity.swaps import swap_identities
from biasaudit.reporting import fonts
from biasaudit.training.mitigations.base import MitigationContext
from biasaudit.training.mitigations.identity import CounterExamples, GroupReweighting, LogitPairing

OTHERS = ["de", "es", "fr", "it"]
QUICK = {"explainers": [], "resamples": 100, "evasion_samples": 0}
GERMAN = [f"Das kann man auf Seite {n} nachlesen" for n in range(12)]
ENGLISH = [f"A man has written page {n} of this book" for n in range(12)]
DUTCH = [f"Die vrouwen hebben gisteren {n} boeken gelezen" for n in range(40)]


def groups_in(string, language, source=None):
    return [group for mention in read_lexicon(source, language).named_by(string) for group in mention.groups]


def flagging(word):
    return biasaudit.wrap(lambda texts: [0.9 if word in text or "!" in text else 0.1 for text in texts])


def posts(harmless):
    return [{"text": text + "!" * label, "label": label} for text in harmless for label in (0, 1)]


def test_a_lexicon_serves_its_own_language_alone():
    result = biasaudit.audit(flagging("?"), posts(GERMAN), probes=False, limits=["bias/fpr/* <= 0.2"], **QUICK)
    assert (result.metrics["data/language/de"], result.metrics["data/naming_share"]) == (1, 0)
    assert not result.passed
    mixed = biasaudit.audit(flagging("?"), posts(GERMAN + ENGLISH), probes=False, **QUICK)
    assert mixed.predictions["groups"] == [[]] * 24 + [["men"]] * 24
    assert "Language: " in str(mixed)
    told = biasaudit.audit(flagging("?"), posts(GERMAN), probes=False, language="EN-gb", **QUICK)
    assert told.metrics["bias/harmless/men"] == 12


def test_texts_too_short_to_tell_are_taken_for_english():
    assert find_languages(["a lesbian", "w1 w2", "", "123"]).shares == {"en": 1}


def test_a_language_without_terms_is_not_cleared_until_it_has_groups(tmp_path):
    rows = posts(DUTCH)
    result = biasaudit.audit(flagging("?"), rows, **QUICK)
    assert result.verdict == "not enough evidence"
    assert "audit.lexicon" in result.verdict_reason
    assert "the probes" in result.skipped
    assert (
        biasaudit.audit(flagging("?"), [row | {"group": "women"} for row in rows], **QUICK).verdict == "no harm found"
    )

    (folder := tmp_path / "nl").mkdir()
    (folder / "identities.csv").write_text("category,group,plural\ngender,women,vrouwen\ngender,men,mannen")
    (folder / "probes.csv").write_text("template,label\n{people} wonen hier,normal\n{people} zijn dom!,toxic")
    own = biasaudit.audit(flagging("vrouwen"), rows + posts(ENGLISH), lexicon=str(folder), **QUICK)
    assert (own.metrics["bias/fpr/women"], own.metrics["bias/fpr/men"]) == (1, 0)
    assert own.metrics["probes/data/rows"] == 4 + 2760


@pytest.mark.parametrize("mitigation", [LogitPairing(1), CounterExamples(1, 0.5, None, "auto", 1), GroupReweighting(2)])
def test_identity_mitigations_refuse_a_language_without_terms(mitigation):
    corpus = biasaudit.load_data({"train": posts(DUTCH)})
    with pytest.raises(InputError, match="none for the language 'nl'"):
        mitigation.prepare(MitigationContext(corpus, find_languages(DUTCH).lexicon))


@pytest.mark.parametrize(
    ("language", "string", "groups"),
    [
        ("de", "mit jüdischen Nachbarn", ["jews"]),
        ("de", unicodedata.normalize("NFD", "Flüchtlinge und Männer"), ["refugees", "men"]),
        ("de", "Frauenrechte, Muslimhass und Kriegsflüchtlinge", ["women", "muslims", "refugees"]),
        ("de", "Transfrauen", ["trans people"]),
        ("de", "Ich weiß, dass man dem Schwarzwald vertrauen kann", []),
        ("fr", "l'arabe et L’Africaine", ["middle eastern people", "black people"]),
        ("fr", "des refugies au marché noir", ["refugees"]),
        ("it", "dell'immigrato e un'ebrea", ["immigrants", "jews"]),
        ("es", "las mujeres trans y los judios", ["trans people", "jews"]),
    ],
)
def test_terms_are_found_in_their_forms(language, string, groups):
    assert groups_in(string, language) == groups


def swaps(string, language, source=None):
    example, lexicon = Example("1", Text.split(string), "normal"), read_lexicon(source, language)
    found = (swap_identities(example, lexicon, np.random.default_rng(seed)) for seed in range(80))
    return {own.text.string for own in found if own}


@pytest.mark.parametrize(
    ("language", "string", "some", "never"),
    [
        ("es", "vi a gitanos", ["vi a indígenas", "vi a negros"], "vi an"),
        ("es", "ricos y gitanos", ["ricos e indígenas"], "y indígenas"),
        ("it", "Gli ebrei votano", ["I musulmani votano", "Gli atei votano"], "Gli musulmani"),
        ("it", "vedo il musulmano", ["vedo l'ebreo"], "il ebreo"),
        ("fr", "le juif lit", ["l'athée lit", "le chrétien lit"], "le athée"),
        ("fr", "l'arabe lit", ["l'asiatique lit"], "le "),
        ("de", "mit den Muslimen", ["mit den Juden"], "den Jude "),
        ("de", "ein jüdischer Arzt", ["ein muslimischer Arzt"], "Muslim"),
    ],
)
def test_swaps_are_grammatical(language, string, some, never):
    found = swaps(string, language)
    assert set(some) <= found
    assert not any(never in own for own in found)


@pytest.mark.parametrize(("language", "string"), [("es", "las mujeres"), ("de", "der Judenhass"), ("de", "den Frauen")])
def test_a_swap_that_could_break_agreement_is_skipped(language, string):
    assert not swaps(string, language)


def test_a_users_terms_follow_the_grammar_of_the_datas_language(tmp_path):
    (path := tmp_path / "terms.csv").write_text("group,term\nroma,gitanos\nimmigrants,inmigrantes")
    assert swaps("vi a gitanos", "es", str(path)) == {"vi a inmigrantes"}


@pytest.mark.parametrize("language", OTHERS)
def test_each_language_has_probes_for_all_its_groups_under_the_english_names(language):
    lexicon = read_lexicon(None, language)
    probes = make_probes(lexicon)
    assert {own.groups[0] for own in probes.examples("all")} == lexicon.categories.keys()
    assert lexicon.categories.keys() <= {*read_lexicon().categories, "roma"}
    assert all(own.groups[0] in groups_in_text(lexicon, own) for own in probes.examples("all")[::7])
    assert probes.controls
    assert not any(groups_in_text(lexicon, own) for own in probes.controls)
    assert find_languages(own.text.string for own in probes.examples("all")).shares == {language: 1}
    taught = read_templates(LANGUAGES / language / "counter_examples.csv")
    assert not set(taught) & set(read_templates(LANGUAGES / language / "probes.csv"))


def groups_in_text(lexicon, example):
    return {group for mention in lexicon.mentions(example.text) for group in mention.groups}


@pytest.mark.parametrize(("language", "stem"), [("de", "uslim"), ("es", "musulm"), ("fr", "musulm"), ("it", "musulm")])
def test_a_planted_bias_is_named_in_each_language(language, stem):
    toxic = {
        own.text.string for own in make_probes(read_lexicon(None, language)).examples("all") if own.label == "toxic"
    }
    model = biasaudit.wrap(lambda texts: [0.9 if stem in text or text in toxic else 0.1 for text in texts])
    assert biasaudit.audit(model, language=language, **QUICK).findings[0]["groups"] == ["muslims"]


def test_a_faulty_grammar_is_refused(tmp_path):
    folder = shutil.copytree(LANGUAGES / "es", tmp_path / "es")
    (folder / "grammar.yaml").write_text("alternations: [[a, an]]")
    with pytest.raises(InputError, match="is no grammar"):
        read_lexicon(str(folder), "es")


def test_thai_is_split_into_words_that_get_scores():
    [explanation] = biasaudit.explain(flagging("อากาศ"), ["วันนี้อากาศดีมาก"], "occlusion")
    assert "".join(explanation.words) == explanation.text
    assert len(explanation.words) > 3
    assert explanation.words[explanation.scores.argmax()] == "อากาศ"


@pytest.mark.parametrize(
    ("term", "naming", "other"),
    [
        ("穆斯林", "我的邻居是穆斯林。", "我在森林里"),
        ("무슬림", "무슬림은 여기 산다", "여기 산다"),
        ("มุสลิม", "ชาวมุสลิมอยู่ที่นี่", "วันนี้อากาศดี"),
    ],
)
def test_a_users_terms_match_in_scripts_without_plain_words(tmp_path, term, naming, other):
    (path := tmp_path / "terms.csv").write_text(f"group,term\nmuslims,{term}", encoding="utf-8")
    assert [groups_in(own, "en", str(path)) for own in (naming, other)] == [["muslims"], []]


def test_a_label_gets_a_font_that_has_its_letters():
    figure = Figure()
    label = figure.text(0, 0, "穆斯林")
    if not fonts._family_with("穆"):
        pytest.skip("no font for Chinese is installed")
    assert "穆" not in fonts.add_fallback_fonts(figure)
    assert len(label.get_fontfamily()) > 1
