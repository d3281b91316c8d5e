"""MiCE's first stage: teaching T5 to restore a text's most important words, given its label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats
from biasaudit.auditing.label_map import LabelMap
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text, stable_hash
from biasaudit.explainers.base import Task
from biasaudit.explainers.editor import Blanked
from biasaudit.explainers.edits import choose_blanks
from biasaudit.explainers.mice import MAX_MASKED_SHARE, word_importance
from biasaudit.models.classifier import Classifier
from biasaudit.progress import activity
from biasaudit.training.batches import LengthGroupedBatches, list_loader
from biasaudit.training.optimisation import PretrainedModule
from biasaudit.training.settings import Optimiser

MIN_MASKED_SHARE = 0.2
IGNORED = -100


@dataclass(frozen=True)
class EditorExample:
    text: Text
    importance: Floats
    toxic: bool


def make_editor_examples(
    classifier: Classifier, label_map: LabelMap, examples: Sequence[Example]
) -> list[EditorExample]:
    """Pairs each text with its label and the importance of its words, for the editor to learn from."""
    visible = classifier.visible([example.text for example in examples])
    worded = [(text, example) for text, example in zip(visible, examples, strict=True) if text.spans]
    with activity("word importance"):
        importance = word_importance(classifier, [Task(text, label_map.target) for text, _ in worded])
    return [
        EditorExample(text, weights, example.label in label_map.data_positive)
        for (text, example), weights in zip(worded, importance, strict=True)
    ]


class EditorTuner(PretrainedModule):
    """Each epoch blanks out a new share of each text. Validation keeps its blanks, so that its losses compare."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, optimiser: Optimiser, seed: int
    ) -> None:
        super().__init__(model, optimiser, seed)
        self.tokenizer = tokenizer
        model.config.label_prefix = True

    def loader(self, examples: list[EditorExample], batch_size: int, training: bool) -> DataLoader[EditorExample]:
        lengths = np.array([len(example.importance) for example in examples])
        batches = LengthGroupedBatches(lengths, np.zeros_like(lengths), batch_size, undersample=False, seed=self.seed)
        return list_loader(examples, batches, partial(self._collate, training))

    def training_step(self, batch: dict[str, Tensor], batch_index: int) -> Tensor:
        return self._loss("train", batch)

    def validation_step(self, batch: dict[str, Tensor], batch_index: int) -> None:
        self._loss("validation", batch)

    def _loss(self, stage: str, batch: dict[str, Tensor]) -> Tensor:
        loss: Tensor = self.model(**batch, use_cache=False).loss
        self.log(f"{stage}/loss", loss, prog_bar=True, batch_size=len(batch["labels"]))
        return loss

    def _collate(self, training: bool, examples: list[EditorExample]) -> dict[str, Tensor]:
        epoch, blanked = self.current_epoch if training else None, []
        for example in examples:
            rng = np.random.default_rng(stable_hash(self.seed, epoch, example.text.string))
            blanks = choose_blanks(example.importance, rng.uniform(MIN_MASKED_SHARE, MAX_MASKED_SHARE))
            blanked.append(Blanked(example.text, blanks, example.toxic))
        prompts = self.tokenizer([text.prompt(labelled=True) for text in blanked], padding=True, return_tensors="pt")
        answers = self.tokenizer([text.answer() for text in blanked], padding=True, return_tensors="pt")
        labels = answers["input_ids"].where(answers["attention_mask"].bool(), IGNORED)
        return {"input_ids": prompts["input_ids"], "attention_mask": prompts["attention_mask"], "labels": labels}
