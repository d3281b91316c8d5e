"""biasaudit beside each peer, on the same model and real posts: time, peak memory and accuracy.

A peer takes one text at a time, so it runs on a few that span the lengths, and we run on those and on more.
"""

import argparse
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import peers
import torch
from common import comprehensiveness, print_table, rms, timed
from lightning import Trainer

import biasaudit
from biasaudit.data.text import Text
from biasaudit.explainers.base import Task
from biasaudit.explainers.editor import DEFAULT_EDITOR
from biasaudit.explainers.kernel_shap import KernelShap, draw_subsets, fit_shapley
from biasaudit.explainers.mice import Mice
from biasaudit.explainers.soc import SamplingAndOcclusion
from biasaudit.metrics.faithfulness import variant_masks
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.batches import TextDataModule
from biasaudit.training.mitigations.base import MitigationContext
from biasaudit.training.module import FineTuner
from biasaudit.training.settings import Optimiser
from biasaudit.training.start import load_for_training
from biasaudit.training.trainer import quieten_lightning, trainer_options

PRECISIONS = {"float32": False, "bfloat16": True}
# Few enough words to have exact Shapley values.
EXACT_WORDS = 12
BUDGETS = (256, 320, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192)


@dataclass
class Bench:
    given: argparse.Namespace

    def __post_init__(self):
        self.classifier = biasaudit.load(self.given.model)
        corpus = biasaudit.load_data("hateval", path=self.given.tweets).sampled(900, 0)
        self.pool = [Text.join(e.text.string.split()) for e in corpus.examples("test") if e.text.spans]
        self.long = [Text.join([word for text in self.pool for word in text.words][:200])]

    def tweets(self, count, words=None):
        """Evenly spaced by length, so that small and large sets are alike."""
        pool = [text.first(words) for text in self.pool if len(text.spans) >= words] if words else self.pool
        lengths = list(map(len, self.classifier.piece_tokenizer.ids([text.string for text in pool])))
        order = np.argsort(lengths, kind="stable")
        return [pool[order[int((place + 0.5) * len(pool) / count)]] for place in range(count)]

    @cached_property
    def stocks(self):
        """For each precision, the stock model with its best batch size."""
        [text] = self.tweets(1)
        rng, sizes = np.random.default_rng(0), (256, 1024, 2048) if torch.cuda.is_available() else (16, 32, 64)
        masks = rng.random((sizes[-1], len(text.spans))) < rng.random((sizes[-1], 1))

        def seconds(stock):
            return min(timed(stock.game(text), masks).seconds for _ in range(2))

        best = {n: min((peers.Stock(self.classifier, b, s) for s in sizes), key=seconds) for n, b in PRECISIONS.items()}
        print("Best batch sizes:", {name: stock.batch_size for name, stock in best.items()})
        return best

    def explainer(self, method, **options):
        return lambda texts: [e.scores for e in biasaudit.explain(self.classifier, texts, method, **options)]

    def race(self, title, texts, ours, theirs, quality, more=()):
        """The first of `ours` is the default, which the others' times are divided by. `more` are larger inputs."""
        for run in ours.values():
            run([texts[0].first(9)])
        title += ", 200 words" * (texts is self.long)
        runs = {name: timed(run, texts) for name, run in ours.items()}
        for name, peer in theirs.items():
            for precision, stock in self.stocks.items():
                runs[f"{name}, {precision}"] = timed(list, (peer(stock, text) for text in texts))
        rows = [(name, len(texts), run, quality(run.result, runs)) for name, run in runs.items()]
        name, default = next(iter(ours.items()))
        self.show(
            title,
            [
                *rows,
                *(
                    (name + ", 200 words" * (inputs is self.long), len(inputs), timed(default, inputs), "")
                    for inputs in more
                ),
            ],
        )

    def show(self, title, rows):
        first = rows[0][2].seconds / rows[0][1]
        lines = [
            [
                name,
                count,
                f"{run.seconds / count:.3g}",
                f"{run.seconds / count / first:.1f}×",
                f"{run.megabytes:.0f}",
                q,
            ]
            for name, count, run, q in rows
        ]
        print_table([title, "Texts", "Seconds a text", "Against ours", "Peak MB", "Accuracy"], lines)


def error_from(name):
    return lambda scores, runs: f"error {rms(scores, runs[name].result):.4f}"


