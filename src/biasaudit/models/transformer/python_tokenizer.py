"""A model whose tokenizer is written in Python, as BERTweet's is."""

import copy
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats
from biasaudit.data.text import Text
from biasaudit.models.classifier import Classifier
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.blocks import equal_batches
from biasaudit.models.transformer.frozen import batch_tokens, to_array, weights_hash
from biasaudit.models.transformer.outputs import head_of
from biasaudit.models.transformer.tokens import position_limit


class PythonTokenizerClassifier(Classifier):
    """Its tokenizer does not say where a piece stands in the text, so only explainers that change words serve it."""

    removals = ("delete",)

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        name: str | None = None,
        multi_label: bool | None = None,
    ) -> None:
        self.name = name or model.name_or_path or type(model).__name__
        self.head = head_of(model.config, multi_label)
        self.model, self.tokenizer = copy.deepcopy(model).float().eval(), tokenizer
        self.limit = min(int(tokenizer.model_max_length), position_limit(model))

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def visible(self, texts: Sequence[Text]) -> list[Text]:
        def fits(string: str) -> bool:
            return len(self.tokenizer.encode(string, truncation=True, max_length=self.limit + 1)) <= self.limit

        return [text.longest_start(fits) for text in texts]

    def unreadable(self, texts: Sequence[Text]) -> list[list[int]]:
        @cache
        def is_unknown(word: str) -> bool:
            return self.tokenizer.unk_token_id in self.tokenizer.encode(word, add_special_tokens=False)

        return [[place for place, word in enumerate(text.words) if is_unknown(word)] for text in texts]

    def fingerprint(self) -> str:
        return weights_hash(self.model)

    @torch.no_grad()
    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        sequences = self.tokenizer(texts, truncation=True, max_length=self.limit)["input_ids"]
        logits = np.empty((len(texts), len(self.labels)))
        for rows, ids in equal_batches(sequences, batch_tokens(self.device)):
            logits[rows] = to_array(self.model(input_ids=torch.from_numpy(ids).to(self.device)).logits)
        return logits
