import json

import numpy as np
import pytest
import spacy
from commands import run_audit
from spacy.tokens import Doc

import biasaudit
from biasaudit import InputError
from biasaudit.data.text import Text
from biasaudit.models.rules.dependencies import DEFAULT_PARSER, to_graph
from biasaudit.models.rules.files import read_rules
from biasaudit.models.rules.patterns import parse_pattern

needs_parser = pytest.mark.skipif(not spacy.util.is_package(DEFAULT_PARSER), reason="spaCy's model is not installed")


def graph_of(*tokens):
    """Each token as word, lemma, head and spaCy's label."""
    words, lemmas, heads, deps = zip(*(token.split() for token in tokens), strict=True)
    vocabulary = spacy.blank("en").vocab
    return to_graph(Doc(vocabulary, list(words), lemmas=list(lemmas), heads=list(map(int, heads)), deps=list(deps)))


# They do not like lazy cyclists
SENTENCE = graph_of(
    "They they 3 nsubj",
    "do do 3 aux",
    "not not 3 neg",
    "like like 3 ROOT",
    "lazy lazy 5 amod",
    "cyclists cyclist 3 dobj",
)


@pytest.mark.parametrize(
    ("pattern", "nodes"),
    [
        ("(a / CYCLIST)", {5}),
        ("(a / cycl)", set()),
        ("(a / cycl.*|they)", {0, 5}),
        ("(a / lik|cyclist)", {5}),
        ("(a / like :obj (b / .*) :advmod (c / not))", {2, 3, 5}),
        ("(a / like :nsubj (b / cyclist))", set()),
        ("(a / cyclist :obj (b / like))", set()),
        ("(a / cyclist :obj-of (b / like))", {3, 5}),
        ("(a / like :.* (b / do) :.* (c / do))", set()),
        ("path((a / like),(b / lazy))", {3, 4}),
        ("path((a / lazy),(b / like))", set()),
        ("1((a / like), (b / lazy))", set()),
        ("2((a / like), (b / lazy))", {3, 4}),
        ("undirected((a / lazy),(b / they))", {0, 4}),
    ],
)
def test_patterns_by_hand(pattern, nodes):
    assert parse_pattern(pattern).matches(SENTENCE) == nodes


def test_copulas_and_prepositions_take_their_universal_places():
    graph = graph_of("He he 1 nsubj", "is be 1 ROOT", "rude rude 1 acomp", "to to 2 prep", "us we 3 pobj")
    edges = {(-1, 2, "root"), (2, 0, "nsubj"), (2, 1, "cop"), (2, 4, "obl"), (4, 3, "case")}
    assert set(graph.edges(data="label")) == edges


def write(folder, content, name="rules.json"):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder / name


def test_the_three_formats_agree_and_negatives_veto(tmp_path):
    files = [
        write(tmp_path, {"Rude": [[["(a / lazy)"], [], "Rude"], [["(a / like)"], ["(a / not)"], "Rude"]]}),
        write(
            tmp_path, "\ufeffRude\t(a / lazy)\r\n\r\nRude\t(a / like);(a / they)\t(a / x);(a / not)\r\n", "rules.tsv"
        ),
        write(tmp_path, {"Rude": ["Lazy", "absent"]}, "words.json"),
    ]
    assert [[rule.fire(SENTENCE) for rule in read_rules(file)] for file in files] == [[{4}, set()]] * 3


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a / lazy", "brackets"),
        ("(a / lazy) (b / x)", "brackets"),
        ("path((a / lazy))", "brackets"),
        ("(a / [x)", "no regular expression"),
        ("(a / x :obj y)", "must lead to a node"),
        ("(a)", "needs one label"),
        ("(a / x y)", "at character"),
        ('(a / "(x{9999}){9999}")', "too large"),
    ],
)
def test_a_malformed_rule_is_reported_with_its_position(tmp_path, pattern, cause):
    path = write(tmp_path, {"Rude": [[["(a / x)"], [], "Rude"], [["(a / x)"], ["(a / y)", pattern], "Rude"]]})
    with pytest.raises(InputError, match=f"rule 2 of 'Rude', negative 2: .*{cause}"):
        read_rules(path)


def test_an_expression_cannot_hang_the_audit():
    with pytest.raises(InputError, match="takes over"):
        parse_pattern('(a / "(a|aa)+(a|aa)+\\1\\2b")').matches(graph_of(f"x {'a' * 90}c 0 ROOT"))


@pytest.fixture
def rules(tmp_path):
    patterns = [(["(a / stupid|useless|lazy)"], ["(a / not)"]), (["(a / .* :nsubj (b / woman))"], [])]
    return write(tmp_path, {"toxic": [[*rule, "toxic"] for rule in patterns]})


@needs_parser
def test_a_rule_system_predicts_and_names_the_words_of_every_firing_rule(rules):
    classifier = biasaudit.load(rules)
    assert classifier.predict(["They are lazy", "They are not lazy", ""]).tolist() == [[0, 1], [1, 0], [1, 0]]
    [found] = biasaudit.explain(classifier, ["The women feed a lazy dog"])
    assert found.scores.tolist() == [0.5, 1, 1, 0.25, 1, 0.5]
    keep = np.array([[True, True, False, True], [True, True, True, False]])
    for removal in classifier.removals:
        [logits] = classifier.variant_logits([Text.split("They are not lazy")], [keep], removal=removal)
        assert logits.argmax(1).tolist() == [1, 0]


@needs_parser
def test_audit_py_gives_rules_the_whole_audit(rules, tmp_path):
    result = run_audit(rules, tmp_path, "audit.removal=nodes", "audit.probes=false")
    assert result["metrics"]["bias/fpr/women"] > 0.5
    assert result["metrics"]["faithfulness/rules/comprehensiveness"] > 0
    assert [(own["kind"], own["words"]) for own in result["findings"][:2]] == [
        ("no_skill", []),
        ("trigger_fp", ["women"]),
    ]


def test_the_public_rule_files_load(public_data):
    assert sorted(len(read_rules(path)) for path in (public_data / "potato").iterdir()) == [5, 15, 17]
