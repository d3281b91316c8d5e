"""The short fine-tuning that holds a model's scores on real texts, and corrects them on templates."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats
from biasaudit.data.corpus import UNLABELLED, Example
from biasaudit.data.text import Text, stable_hash
from biasaudit.errors import InputError
from biasaudit.identity.counter_sentences import CounterSentences
from biasaudit.models.head import Target
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.models.transformer.tokens import PieceTokenizer
from biasaudit.training.batches import list_loader
from biasaudit.training.mitigations.margin import shortfall
from biasaudit.training.optimisation import DivergedError, PretrainedModule
from biasaudit.training.repair.settings import RepairSettings
from biasaudit.training.rows import Batch, Row, batch_logits, make_batch, needs_left_padding
from biasaudit.training.settings import Optimiser
from biasaudit.training.start import agree_on_padding
from biasaudit.training.trainer import quieten_lightning, trainer_options


class Lesson(NamedTuple):
    """All that a repair learns from."""

    texts: Sequence[Text]
    logits: Floats  # the original's, for those texts
    sentences: CounterSentences
    toxicity: Target
    threshold: float


class RepairBatch(NamedTuple):
    rows: Batch  # the real texts, and then the sentences
    held_logits: Tensor


def holding_loss(logits: Tensor, held: Tensor, sigmoid: bool) -> Tensor:
    """The mean KL divergence from the original's probabilities, over every output."""
    if sigmoid:
        logits, held = (torch.stack([own, torch.zeros_like(own)], -1) for own in (logits, held))
    return functional.kl_div(logits.log_softmax(-1), held.log_softmax(-1), reduction="batchmean", log_target=True)


class Repairer(PretrainedModule):
    def __init__(
        self, model: PreTrainedModel, pieces: PieceTokenizer, lesson: Lesson, settings: RepairSettings, seed: int
    ) -> None:
        super().__init__(model, Optimiser(lr=settings.lr), seed)
        self.pieces, self.lesson, self.weight = pieces, lesson, settings.weight
        # With dropout, even the original would stray from its own scores.
        self.model.eval().requires_grad_(True)
        # The lesson is then learnt by the layers that all words share, and carries over to terms that it lacks.
        self.model.get_input_embeddings().requires_grad_(False)

    def training_step(self, batch: RepairBatch, batch_index: int) -> Tensor:
        logits, real, lesson = batch_logits(self.model, self.pieces, batch.rows), len(batch.held_logits), self.lesson
        holding = holding_loss(logits[:real], batch.held_logits, lesson.toxicity.sigmoid)
        return holding + self.weight * shortfall(lesson.toxicity.log_odds(logits), batch.rows.toxic, lesson.threshold)


def tune(
    original: TransformerClassifier, lesson: Lesson, settings: RepairSettings, seed: int
) -> tuple[Any, PreTrainedTokenizerBase]:
    """Returns a repaired copy of the classifier's model, and its tokenizer."""
    model, tokenizer, size = copy.deepcopy(original.model), copy.deepcopy(original.tokenizer), settings.batch_size
    agree_on_padding(model, tokenizer)
    pieces = PieceTokenizer(tokenizer, model)
    pad_left = needs_left_padding(model.cpu(), pieces)
    rng = np.random.default_rng(stable_hash(seed, "repair"))

    def collate(chosen: list[int]) -> RepairBatch:
        rows = [Row(Example("", lesson.texts[row], UNLABELLED)) for row in chosen]
        for toxic in (place % 2 == 1 for place in range(size)):
            rows += [Row.of_sentence(own, toxic) for own in lesson.sentences.draw(toxic, rng)]
        return RepairBatch(
            make_batch(rows, pieces, [UNLABELLED], pad_left), torch.from_numpy(lesson.logits[chosen]).float()
        )

    passes = -(-settings.steps * size // len(lesson.texts))
    order = np.concatenate([rng.permutation(len(lesson.texts)) for _ in range(passes)])
    batches = order[: settings.steps * size].reshape(-1, size).tolist()
    device = original.device
    quieten_lightning()
    where = {"accelerator": device.type, "devices": 1 if device.index is None else [device.index]}
    options, _ = trainer_options({**where, "precision": "auto", "max_epochs": 1, "gradient_clip_val": 1})
    bar = TQDMProgressBar() if options["enable_progress_bar"] else None
    trainer = Trainer(**options, logger=False, enable_checkpointing=False, enable_model_summary=False, callbacks=bar)
    try:
        trainer.fit(
            Repairer(model, pieces, lesson, settings, seed), list_loader([*range(len(lesson.texts))], batches, collate)
        )
    except SystemExit as stop:  # How Lightning answers Ctrl-C and SIGTERM.
        raise KeyboardInterrupt from stop
    except DivergedError:
        raise InputError("The repair diverged: its numbers are no longer finite. Lower repair.lr.") from None
    model.zero_grad()
    torch.nn.Module.to(model, device)
    return model, tokenizer
