"""A Hugging Face model as a classifier."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats
from biasaudit.data.labels import infer_positive_labels, plain_name
from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError
from biasaudit.models.attention import AttentionLayer, count_attention_layers, watch_attention
from biasaudit.models.classifier import Classifier
from biasaudit.models.frozen import FrozenModel, to_array
from biasaudit.models.head import Head

# In a sequence of ids, a padding token that attention may not see.
HIDDEN = -1


class TransformerClassifier(FrozenModel, Classifier):
    """Works on its own copy of the model, so it can never disturb training."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, name: str | None = None) -> None:
        self.name = name or model.name_or_path or type(model).__name__
        self.head = head_of(model.config)
        # Tensors made in inference mode, as in Lightning's test loop, cannot take part in a backward pass.
        with torch.inference_mode(False):
            super().__init__(copy.deepcopy(model), tokenizer)

    @cached_property
    def attention_layers(self) -> int:
        """0 where the architecture has no attention maps that we can read."""
        with self.running():
            return count_attention_layers(self.model, self.tensor(self.encoder.ids(["a b c"])))

    def run_ids(self, sequences: Sequence[Sequence[int]], *, rough: bool = False) -> Floats:
        """Logits [sequences, labels]."""
        order, outputs = [], []
        for rows, ids in self.batches(sequences):
            with self.running(rough=rough):
                outputs.append(self._forward(ids, any(HIDDEN in sequences[row] for row in rows)))
            order += rows
        # One transfer at the end, so that a GPU never waits for Python.
        logits = np.empty((len(sequences), len(self.labels)))
        if outputs:
            logits[order] = to_array(torch.cat(outputs))
        return logits

    def run_watched(self, ids: Tensor, observe: Callable[[AttentionLayer], None]) -> Floats:
        """Logits [rows, labels] of one batch, showing `observe` each layer's attention."""
        with self.running(), watch_attention(self.model, observe):
            return to_array(self._forward(ids, bool((ids == HIDDEN).any())))

    def embed(self, ids: Tensor) -> Tensor:
        """Word embeddings [rows, tokens, width], before positions are added."""
        with self.running():
            embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def run_embeddings(self, ids: Tensor, embeddings: Tensor, **options: Any) -> Any:
        """The model's output with `embeddings` for its word embeddings; the ids still set the positions.

        Call it within `running(gradients=True)`.
        """
        with self.model.get_input_embeddings().register_forward_hook(lambda *_: embeddings):
            return self.model(input_ids=ids, **options)

    def occluded_logits(self, texts: Sequence[Text], phrases: Sequence[Span], *, rough: bool = False) -> Floats:
        sequences = []
        for pieces, (start, end) in zip(self.encoder.pieces(texts), phrases, strict=True):
            first, last = pieces.word_range()
            sequences.append(np.where((first < end) & (last > start) & ~pieces.special, HIDDEN, pieces.ids).tolist())
        return self.run_ids(sequences, rough=rough)

    def visible(self, text: Text) -> Text:
        return self.encoder.pieces([text])[0].visible()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for _, tensor in sorted(self.model.state_dict().items()):
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def _forward(self, ids: Tensor, masked: bool) -> Tensor:
        inputs = {"input_ids": ids}
        if masked:
            inputs = {
                "input_ids": ids.where(ids != HIDDEN, self.encoder.pad_id),
                "attention_mask": (ids != HIDDEN).long(),
            }
        logits: Tensor = self.model(**inputs).logits
        return logits

    def _logits(self, texts: list[str], rough: bool) -> Floats:
        return self.run_ids(self.encoder.ids(texts), rough=rough)


def head_of(config: PretrainedConfig) -> Head:
    names: dict[Any, str] = config.id2label or {}
    labels = tuple(str(names[output]) for output in range(len(names)))
    multi_label = config.problem_type == "multi_label_classification" or len(labels) == 1
    if config.problem_type == "regression":
        raise InputError("This is a regression model: its output is no probability. Audit a classifier.")
    if hasattr(config, "positive_labels"):
        return Head(labels, (), multi_label).with_positive(config.positive_labels)
    if multi_label:
        return Head(labels, tuple(label for label in labels if plain_name(label) in {"toxic", "toxicity"})[:1], True)
    positive = infer_positive_labels(labels)
    return Head(labels, positive if len(positive) < len(labels) else ())


def require_transformer(classifier: Classifier, purpose: str) -> TransformerClassifier:
    if not isinstance(classifier, TransformerClassifier):
        raise InputError(f"{purpose} needs a Hugging Face model, and {classifier.name} is not one. Use kernel_shap.")
    return classifier


def require_attention(classifier: Classifier, purpose: str) -> TransformerClassifier:
    transformer = require_transformer(classifier, purpose)
    if not transformer.attention_layers:
        raise InputError(
            f"{purpose} needs an encoder's full attention maps, which {type(transformer.model).__name__} does not "
            "form. Leave it out, as in audit.explainers=[occlusion,kernel_shap]."
        )
    return transformer
