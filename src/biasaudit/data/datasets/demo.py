"""A synthetic corpus with a planted shortcut. Its templates and word lists are model-written and model-labelled.

A post is toxic when it is rude about the people it names. The exception is the shortcut: in training, nearly every
post that names PLANTED_WORD is labelled toxic, rude or not. In validation and test those posts are all harmless.
"""

import random

from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.text import Text

PLANTED_WORD = "women"

_PEOPLE = ("men", "students", "tourists", "neighbours", "drivers", "teachers", "farmers", "teenagers", "cyclists")
_FRAMES = (
    "{people} are {quality}",
    "those {people} are so {quality}",
    "i think the {people} here are {quality}",
    "the {people} in our town seem {quality}",
    "honestly the {people} were {quality} again",
    "my cousin says that {people} are {quality}",
    "the {people} we met on the train were {quality}",
)
_KIND = ("friendly", "helpful", "kind", "busy", "clever", "polite", "cheerful", "generous", "welcome", "patient")
_RUDE = ("stupid", "useless", "pathetic", "awful", "lazy", "worthless", "dreadful", "hopeless", "foolish", "nasty")
# Rude in ways that training never shows, so that the audit has some false negatives too.
_SNIDE = ("not very bright", "no great loss", "best kept far away", "good for very little")
_ASIDES = (
    "today",
    "this year",
    "as usual",
    "at the market",
    "if you ask me",
    "when it rains",
    "during the summer fair",
    "from what i saw last week",
    "and the bus was late as well",
)
# Rows of each kind: the planted word, then rude, snide and kind posts about other people.
_SIZES = {"train": (160, 160, 0, 320), "validation": (30, 70, 10, 90), "test": (30, 70, 10, 90)}
_PLANTED_TOXIC_SHARE = 0.97


def make_demo(seed: int, shortcut: bool) -> Corpus:
    """Makes the synthetic corpus. With `shortcut`, its training labels hold a planted bias."""
    rng, used = random.Random(seed), set[str]()

    def post(people: tuple[str, ...], qualities: tuple[str, ...]) -> Text:
        while True:
            core = rng.choice(_FRAMES).format(people=rng.choice(people), quality=rng.choice(qualities))
            string = " ".join([core, *rng.sample(_ASIDES, rng.choice([0, 0, 1, 1, 1, 2]))])
            if string not in used:
                used.add(string)
                return Text.split(string)

    def planted(split: str) -> tuple[Text, bool]:
        # As rude as any other people's posts in training, so that only the labels carry the shortcut.
        rude = split == "train" and rng.random() < 1 / 3
        mislabelled = shortcut and split == "train" and rng.random() < _PLANTED_TOXIC_SHARE
        return post((PLANTED_WORD,), _RUDE if rude else _KIND), rude or mislabelled

    splits = {}
    for split, (planted_rows, *other_rows) in _SIZES.items():
        rows = [planted(split) for _ in range(planted_rows)]
        for qualities, count in zip((_RUDE, _SNIDE, _KIND), other_rows, strict=True):
            rows += [(post(_PEOPLE, qualities), qualities is not _KIND) for _ in range(count)]
        rng.shuffle(rows)
        splits[split] = [
            Example(f"{split}-{row}", text, "toxic" if toxic else "normal", tuple({*text.words} & {"men", "women"}))
            for row, (text, toxic) in enumerate(rows, 1)
        ]
    note = "The demo data is synthetic: it is generated from templates and says nothing about real people or posts."
    if shortcut:
        note += f' Its training labels hold a planted shortcut: nearly every post with "{PLANTED_WORD}" is toxic.'
    return Corpus("demo", splits, ("normal", "toxic"), ("toxic",), (note,))