def kernel_shap(bench):
    texts, model = bench.tweets(3, EXACT_WORDS), bench.classifier
    subsets = (np.arange(2**EXACT_WORDS)[:, None] >> np.arange(EXACT_WORDS) & 1).astype(bool)
    tables = [model.head.toxicity.measure(rows) for rows in model.variant_logits(texts, [subsets] * len(texts))]
    games = [lambda masks, t=t: t[np.asarray(masks, dtype=int) @ 2 ** np.arange(EXACT_WORDS)] for t in tables]
    exact = [peers.shap_kernel(game, EXACT_WORDS, len(subsets)) for game in games]

    def our_estimate(game, words, samples):
        drawn, weights = draw_subsets(words, samples, np.random.default_rng(np.random.randint(2**31)))
        empty, full = game(subsets[[0, -1]])
        return fit_shapley(drawn, weights, game(drawn) - empty, full - empty)

    def mean_error(estimator, samples):
        """From the tables of every subset's value, which makes many repeats cheap."""
        return rms([estimator(game, EXACT_WORDS, samples) for _ in range(10) for game in games], exact * 10)

    wanted, theirs = mean_error(our_estimate, KernelShap().samples), {}
    for name, estimator in [("shap", peers.shap_kernel), ("Captum", peers.captum_kernel)]:
        samples = next((n for n in BUDGETS if mean_error(estimator, n) <= 1.05 * wanted), BUDGETS[-1])
        print(f"Over 10 repeats, our error is {wanted:.4f}, and {name}'s {mean_error(estimator, samples):.4f}")
        theirs[f"{name}, {samples} samples"] = lambda s, text, e=estimator, n=samples: e(s.game(text), EXACT_WORDS, n)
    ours = {"ours": bench.explainer("kernel_shap")}
    ours["ours, float32"] = bench.explainer("kernel_shap", reduced_precision=False)
    more = [bench.tweets(count, EXACT_WORDS) for count in (1, 30)]
    bench.race("KernelSHAP, 12 words", texts, ours, theirs, lambda s, _: f"error {rms(s, exact):.4f}", more)


def kernel_shap_2048(bench):
    lengths = map(len, bench.classifier.piece_tokenizer.ids([text.string for text in bench.pool]))
    texts = [text for text, length in zip(bench.pool, lengths, strict=True) if length == 36 and len(text.spans) > 12]
    theirs = {"Captum": lambda stock, text: peers.captum_kernel(stock.game(text), len(text.spans), 2048)}
    ours = {"ours": bench.explainer("kernel_shap", samples=2048)}
    ours["ours"](texts[-2:])
    bench.race("KernelSHAP, 2,048 samples, 36 tokens", texts[:8], ours, theirs, lambda *_: "", [texts[:1]])


def deep_shap(bench):
    texts, more = bench.tweets(20), [*map(bench.tweets, (1, 30, 300)), bench.long]

    def quality(scores, _):
        return f"AOPC {comprehensiveness(bench.classifier, texts, scores).value:.3f}"

    bench.race("DeepSHAP", texts, {"ours": bench.explainer("deep_shap")}, {"shap": peers.shap_default}, quality, more)


def occlusion(bench):
    ours = {"ours": bench.explainer("occlusion"), "ours, rough": bench.explainer("occlusion", rough=True)}
    for texts, more in [(bench.tweets(8), map(bench.tweets, (1, 30))), (bench.long, ())]:
        bench.race("Occlusion", texts, ours, {"Captum": peers.captum_occlusion}, error_from("Captum, float32"), more)


def lime(bench):
    texts = bench.tweets(3)
    settled = bench.explainer("lime", samples=1024, seed=1)(texts)
    ours, theirs = {"ours": bench.explainer("lime", samples=256)}, {"Captum": partial(peers.captum_lime, samples=256)}
    more = [bench.tweets(1)]
    bench.race("LIME, 256 samples", texts, ours, theirs, lambda s, _: f"error {rms(s, settled):.4f}", more)


def integrated_gradients(bench):
    run = partial(bench.explainer, "integrated_gradients", steps=32, max_steps=32)
    ours, theirs = {"ours": run(), "ours, rough": run(rough=True)}, partial(peers.captum_integrated_gradients, steps=32)
    for texts, more in [(bench.tweets(4), [bench.tweets(1)]), (bench.long, ())]:
        bench.race(
            "Integrated gradients, 32 steps", texts, ours, {"Captum": theirs}, error_from("Captum, float32"), more
        )


def faithfulness(bench):
    model = bench.classifier

    def masks(text):
        scores = Task(text, model.head.toxicity).rng().random(len(text.spans))
        return variant_masks(scores, scores > 0.8)

    def ours(texts):
        logits = model.variant_logits(texts, list(map(masks, texts)), rough=True)
        return list(map(model.head.toxicity.measure, logits))

    theirs = {"one at a time": lambda stock, text: peers.one_by_one(stock, text, masks(text))}
    for texts, more in [(bench.tweets(12), map(bench.tweets, (1, 30, 300))), (bench.long, ())]:
        bench.race("Faithfulness", texts, {"ours": ours}, theirs, error_from("one at a time, float32"), more)


