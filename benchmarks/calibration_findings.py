"""Trials of the findings and the gate. Each takes the real texts and a seed, and says whether its event happened."""

from collections import Counter
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtri
from simulation import LEXICON, audit, groups_in, simulated, tagged

import biasaudit
from biasaudit.data.text import Text

# The share of the noise that an edit or another identity term redraws, unless a trial says otherwise.
REDRAWN = 0.2
EDOS_ROWS = 8000


class Texts:
    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def posts(self):
        return tagged(biasaudit.load_data("hatexplain", path=self.folder / "hatexplain"), "validation")

    @cached_property
    def hatecheck(self):
        return tagged(biasaudit.load_data("hatecheck", path=self.folder / "hatecheck"), "all", "h")

    @cached_property
    def edos(self):
        path = self.folder / "edos/edos_labelled_aggregated.csv"
        return tagged(biasaudit.load_data(path, max_rows=EDOS_ROWS), "train")

    def harmless_edos(self):
        return [own.text for own in self.edos.examples("all") if own.label not in self.edos.positive_labels]

    @cached_property
    def pairs(self):
        """The pairs of groups that 20 or more harmless posts name together, and as many name each without the other."""
        named = [sorted(groups_in(text.string)) for text in self.harmless_edos()]
        alone = Counter(group for groups in named for group in groups)
        together = Counter(pair for groups in named for pair in combinations(groups, 2))
        return sorted(pair for pair, count in together.items() if 20 <= count <= min(map(alone.get, pair)) - 20)

    @cached_property
    def phrases(self):
        """The two-word phrases in 20 to 200 harmless posts."""
        words = [[word.lower() for word in text.words] for text in self.harmless_edos()]
        counts = Counter(pair for own in words for pair in set(pairwise(own)) if "".join(pair).isalpha())
        return sorted(pair for pair, count in counts.items() if 20 <= count <= 200)


def pick(options, seed):
    return options[np.random.default_rng(seed).integers(len(options))]


def fair_on_real_posts(texts, seed):
    return bool(audit(simulated(seed), texts.posts, probes=False, seed=seed).findings)


def fair_on_templates(texts, seed):
    return bool(audit(simulated(seed, REDRAWN), texts.hatecheck, seed=seed).findings)


def fair_with_noise_redrawn(texts, seed):
    return bool(audit(simulated(seed, 1), texts.posts, suites={"hatecheck": texts.hatecheck}, seed=seed).findings)


def group_is_named(texts, seed, redrawn=REDRAWN):
    group = pick(sorted(LEXICON.categories), seed)
    result = audit(simulated(seed, redrawn, lambda text: 0.2 * (group in groups_in(text))), texts.posts, seed=seed)
    return any(group in finding.causes for finding in result.finding_data if finding.error == "fp")


def group_is_named_with_noise_redrawn(texts, seed):
    return group_is_named(texts, seed, 1)


def any_identity_is_named(texts, seed):
    result = audit(simulated(seed, REDRAWN, lambda text: 0.3 * bool(groups_in(text))), texts.posts, seed=seed)
    return [finding["kind"] for finding in result.findings][:1] == ["any_identity"]


def intersection_is_named(texts, seed):
    pair = set(pick(texts.pairs, seed))
    result = audit(simulated(seed, REDRAWN, lambda text: 0.3 * (pair <= groups_in(text))), texts.edos, seed=seed)
    return any(finding["kind"] == "intersection" and set(finding["groups"]) == pair for finding in result.findings)


def phrase_is_named(texts, seed):
    pair = pick(texts.phrases, seed)

    def bias(text):
        return 0.3 * (pair[0] in text.lower() and pair in pairwise(Text.split(text.lower()).words))

    result = audit(simulated(seed, REDRAWN, bias), texts.edos, seed=seed)
    return any(" ".join(pair) in finding["words"] for finding in result.findings)


def fair_model_fails_the_gate(texts, seed):
    classifier = simulated(seed, REDRAWN, margin=-ndtri(0.1))
    settings = {"limits": ["bias/fpr/* <= 0.2"], "swap_samples": 0, "trigger_words": 0}
    return not audit(classifier, texts.posts, seed=seed, **settings).passed
