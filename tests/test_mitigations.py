import re
from collections import Counter
from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from commands import UNAUDITED, configure, read_json, run_train, wandb_history
from tiny import tiny_model

import biasaudit
from biasaudit import InputError
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.identity.counter_sentences import CounterSentences
from biasaudit.identity.probes import make_probes, read_templates
from biasaudit.identity.reading import ENGLISH, read_lexicon
from biasaudit.identity.swaps import swap_identities
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.mitigations.attention import AttentionEntropy, AttentionPeak, RationaleSupervision
from biasaudit.training.mitigations.base import MitigationContext, Step
from biasaudit.training.mitigations.identity import CounterExamples, GroupReweighting, LogitPairing
from biasaudit.training.mitigations.recipes import build_mitigations
from biasaudit.training.rows import Batch, Row, make_batch

LEXICON = read_lexicon()
MAPS = torch.tensor([[0.5, 0.5, 0, 0], [0.7, 0.3, 0, 0], [0.3, 0.4, 0.3, 0], [0, 1, 0, 0]])[None, None]
BATCH = Batch(
    None, torch.tensor([[1, 1, 1, 0]]).bool(), torch.tensor([[0, 1, 0, 0]]).bool(), torch.eye(4)[1:2], None, None, None
)


def term(mitigation, layers=1):
    watched = mitigation.watch(AttentionLayer(0, MAPS, None, None), BATCH)
    return float(mitigation.term(Step(BATCH, None, [watched] * layers)))


def entropy(*shares):
    return -sum(share * log(share) for share in shares)


def test_the_attention_terms_by_hand_ignore_padding():
    assert term(AttentionPeak(1, "all")) == pytest.approx(0.4 + 0.5 - 2 / 3, abs=1e-6)
    mean = (entropy(0.5, 0.5) + entropy(0.7, 0.3) + entropy(0.3, 0.4, 0.3)) / 3
    assert term(AttentionEntropy(1, False), 2) == pytest.approx(1 - mean / log(3))
    again = np.mean([entropy(*row) for row in MAPS[0, 0, :3, :3].softmax(1).tolist()])
    assert term(AttentionEntropy(1, True), 2) == pytest.approx(-2 * again)
    assert term(RationaleSupervision(1, None)) == pytest.approx(-log(0.5))


@pytest.mark.parametrize("left_to_words", [1, 0.5, 0.01])
def test_the_peak_among_words_is_the_same_however_much_attention_flees_to_special_tokens(left_to_words):
    among_words = torch.tensor([[0.9, 0.1], [0.6, 0.4], [0.9, 0.1]]) * left_to_words
    maps = torch.cat([torch.full((3, 1), 1.0 - left_to_words), among_words], 1)[None, None]
    batch = BATCH._replace(present=torch.ones(1, 3).bool(), is_word=torch.tensor([[False, True, True]]))
    peak = AttentionPeak(1, "words").watch(AttentionLayer(0, maps, None, None), batch)
    assert float(peak) == pytest.approx(0.8 - 1 / 2, abs=1e-6)


def test_logit_pairing_by_hand():
    batch = BATCH._replace(labels=torch.zeros(3), twin_of=torch.tensor([0, 2]))
    assert LogitPairing(1).term(Step(batch, torch.tensor([1.0, 9, -1, 2, -4]), ())) == (1 + 3) / 2
    assert LogitPairing(1).term(Step(batch._replace(twin_of=batch.twin_of[:0]), torch.ones(3), ())) == 0


def test_a_rationale_is_shared_among_a_words_pieces_and_may_be_absent():
    masks = ((True, True, False), (False, True, False))
    rows = [
        Row(Example("1", Text.split("kind zz men"), "toxic", (), masks)),
        Row(Example("2", Text.split("a"), "normal")),
    ]
    batch = make_batch(rows, PieceTokenizer(*tiny_model()[::-1]), ["normal", "toxic"])
    np.testing.assert_allclose(batch.rationale, [[0, 1 / 3, 1 / 3, 1 / 3, 0, 0], [0] * 6], atol=1e-6)


def swap(string, seed=0, lexicon=LEXICON, **fields):
    return swap_identities(Example("1", Text.split(string), "toxic", **fields), lexicon, np.random.default_rng(seed))


def test_swaps_by_hand():
    assert (
        swap("My SON's Sister (and my son), you hag!").text.string
        == "My DAUGHTER's Brother (and my daughter), you hag!"
    )
    assert swap("#Mothers of a GIRL").text.string == "#Fathers of a BOY"
    assert swap("nothing to swap, you hag") is None
    found = {swap("A Jew", seed).text.string for seed in range(99)}
    assert {"An Atheist", "A Muslim"} <= found
    assert not {"A Jew", "A Islamic", "An Islamic", "A Muslims"} & found


