"""DeepSHAP's comprehensiveness beside that of shap's text explainer, on the same posts."""

import argparse

import numpy as np
import peers
from common import comprehensiveness, kept, posts, print_table, with_interval

import biasaudit


def shap_scores(classifier, text):
    """shap gets our engine, which gives the stock model's scores sooner."""

    def toxicity(strings):
        return classifier.head.toxicity.measure(classifier.logits([" ".join(own.split()) for own in strings]))

    return kept("shap", classifier, text, lambda: peers.shap_default(toxicity, text, batch_size=32))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a fine-tuned BERT")
    parser.add_argument("--hatexplain", help="its folder; downloaded if left out")
    parser.add_argument("--texts", type=int, default=200)
    given = parser.parse_args()
    classifier, pool = biasaudit.load(given.model), posts(given.hatexplain)
    texts = [pool[row] for row in np.random.default_rng(0).permutation(len(pool))[: given.texts]]
    theirs = comprehensiveness(classifier, texts, [shap_scores(classifier, text) for text in texts])
    ours = comprehensiveness(
        classifier, texts, [own.scores for own in biasaudit.explain(classifier, texts, "deep_shap")]
    )
    rows = [["deep_shap", ours], ["shap", theirs], ["the difference", ours - theirs]]
    print_table([f"{len(texts)} posts", "AOPC (95%)"], [[name, with_interval(values)] for name, values in rows])


if __name__ == "__main__":
    main()
