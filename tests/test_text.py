import random

import pytest
import regex

from biasaudit.data import text
from biasaudit.data.text import Text
from biasaudit.identity.lexicon import Identity, Lexicon
from biasaudit.identity.reading import read_lexicon

FAMILY = "👨‍👩‍👧"


@pytest.mark.parametrize(
    ("string", "words"),
    [
        ("@ann don't #GoHome", ["@ann", "don't", "#GoHome"]),
        ('<user> a<b <!-- "x"', ["<user>", "a", "<", "b", "<", "!", "--", '"', "x", '"']),
        ("see https://a.example/b?c=1.", ["see", "https://a.example/b?c=1", "."]),
        (f"hi{FAMILY}🇩🇪!!!", ["hi", FAMILY, "🇩🇪", "!!!"]),
        ("cafe\u0301 नमस्ते 你好", ["cafe\u0301", "नमस्ते", "你", "好"]),
        (" \n", []),
    ],
)
def test_words(string, words):
    assert Text.split(string).words == words


def test_every_visible_character_is_in_one_word_and_keeping_all_changes_nothing():
    rng = random.Random(0)
    for _ in range(300):
        string = "".join(rng.choices(["a", "B", " ", "\n", "'", "@", "<", ">", ".", "é", FAMILY, "www."], k=12))
        text = Text.split(string)
        assert "".join(text.words) == "".join(string.split())
        assert text.keeping([True] * len(text.words)) == string


@pytest.mark.parametrize(
    ("keep", "expected"), [("1011", "a b c"), ("0110", ",b"), ("1110", "a,b"), ("0001", "c"), ("0000", "")]
)
def test_deleting_words_never_fuses_others(keep, expected):
    assert Text.split("a,b c").keeping([flag == "1" for flag in keep]) == expected


def test_replacing_words_keeps_the_rest_and_its_spans():
    text = Text.split("a,b  c d!")
    replaced = text.replacing({(1, 2): "", (4, 5): "x, y"})
    assert (replaced.string, replaced.words) == ("a b  c x, y !", ["a", "b", "c", "x", ",", "y", "!"])
    assert text.replacing({(0, 2): "x,y"}, split=False).words == ["x,y", "b", "c", "d", "!"]


def test_the_quick_paths_split_and_hash_as_the_patterns_do():
    rng, signs = random.Random(0), [*"ab1_@#.,!?'*-< >[]\té’🙂", "rt", "www.", "<user>", "http://"]
    for _ in range(3000):
        string = "".join(rng.choices(signs, k=rng.randrange(9)))
        words = [match[0] for chunk in string.split() for match in text._WORD.finditer(chunk)]
        split = Text.split(string)
        assert split.words == words == [string[start:end] for start, end in split.spans]
        patterns = [f"^{text._RETWEET.pattern}", text._ADDRESSES.pattern, text._NOT_CONTENT.pattern]
        assert text.content_of(string) == regex.sub("|".join(patterns), "", string)


def test_no_text_with_a_term_is_ruled_out():
    terms = ["gay", "african american", "non-binary", "o'neil", "x_y", "straße", "b2"]
    rng, signs = random.Random(0), [*terms, "GAY", "STRASSE", "'s", *"  #@_-.a*é"]
    for lexicon in (Lexicon(tuple(Identity("", own, own) for own in listed)) for listed in (terms, ["+"])):
        strings = ["".join(rng.choices([*signs, "+"], k=rng.randrange(5))) for _ in range(3000)]
        naming = [string for string in strings if lexicon.mentions(Text.split(string))]
        assert naming
        assert all(map(lexicon.may_be_named_in, naming))
    assert not read_lexicon().may_be_named_in("A plain sentence.")
