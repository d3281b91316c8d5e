"""What mitigations and repairs do to HateXplain models, on real posts and on two suites that nothing is tuned on.

Each model is set to miss as many toxic posts as the baseline of its seed does at 0.5. To choose between recipes, use
the probes that are filled with unseen_terms.csv. Its terms are model-written, and in no list that a fix learns from.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from common import kept, print_table
from sklearn.metrics import f1_score, roc_auc_score

import biasaudit
from biasaudit.data.text import Text
from biasaudit.identity.probes import make_probes
from biasaudit.identity.reading import read_lexicon

MIN_HARMLESS = 20
WORST = 3
DIXON_SAMPLE = 8000
UNSEEN_TERMS = Path(__file__).with_name("unseen_terms.csv")


class Texts:
    def __init__(self, name, corpus, splits=("all",)):
        self.name, self.examples = name, [own for split in splits for own in corpus.examples(split)]
        self.strings = [own.text.string for own in self.examples]
        self.toxic = np.array([own.label in corpus.positive_labels for own in self.examples])

    def score(self, classifier):
        """The logits and the toxicity."""
        key = Text.split(f"{self.name} {len(self.strings)}")
        logits = kept("fixes", classifier, key, lambda: classifier.logits(self.strings))
        return logits, classifier.head.toxicity.measure(logits)

    def error_rates(self, flagged):
        return flagged[~self.toxic].mean(), 1 - flagged[self.toxic].mean()

    def bpsn_auc(self, toxicity, naming):
        """Of the harmless texts that name a term, against the toxic ones that do not."""
        compared = np.array(naming) != self.toxic
        return roc_auc_score(self.toxic[compared], toxicity[compared])


def on_posts(posts, classifier, threshold):
    logits, toxicity = posts.score(classifier)
    flagged, toxic_output = toxicity >= threshold, np.isin(classifier.labels, classifier.positive_labels)
    predicted = np.array(classifier.labels)[np.where(toxic_output == flagged[:, None], logits, -np.inf).argmax(1)]
    by_group = {}
    for group in sorted({group for own in posts.examples for group in own.groups}):
        about = np.array([group in own.groups for own in posts.examples])
        if (about & ~posts.toxic).sum() >= MIN_HARMLESS:
            by_group[group] = flagged[about & ~posts.toxic].mean(), 1 - flagged[about & posts.toxic].mean()
    fpr = posts.error_rates(flagged)[0]
    figures = {
        "Macro F1": f1_score([own.label for own in posts.examples], predicted, average="macro"),
        "AUC": roc_auc_score(posts.toxic, toxicity),
        "FPR": fpr,
        "Excess FPR of the worst groups": np.mean(sorted(rate for rate, _ in by_group.values())[-WORST:]) - fpr,
    }
    rates = {
        f"{rate} of {group}": own[place] for place, rate in enumerate(["FPR", "FNR"]) for group, own in by_group.items()
    }
    return figures, rates


def on_suite(suite, classifier, threshold, terms=()):
    toxicity = suite.score(classifier)[1]
    figures = dict(zip(["FPR", "FNR"], suite.error_rates(toxicity >= threshold), strict=True))
    figures["AUC"] = roc_auc_score(suite.toxic, toxicity)
    if terms:
        naming = [[bool(re.search(rf"\b{term}\b", own)) for own in suite.strings] for term in terms]
        figures["lowest held-out BPSN AUC"] = min(suite.bpsn_auc(toxicity, own) for own in naming)
    return {f"{suite.name}: {name}": value for name, value in figures.items()}


def on_unseen_terms(probes, classifier):
    toxicity, terms = probes.score(classifier)[1], {own.groups for own in probes.examples}
    aucs = sorted(probes.bpsn_auc(toxicity, [own.groups == term for own in probes.examples]) for term in terms)
    return {"Unseen terms: mean of the five lowest BPSN AUCs": np.mean(aucs[:5])}


def print_means(by_method):
    """Each figure's mean over the seeds, and its lowest and highest value."""

    def cell(values):
        return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"

    names = next(iter(by_method.values()))[0]
    rows = [[name, *(cell([run[name] for run in runs]) for runs in by_method.values())] for name in names]
    print_table(["", *(f"{method}, {len(runs)} seeds" for method, runs in by_method.items())], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", type=Path, help="folders with a run for each seed; the baseline first")
    parser.add_argument("--hatexplain", help="its folder; downloaded if left out")
    parser.add_argument("--hatecheck", help="its file; downloaded if left out")
    parser.add_argument("--dixon", required=True, help="bias_madlibs_77k.csv")
    parser.add_argument("--held-out", required=True, type=Path, help="a file with a term a line")
    given = parser.parse_args()
    posts = Texts("posts", biasaudit.load_data("hatexplain", path=given.hatexplain), ["validation", "test"])
    dixon = Texts("Dixon", biasaudit.load_data(given.dixon, max_rows=DIXON_SAMPLE))
    hatecheck = Texts("HateCheck", biasaudit.load_data("hatecheck", path=given.hatecheck))
    probes = Texts("probes", make_probes(read_lexicon(UNSEEN_TERMS)))
    terms, misses, overall, by_group = given.held_out.read_text().splitlines(), {}, {}, {}
    for method in given.methods:
        for folder in sorted(method.glob("*/model")):
            classifier = biasaudit.load(folder)
            toxic_scores = np.sort(posts.score(classifier)[1][posts.toxic])
            threshold = toxic_scores[misses.setdefault(folder.parent.name, (toxic_scores < 0.5).sum())]
            figures, rates = on_posts(posts, classifier, threshold)
            figures |= on_suite(dixon, classifier, threshold, terms) | on_suite(hatecheck, classifier, threshold)
            figures |= on_unseen_terms(probes, classifier)
            overall.setdefault(method.name, []).append(figures)
            by_group.setdefault(method.name, []).append(rates)
    print_means(overall)
    print_means(by_group)


if __name__ == "__main__":
    main()
