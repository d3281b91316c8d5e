"""How many samples shap needs for the error of our KernelSHAP, on texts whose exact Shapley values are known."""

import numpy as np
import peers
from common import kept, rms

import biasaudit

# Few enough to score every subset.
WORDS = 12
SUBSETS = (np.arange(2**WORDS)[:, None] >> np.arange(WORDS) & 1).astype(bool)
BUDGETS = range(128, 2049, 16)
SEEDS = 20


def subset_table(classifier, text):
    """The toxicity of every subset of the words."""

    def score_all():
        return classifier.head.toxicity.measure(classifier.variant_logits([text], [SUBSETS])[0])

    return kept("subsets", classifier, text, score_all)


def equal_error_budget(classifier, texts):
    """Returns shap's smallest budget whose error is within 5% of ours, its error, and ours.

    The tables make many seeds cheap. Our error includes that of reduced precision, measured on the model itself.
    """
    tables = [subset_table(classifier, text) for text in texts]
    games = [lambda masks, own=own: own[np.asarray(masks, dtype=int) @ 2 ** np.arange(WORDS)] for own in tables]
    exact = [peers.shap_kernel(game, WORDS, len(SUBSETS)) for game in games]

    def ours_on(table, seed, **options):
        def look_up(strings):
            return [table[sum(2 ** int(word) for word in string.split())] for string in strings]

        numbered, function = " ".join(map(str, range(WORDS))), biasaudit.wrap(look_up, labels=["normal", "toxic"])
        return biasaudit.explain(function, [numbered], "kernel_shap", seed=seed, **options)[0]

    runs = [ours_on(table, seed) for seed in range(SEEDS) for table in tables]
    sampling = rms([run.scores for run in runs], exact * SEEDS)
    reported = np.sqrt(np.mean([run.details["standard_error"] ** 2 for run in runs]))
    reduced, full = (
        [own.scores for own in biasaudit.explain(classifier, texts, "kernel_shap", samples=256, reduced_precision=on)]
        for on in (True, False)
    )
    ours = np.hypot(sampling, rounding := rms(reduced, full))
    print(
        f"Our error from sampling is {sampling:.4f}, which we report as {reported:.4f}; from rounding, {rounding:.4f}"
    )
    for budget in BUDGETS:
        theirs = rms([peers.shap_kernel(game, WORDS, budget) for _ in range(SEEDS) for game in games], exact * SEEDS)
        if theirs <= 1.05 * ours:
            break
    return budget, theirs, ours
