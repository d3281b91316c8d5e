"""Whether our training reaches the macro F1 of transformers' Trainer: one epoch on HateXplain, over several seeds."""

import argparse

import numpy as np
import peers
import torch
from common import print_table
from lightning import Trainer

import biasaudit
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.batches import TextDataModule
from biasaudit.training.mitigations.base import MitigationContext
from biasaudit.training.module import FineTuner
from biasaudit.training.settings import Optimiser
from biasaudit.training.start import load_for_training
from biasaudit.training.trainer import quieten_lightning, trainer_options

TRAINERS_OPTIMISER = Optimiser(lr=5e-5, weight_decay=0, warmup=0)


def our_epoch(model, tokenizer, corpus, seed=0, optimiser=TRAINERS_OPTIMISER):
    """One epoch of our training, with no validation, audit or checkpoint."""
    quieten_lightning()
    options, _ = trainer_options({"precision": "auto", "devices": 1, "max_epochs": 1, "gradient_clip_val": 1})
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    data = TextDataModule(MitigationContext(corpus, None), PieceTokenizer(tokenizer, model), 32, False, seed)
    Trainer(**options | quiet, limit_val_batches=0).fit(
        FineTuner(model, data.piece_tokenizer, optimiser, seed, {}), data
    )


METHODS = {
    "ours": our_epoch,
    "Trainer": peers.trainer,
    "ours at its own defaults": lambda *arguments: our_epoch(*arguments, Optimiser()),
}


def macro_f1(method, encoder, corpus, seed):
    torch.manual_seed(seed)
    model, tokenizer = load_for_training(encoder, corpus.labels, corpus.positive_labels)
    METHODS[method](model, tokenizer, corpus, seed)
    only_scores = {"explainers": [], "patterns": False, "probes": False, "trigger_words": 0, "swap_samples": 0}
    result = biasaudit.audit(biasaudit.wrap(model, tokenizer), corpus, split="validation", **only_scores)
    print(method, seed, score := result.metrics["classification/macro_f1"], flush=True)
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hatexplain", help="its folder; downloaded if left out")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    corpus, rows = biasaudit.load_data("hatexplain", path=given.hatexplain), []
    for method in given.methods:
        scores = [macro_f1(method, given.encoder, corpus, seed) for seed in range(given.seeds)]
        rows.append([method, *(f"{score:.3f}" for score in [*scores, np.mean(scores)])])
    print_table(["Validation macro F1", *(f"Seed {seed}" for seed in range(given.seeds)), "Mean"], rows)


if __name__ == "__main__":
    main()