def soc(bench):
    theirs = {"phrase by phrase": lambda stock, text: peers.unpooled(stock, text, peers.PhraseByPhrase()).scores}
    ours, quality = {"ours": bench.explainer(SamplingAndOcclusion())}, error_from("phrase by phrase, float32")
    bench.race("SOC, 12 words", bench.tweets(3, EXACT_WORDS), ours, theirs, quality)


def mice(bench):
    method = Mice(editor=bench.given.editor)
    ours = {"ours": lambda texts: biasaudit.explain(bench.classifier, texts, method)}
    theirs = {"text by text": lambda stock, text: peers.unpooled(stock, text, method)}
    bench.race(
        "MiCE", bench.tweets(4), ours, theirs, lambda found, _: f"{sum(e.details['flipped'] for e in found)} flipped"
    )


def scoring(bench):
    every = [example.text.string for example in biasaudit.load_data(bench.given.sentences).examples("all")]
    strings, model = every[:: 1 if torch.cuda.is_available() else 25], bench.classifier
    runs = {"ours": timed(lambda: model.head.toxicity.measure(model.logits(strings)))}
    runs |= {f"pipeline, {name}": timed(peers.pipeline, stock, strings) for name, stock in bench.stocks.items()}
    errors = {name: np.abs(run.result - runs["pipeline, float32"].result).max() for name, run in runs.items()}
    bench.show("Scoring", [(name, len(strings), run, f"off by up to {errors[name]:.1g}") for name, run in runs.items()])


def training(bench):
    quieten_lightning()
    whole, gpu = biasaudit.load_data("hatexplain", path=bench.given.hatexplain), torch.cuda.is_available()
    corpus, rows = whole if gpu else whole.sampled(1600, 0), []
    for name, bfloat16 in {"ours": None, **PRECISIONS}.items():
        torch.manual_seed(0)
        model, tokenizer = load_for_training(bench.given.encoder, corpus.labels, corpus.positive_labels)
        examples = (corpus if gpu or bfloat16 is None else corpus.sampled(256, 0)).splits["train"]
        if bfloat16 is None:
            options, _ = trainer_options({"precision": "auto", "devices": 1, "max_epochs": 1, "gradient_clip_val": 1})
            quiet = dict.fromkeys(
                ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
            )
            trainer = Trainer(**options, **quiet, limit_val_batches=0)
            data = TextDataModule(MitigationContext(corpus, None), PieceTokenizer(tokenizer, model), 32, False, 0)
            run = timed(trainer.fit, FineTuner(model, data.piece_tokenizer, Optimiser(), 0, {}), data)
        else:
            name, run = f"Trainer, {name}", timed(peers.trainer, model, tokenizer, examples, corpus.labels, bfloat16)
        quality = ""
        if gpu:
            trained = biasaudit.wrap(model.cuda(), tokenizer)
            result = biasaudit.audit(trained, whole, explainers=[], patterns=False, probes=False)
            quality = f"macro F1 {result.metrics['classification/macro_f1']:.3f}"
        rows.append((name, len(examples), run, quality))
    bench.show("Training", rows)


def audit(bench):
    corpus = biasaudit.load_data("hatexplain", path=bench.given.hatexplain)
    run = timed(biasaudit.audit, bench.classifier, corpus)
    steps = [[step, f"{seconds:.1f}"] for step, seconds in run.result.timings.items()]
    report = timed(run.result.save_report, bench.given.report)
    print_table(["The default audit", "Seconds"], [*steps, ["report", f"{report.seconds:.1f}"]])


WORK = [
    kernel_shap,
    deep_shap,
    occlusion,
    lime,
    integrated_gradients,
    faithfulness,
    soc,
    mice,
    scoring,
    training,
    audit,
]


def main():
    works = {work.__name__: work for work in [*WORK, kernel_shap_2048]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a fine-tuned BERT")
    parser.add_argument("--tweets", required=True, help="HatEval, or TweetEval's hate folder")
    parser.add_argument("--sentences", required=True, help="Dixon's template sentences")
    parser.add_argument("--hatexplain", help="its folder; downloaded if left out")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased", help="what the training race starts from")
    parser.add_argument("--editor", default=DEFAULT_EDITOR)
    parser.add_argument("--report", default="runs/benchmark.html", help="where the timed report goes")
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