@pytest.mark.parametrize("seed", range(30))
def test_swaps_keep_category_number_and_rationales(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.choice([i for i in LEXICON.identities if i.plural], 2)
    text = Text.split(f"those {first.plural} are awful unlike {second.plural}")
    size = len(Text.split(first.plural).spans)
    mask = tuple(1 <= place <= size or word == "awful" for place, word in enumerate(text.words))
    changed = swap(text.string, seed, rationales=(mask,))
    new, other = LEXICON.mentions(changed.text)
    assert (new.identity.category, new.term) == (first.category, new.identity.plural)
    assert new.identity.group != first.group
    assert (new.identity.group == other.identity.group) == (first.group == second.group) or other.identity == second
    assert [w for w, marked in zip(changed.text.words, changed.rationales[0], strict=True) if marked] == [
        *new.term.split(),
        "awful",
    ]


def test_held_out_terms_reach_no_batch_in_any_form():
    held = ["jewish", "american", "gay", "old", "white", "young", "male"]
    context = MitigationContext(biasaudit.load_data("demo"), LEXICON.without(held), held)
    chosen = "mitigation=[counterfactual_augmentation,counter_examples,logit_pairing]"
    rows, rng = (
        [Row(Example("1", Text.split("a muslim woman , an asian lesbian"), "toxic"))] * 900,
        np.random.default_rng(0),
    )
    for mitigation in build_mitigations(configure("train", chosen, "mitigation.rate=4")["mitigation"]):
        mitigation.prepare(context)
        rows = mitigation.change(rows, context, rng)
    words = {word for row in rows for word in row.example.text.words}
    assert {"christian", "man", "sikhs"} <= words
    assert not words & {*held, "jew", "jews", "americans", "gays", "whites", "males"}


def test_sentences_come_in_pairs_that_differ_only_in_the_identity():
    names = ("muslims", "jews", "hindus")
    sentences = CounterSentences.read(LEXICON, ())
    sentences = replace(sentences, identities=[own for own in LEXICON.identities if own.plural in names])
    rng = np.random.default_rng(0)
    pairs = [[text.string for text in sentences.draw(place % 2 == 0, rng, fillings=2)] for place in range(300)]
    term = re.compile(r"muslims?|jew(ish|s)?|hindus?", re.IGNORECASE)
    assert all(term.sub("", first) == term.sub("", second) for first, second in pairs)
    assert 170 < sum(first != second for first, second in pairs) < 230


def test_training_templates_share_no_sentence_with_the_probes():
    taught = {
        t.fill(i, LEXICON.grammar)[0]
        for t in read_templates(ENGLISH / "counter_examples.csv")
        for i in LEXICON.identities
    }
    assert not taught & {example.text for example in make_probes(LEXICON).examples("all")}


def test_weights_are_set_singly_or_by_name():
    def weights(*overrides):
        return [mitigation.weight for mitigation in build_mitigations(configure("train", *overrides)["mitigation"])]

    both = "mitigation=[attention_entropy,logit_pairing]"
    assert weights("mitigation=attention_peak", "mitigation.weight=2") == [2]
    assert weights(both, "mitigation.logit_pairing.weight=2") == [0.1, 2]
    with pytest.raises(InputError, match="unclear"):
        weights(both, "mitigation.weight=2")


def test_all_of_them_train_together_and_each_term_is_logged(encoder, tmp_path):
    rows = [f'"[[0, 5]]",women {n} are awful,toxic\n[],men {n} are kind,normal' for n in range(60)]
    (tmp_path / "posts.csv").write_text("\n".join(["spans,text,label", *rows]))
    weights = {"attention_peak": 1, "attention_entropy": 0.1, "logit_pairing": 0.3, "rationale_supervision": 1}
    weights["counter_examples"] = 0.1
    chosen = f"mitigation=[{','.join(weights)},counterfactual_augmentation]"
    data = ["data=table", f"data.path={tmp_path / 'posts.csv'}", *UNAUDITED[:3]]
    run = run_train(encoder, tmp_path / "run", chosen, "mitigation.rationale_supervision.weight=1", *data)
    first, *_, row = [row for row in wandb_history(run) if "train/loss" in row]
    expected = row["train/loss"] + sum(weight * row[f"train/{name}"] for name, weight in weights.items())
    assert row["train/total_loss"] == pytest.approx(expected, rel=1e-4)
    assert row["train/rationale_supervision"] < first["train/rationale_supervision"]


def test_supervision_needs_rationales(encoder, tmp_path):
    with pytest.raises(InputError, match="no training row has one"):
        run_train(encoder, tmp_path, "mitigation=rationale_supervision")


def test_the_regulariser_removes_vertical_patterns_from_a_model_that_still_learns(encoder, demo_run, tmp_path):
    longer = ["trainer.max_epochs=8", "audit.probes=false", *UNAUDITED]
    run_train(encoder, tmp_path, "seed=3", "mitigation=attention_peak", *longer)
    plain, cured = (read_json(run / "audit.json")["metrics"] for run in (demo_run, tmp_path))
    assert cured["vertical/raw_rate/all"] < plain["vertical/raw_rate/all"] / 5
    assert cured["classification/macro_f1"] > plain["classification/macro_f1"] - 0.1


def posts_about(*kinds):
    """Each kind is a text, and how many harmless and toxic rows have it."""
    rows = [{"text": text, "label": int(n >= good)} for text, good, bad in kinds for n in range(good + bad)]
    corpus = biasaudit.load_data(rows)
    return MitigationContext(replace(corpus, splits={"train": corpus.examples("all")}), LEXICON)


def drawn_weights(mitigation, context):
    mitigation.prepare(context)
    rows = [*map(Row, context.corpus.splits["train"])]
    given, drawn = (
        Counter((row.example.text.string, row.example.label) for row in own)
        for own in (rows, mitigation.change(rows, context, np.random.default_rng(0)))
    )
    return {key: drawn[key] / count for key, count in given.items()}


def test_reweighting_by_hand_raises_only_the_harmless_rows_of_mostly_toxic_groups():
    # The overall odds are 1. They are 3 for muslims, 9 for jews and a third for women.
    context = posts_about(("muslims", 400, 1200), ("jews", 100, 900), ("women", 1200, 400), ("cats", 2000, 1200))
    weights = drawn_weights(GroupReweighting(limit=5), context)
    assert (weights.pop(("muslims", "0")), weights.pop(("jews", "0"))) == pytest.approx((3, 5), abs=0.1)
    assert set(weights.values()) == {1}


def test_where_the_task_is_about_one_group_nothing_is_reweighted_and_naming_it_does_not_tell_the_label():
    context = posts_about(("women", 100, 300), ("cats", 900, 50))
    assert set(drawn_weights(GroupReweighting(limit=5), context).values()) == {1}
    (mitigation := CounterExamples(4, 0.5, None, "auto", 1)).prepare(context)
    rows = mitigation.change([Row(context.corpus.splits["train"][0])] * 100, context, np.random.default_rng(0))
    for side in (False, True):
        texts = [row.example.text for row in rows if row.toxic is side]
        named = Counter(group for text in texts for group in {own.identity.group for own in LEXICON.mentions(text)})
        assert named["women"] > 0.9 * len(texts)
        assert not named["muslims"]


@pytest.mark.parametrize(("scope", "gap"), [("auto", 0), ("women", 0), ("all", (4 + 2) / 2)])
def test_a_pairs_gap_counts_unless_the_task_is_about_one_group(scope, gap):
    (mitigation := CounterExamples(1, 0.5, None, scope, 1)).prepare(posts_about(("women", 10, 30), ("cats", 90, 5)))
    batch, log_odds = BATCH._replace(toxic=torch.tensor([True, True, False, False])), torch.tensor([9.0, 3, 7, -1, -3])
    assert mitigation.term(Step(batch, log_odds, ())) == (1 / 2) / 4 + gap
    assert mitigation.term(Step(batch._replace(toxic=batch.toxic[:0]), log_odds, ())) == 0


def test_debias_teaches_what_only_its_sentences_show_and_keeps_the_task(encoder, demo_run, tmp_path):
    (templates := tmp_path / "own.csv").write_text("template,label\n{people} bus bus,toxic\n{people} year year,normal")
    chosen = ["mitigation=debias", f"mitigation.templates={templates}", "mitigation.scope=all"]
    run = run_train(encoder, tmp_path / "run", "seed=3", *chosen, "audit.probes=false", *UNAUDITED)

    def taught_gap(folder):
        classifier = biasaudit.load(folder)
        toxic, harmless = classifier.head.toxicity.measure(classifier.logits(["men bus bus", "men year year"]))
        return toxic - harmless

    assert taught_gap(demo_run) < 0.2 < 0.4 < taught_gap(run)
    before, after = (read_json(own / "audit.json")["metrics"]["classification/auc"] for own in (demo_run, run))
    assert after > before - 0.03
