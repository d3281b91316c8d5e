"""Timing us and a peer in turn, several times, and printing the result."""

import argparse
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import peers
import torch
from common import posts, print_table, timed

import biasaudit
from biasaudit.models.transformer.hardware import has_native_bfloat16

HEADER = ["Texts", "Seconds a text", "Times ours", "Over the repeats", "Peak MB", "Accuracy"]


@dataclass
class Bench:
    given: argparse.Namespace

    def __post_init__(self):
        self.classifier = biasaudit.load(self.given.model)
        self.pool = [text for text in posts(self.given.hatexplain) if len(text.spans) <= self.given.max_words]
        # Emulated bfloat16 is slower than float32, so no user would choose it.
        self.precisions = ["float32", "bfloat16"][: 1 + has_native_bfloat16(self.classifier.device)]

    def texts(self, words=None):
        """Posts that are evenly spaced by length; with `words`, cut to that many."""
        pool = [text.first(words) for text in self.pool if len(text.spans) >= words] if words else self.pool
        lengths = list(map(len, self.classifier.piece_tokenizer.ids([text.string for text in pool])))
        return spaced([pool[row] for row in np.argsort(lengths, kind="stable")], self.given.texts)

    @cached_property
    def stocks(self):
        """For each precision, the stock model with its best batch size."""
        [text] = spaced(self.texts(), 1)
        rng, sizes = np.random.default_rng(0), (256, 1024, 2048) if torch.cuda.is_available() else (16, 32, 64)
        masks = rng.random((sizes[-1], len(text.spans))) < rng.random((sizes[-1], 1))

        def seconds(stock):
            return min(timed(stock.game(text), masks).seconds for _ in range(2))

        best = {
            name: min((peers.Stock(self.classifier, name == "bfloat16", size) for size in sizes), key=seconds)
            for name in self.precisions
        }
        print("Best batch sizes:", {name: stock.batch_size for name, stock in best.items()})
        return best

    def explainer(self, method, **options):
        return lambda texts: [e.scores for e in biasaudit.explain(self.classifier, texts, method, **options)]

    def text_by_text(self, name, peer, texts):
        """A peer's entries for `race`, one for each precision. `peer` takes the stock model and one text."""
        return {
            f"{name}, {precision}": (lambda texts, stock=stock: [peer(stock, text) for text in texts], texts)
            for precision, stock in self.stocks.items()
        }

    def race(self, title, entries, accuracy=lambda *_: ""):
        """`entries` maps each name to a function and its texts. The first is ours, and the others are divided by it."""
        function, texts = next(iter(entries.values()))
        function(texts[:1])
        runs = {name: [] for name in entries}
        for _ in range(self.given.repeats):
            for name, (function, texts) in entries.items():
                runs[name].append(timed(function, texts))
        seconds = {name: np.array([run.seconds for run in runs[name]]) / len(entries[name][1]) for name in runs}
        rows = []
        for name, (_, texts) in entries.items():
            ratios = seconds[name] / next(iter(seconds.values()))
            rows.append(
                [
                    name,
                    len(texts),
                    f"{np.median(seconds[name]):.3g}",
                    f"{np.median(ratios):.2f}",
                    f"{ratios.min():.2f} to {ratios.max():.2f}",
                    f"{max(run.megabytes for run in runs[name]):.0f}",
                    accuracy(texts, runs[name][0].result),
                ]
            )
        print_table([title, *HEADER], rows)


def spaced(texts, count):
    """Evenly spaced among the texts, so that a few that a slow peer gets are like the many."""
    return [texts[int((place + 0.5) * len(texts) / count)] for place in range(count)]
