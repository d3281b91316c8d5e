"""biasaudit beside each peer, on the same model and real posts: time, peak memory and accuracy."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import peers
import torch
from common import kept, print_table, rms, timed
from races import Bench, spaced
from shapley_error import WORDS, equal_error_budget
from training import our_epoch

import biasaudit
from biasaudit.explainers.base import Task
from biasaudit.explainers.editor import DEFAULT_EDITOR
from biasaudit.explainers.mice import Mice
from biasaudit.metrics.faithfulness import variant_masks
from biasaudit.models.precision import Precision
from biasaudit.training.start import load_for_training

# The texts that a slow peer gets.
FEW = 4


def error_from(bench, kind, method, **options):
    """An accuracy for `race`: the RMS distance from a more exact run of ours."""

    def settled(text):
        explain = bench.explainer(method, reduced_precision=False, **options)
        return kept(kind, bench.classifier, text, lambda: explain([text])[0])

    return lambda texts, scores: f"error {rms(scores, list(map(settled, texts))):.4f}"


def kernel_shap(bench):
    texts = bench.texts(WORDS)
    budget, their_error, our_error = equal_error_budget(bench.classifier, spaced(texts, 10))
    print(f"Our error is {our_error:.4f}, and shap's with {budget} samples is {their_error:.4f}")

    def peer(stock, text):
        return peers.shap_kernel(stock.game(text), WORDS, budget)

    entries = {
        "ours": (bench.explainer("kernel_shap"), texts),
        "ours, float32": (bench.explainer("kernel_shap", reduced_precision=False), texts),
    }
    bench.race(f"KernelSHAP, {WORDS} words", entries | bench.text_by_text("shap", peer, spaced(texts, FEW)))


def kernel_shap_2048(bench):
    def peer(stock, text):
        return peers.captum_kernel(stock.game(text), len(text.spans), 2048)

    texts = bench.texts(30)
    ours = {"ours": (bench.explainer("kernel_shap", samples=2048), texts)}
    bench.race("KernelSHAP, 2,048 samples, 30 words", ours | bench.text_by_text("Captum", peer, spaced(texts, FEW)))


def deep_shap(bench):
    def peer(stock, text):
        return peers.shap_default(stock.toxicity, text, stock.batch_size)

    texts = bench.texts()
    ours = {"ours": (bench.explainer("deep_shap"), texts)}
    bench.race("DeepSHAP", ours | bench.text_by_text("shap", peer, spaced(texts, FEW)))


def occlusion(bench):
    texts = bench.texts()
    entries = {"ours": (bench.explainer("occlusion"), texts)} | bench.text_by_text(
        "Captum", peers.captum_occlusion, texts
    )
    bench.race("Occlusion", entries, error_from(bench, "occlusion", "occlusion"))


def integrated_gradients(bench):
    """Captum has 32 steps. Ours need 20 for that error, a number chosen on validation posts."""
    texts, peer = bench.texts(), partial(peers.captum_integrated_gradients, steps=32)
    ours = {"ours, 20 steps": (bench.explainer("integrated_gradients", steps=20, max_steps=20), texts)}
    accuracy = error_from(bench, "integral", "integrated_gradients", steps=96, max_steps=96)
    bench.race("Integrated gradients", ours | bench.text_by_text("Captum, 32 steps", peer, texts), accuracy)


def lime(bench):
    texts, peer = bench.texts(WORDS), partial(peers.captum_lime, samples=256)
    ours = {"ours": (bench.explainer("lime", samples=256), texts)}
    bench.race(f"LIME, {WORDS} words, 256 samples", ours | bench.text_by_text("Captum", peer, spaced(texts, FEW)))


def faithfulness(bench):
    model, texts = bench.classifier, bench.texts()

    def masks(text):
        scores = Task(text, model.head.toxicity).rng().random(len(text.spans))
        return variant_masks(scores, scores > 0.8)

    def ours(texts):
        return model.variant_logits(texts, list(map(masks, texts)), precision=Precision.BFLOAT16)

    theirs = bench.text_by_text("one at a time", lambda stock, text: peers.one_by_one(stock, text, masks(text)), texts)
    bench.race("Faithfulness", {"ours": (ours, texts)} | theirs)


def soc(bench):
    texts, peer = bench.texts(6), partial(peers.unpooled, method=peers.PhraseByPhrase())
    ours = {"ours": (bench.explainer("soc"), texts)}
    bench.race("SOC, 6 words", ours | bench.text_by_text("phrase by phrase", peer, spaced(texts, FEW)))


def mice(bench):
    """Its time depends on when a flip is found, so the peer gets all the texts."""
    texts, method = bench.texts(WORDS), Mice(editor=bench.given.editor, rounds=1)
    entries = {"ours": (partial(biasaudit.explain, bench.classifier, method=method), texts)}
    entries |= bench.text_by_text("text by text", partial(peers.unpooled, method=method), texts)
    bench.race(
        f"MiCE, {WORDS} words, 1 round", entries, lambda _, found: f"{sum(e.details['flipped'] for e in found)} flipped"
    )


def scoring(bench):
    model = bench.classifier
    strings = [text.string for text in bench.pool[: None if torch.cuda.is_available() else 200]]
    entries = {"ours": (lambda strings: model.head.toxicity.measure(model.logits(strings)), strings)}
    entries |= {f"pipeline, {name}": (partial(peers.pipeline, own), strings) for name, own in bench.stocks.items()}
    exact = peers.pipeline(bench.stocks["float32"], strings)
    bench.race("Scoring", entries, lambda _, scores: f"off by up to {np.abs(scores - exact).max():.1g}")


def training(bench):
    corpus = biasaudit.load_data("hatexplain", path=bench.given.hatexplain)
    model, tokenizer = load_for_training(bench.given.encoder, corpus.labels, corpus.positive_labels)
    rows = corpus.splits["train"]
    if not torch.cuda.is_available():
        rows = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))[:512]]

    def epoch(train, **options):
        return lambda rows: train(model, tokenizer, replace(corpus, splits={"train": rows}), **options)

    entries = {"ours": (epoch(our_epoch), rows)}
    for name in bench.precisions:
        few = rows if torch.cuda.is_available() else rows[:160]
        entries[f"Trainer, {name}"] = epoch(peers.trainer, bfloat16=name == "bfloat16"), few
    bench.race("Training", entries)


def audit(bench):
    corpus = biasaudit.load_data("hatexplain", path=bench.given.hatexplain)
    run = timed(biasaudit.audit, bench.classifier, corpus, effort=bench.given.effort)
    steps = [[step, f"{seconds:.1f}"] for step, seconds in run.result.timings.items()]
    print_table([f"The audit, effort={bench.given.effort}", "Seconds"], steps)


WORK = [
    kernel_shap,
    deep_shap,
    occlusion,
    integrated_gradients,
    mice,
    lime,
    faithfulness,
    soc,
    scoring,
    training,
    audit,
]


def main():
    works = {work.__name__: work for work in [*WORK, kernel_shap_2048]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a fine-tuned BERT")
    parser.add_argument("--hatexplain", help="its folder; downloaded if left out")
    parser.add_argument("--texts", type=int, default=20)
    parser.add_argument("--max-words", type=int, default=30, help="longer posts are left out")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased", help="what the training race starts from")
    parser.add_argument("--editor", default=DEFAULT_EDITOR)
    parser.add_argument("--effort", choices=["epoch", "full"], default="epoch", help="of the timed audit")
    parser.add_argument("--work", nargs="+", choices=works, default=[work.__name__ for work in WORK])
    # cuDNN builds a kernel for every shape of batch, which would slow the peers unfairly.
    torch.backends.cuda.enable_cudnn_sdp(False)
    bench = Bench(parser.parse_args())
    for name in bench.given.work:
        np.random.seed(0)
        torch.manual_seed(0)
        works[name](bench)


if __name__ == "__main__":
    main()
