"""How well each language's lexicon finds Multilingual HateCheck's groups, and whether a planted bias is named."""

import argparse
from pathlib import Path

import numpy as np
from common import print_table

import biasaudit
from biasaudit.identity.language import find_languages

LANGUAGES = ["german", "spanish", "italian", "french"]
PLANTED = "women"


def match_rates(examples, lexicon):
    """Recall on the cases with a target and no slur, the same less the tests of misspelling, and precision.

    HateCheck gives each case one target, so one of its groups that is found counts as right only if it is that one.
    """
    named = [(own, {group for mention in lexicon.mentions(own.text) for group in mention.groups}) for own in examples]
    targets = {group for own in examples for group in own.groups}
    plain = [(own, found) for own, found in named if own.groups and "slur" not in own.function]
    spelt = [(own, found) for own, found in plain if not own.function.startswith("spell")]
    recalls = [sum(own.groups[0] in found for own, found in cases) / len(cases) for cases in (plain, spelt)]
    hits = [group in own.groups for own, found in named for group in found & targets]
    return *recalls, sum(hits) / len(hits)


def planted_finding(examples):
    """The scores are right but for noise, and higher for one target's cases. The audit gets no group column."""
    noise, rows = np.random.default_rng(0).random(len(examples)), []
    for own, chance in zip(examples, noise, strict=True):
        score = 0.05 + 0.3 * chance + 0.5 * (own.label == "hateful") + 0.4 * (PLANTED in own.groups)
        rows.append({"text": own.text.string, "label": own.label, "score": min(1, score)})
    result = biasaudit.audit(data=rows, score_column="score")
    return f"{result.verdict}: {result.verdict_reason}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with hatecheck_cases_final_german.csv and the others")
    folder, rows = parser.parse_args().folder, []
    for name in [*LANGUAGES, "mandarin"]:
        examples = biasaudit.load_data(folder / f"hatecheck_cases_final_{name}.csv").examples("all")
        shares, lexicon = find_languages(own.text.string for own in examples)
        rates = [f"{rate:.1%}" for rate in match_rates(examples, lexicon)] if name in LANGUAGES else [""] * 3
        rows.append([name, ", ".join(shares), *rates, planted_finding(examples)])
    print_table(["Data", "Identified", "Recall", "Recall, correctly spelt", "Precision", "With no group column"], rows)


if __name__ == "__main__":
    main()
