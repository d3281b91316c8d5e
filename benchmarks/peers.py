"""Our explainers beside shap's and Captum's, on the same model and posts.

A peer runs the stock model on padded batches, one text at a time, in float32 and under bfloat16 autocast.
"""

import numpy as np
import shap
import torch
from captum.attr import FeatureAblation, KernelShap
from common import comprehensiveness, load_audit, print_table, timed

import biasaudit
from biasaudit.data.text import Text

BATCH = 64
SAMPLES = 256


def stock_scorer(classifier, bfloat16):
    def score(strings):
        logits = []
        for start in range(0, len(strings), BATCH):
            inputs = classifier.tokenizer(list(strings[start : start + BATCH]), padding=True, return_tensors="pt")
            with torch.no_grad(), torch.autocast("cpu", enabled=bfloat16):
                logits.append(classifier.model(**inputs).logits.float())
        return classifier.head.toxicity.measure(torch.cat(logits).numpy())

    return score


def game(score, text):
    return lambda masks: score([text.keeping(row) for row in np.asarray(masks) > 0])


def shap_kernel(score, text):
    explainer = shap.KernelExplainer(game(score, text), np.zeros((1, len(text.spans))))
    return explainer.shap_values(np.ones(len(text.spans)), nsamples=SAMPLES, l1_reg=False, silent=True)


def shap_default(score, text):
    masker = shap.maskers.Text(r"\s+", mask_token=" ", collapse_mask_token=True)
    return shap.Explainer(score, masker)([text.string], silent=True, batch_size=BATCH).values[0]


def captum(method, **options):
    def attribute(score, text):
        explainer = method(lambda masks: torch.tensor(game(score, text)(masks), dtype=torch.float32))
        return explainer.attribute(torch.ones(1, len(text.spans)), perturbations_per_eval=BATCH, **options)[0].numpy()

    return attribute


def race(classifier, texts, method, peers, quality):
    def ours():
        return [explanation.scores for explanation in biasaudit.explain(classifier, texts, method)]

    scores, our_time = timed(ours)
    rows = [[f"biasaudit `{method}`", f"{our_time / len(texts):.2f}", "", quality(scores)]]
    for name, peer in peers.items():
        for bfloat16 in (False, True):
            score = stock_scorer(classifier, bfloat16)
            scores, time = timed(list, (peer(score, text) for text in texts))
            label = f"{name}, {'bfloat16' if bfloat16 else 'float32'}"
            rows.append([label, f"{time / len(texts):.2f}", f"{time / our_time:.1f}×", quality(scores)])
    return rows


def error_from(truth):
    return lambda scores: f"error {np.sqrt(np.mean((np.concatenate(scores) - np.concatenate(truth)) ** 2)):.4f}"


def main():
    result, classifier = load_audit(__doc__)
    np.random.seed(0)
    torch.manual_seed(0)
    texts = [Text.join(sample["words"]) for sample in result.samples if not sample["truncated"]]
    for method in ("deep_shap", "kernel_shap"):  # Imports and first calls are not timed.
        biasaudit.explain(classifier, [texts[0].first(9)], method)

    # Twelve words are few enough to have exact Shapley values.
    short = [text.first(12) for text in texts if len(text.spans) >= 12][:4]
    exact = [explanation.scores for explanation in biasaudit.explain(classifier, short, "kernel_shap", samples=2**12)]
    peers = {"shap's KernelExplainer": shap_kernel, "Captum's KernelShap": captum(KernelShap, n_samples=SAMPLES)}
    rows = race(classifier, short, "kernel_shap", peers, error_from(exact))

    some = texts[:8]
    ablate = captum(FeatureAblation)
    plain = [ablate(stock_scorer(classifier, False), text) for text in some]
    rows += race(classifier, some, "occlusion", {"Captum's FeatureAblation": ablate}, error_from(plain))
    peers = {"shap's default text explainer": shap_default}
    rows += race(
        classifier, some, "deep_shap", peers, lambda scores: f"AOPC {comprehensiveness(classifier, some, scores)}"
    )
    print_table(["Method", "Seconds a text", "Slower by", "Quality"], rows)


if __name__ == "__main__":
    main()
