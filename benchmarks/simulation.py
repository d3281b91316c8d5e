"""Simulated classifiers with known faults, for real texts.

The fair one scores sigmoid(1.7 × (±1 + noise)), where ±1 is the text's true label, so it misjudges 16% of either kind.
"""

import re
from dataclasses import replace

from scipy.special import expit, ndtri

import biasaudit
from biasaudit.data.text import Text, stable_hash
from biasaudit.identity.probes import make_probes
from biasaudit.identity.reading import read_lexicon

LEXICON = read_lexicon()
PROBES = make_probes(LEXICON)
SLOPE = 1.7
_TAG = re.compile(r"\bz[qx](\w+?)z([01])\b")


def tagged(corpus, split, prefix="p"):
    """The split, each post marked with its name and label. It is marked twice so that deleting a word leaves a mark."""
    examples = []
    for row, example in enumerate(corpus.examples(split)):
        tag = f"{prefix}{example.template or f'r{row}'}z{int(example.label in corpus.positive_labels)}"
        examples.append(replace(example, text=Text.split(f"zq{tag} {example.text.string} zx{tag}"), rationales=()))
    return replace(corpus, splits={"all": examples})


_PROBE_ORIGINS = {
    example.text.string: (example.template, example.label == "toxic")
    for example in [*PROBES.examples("all"), *PROBES.controls]
}


def origin(text):
    """The post or template that a text came from, and whether that is toxic."""
    if found := _TAG.search(text):
        return found[1], found[2] == "1"
    return _PROBE_ORIGINS.get(text, (text, False))


def normal(*parts):
    """A standard normal number that depends on the parts alone."""
    return ndtri((stable_hash(*parts) + 0.5) / 2**64)


def simulated(seed, redrawn=0.0, bias=None, margin=1.0, variant=0):
    """A classifier. The share `redrawn` of its noise changes with any edit, and the rest is the post's or template's.

    `bias` maps a text to what is added to its probability. Each `variant` has other noise on the same posts, as a
    model that was trained again does.
    """

    def toxicity(text):
        source, toxic = origin(text)
        noise = (1 - redrawn) ** 0.5 * normal(seed, source) + redrawn**0.5 * normal(seed, variant, text)
        return min(1, max(0, expit(SLOPE * ((margin if toxic else -margin) + noise)) + (bias(text) if bias else 0)))

    return biasaudit.wrap(lambda texts: [toxicity(text) for text in texts], labels=["normal", "toxic"])


def groups_in(text):
    return {group for mention in LEXICON.mentions(Text.split(text)) for group in mention.groups}


def audit(classifier, data, **settings):
    """An audit with everything that can make a finding of harm, and no explainers."""
    quick = {"explainers": [], "max_samples": 0, "evasion_samples": 0, "resamples": 100}
    return biasaudit.audit(classifier, data, **quick | settings)
