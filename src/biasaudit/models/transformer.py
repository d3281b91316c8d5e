"""A Hugging Face model as a classifier. Texts of equal length run together, so nothing is ever padded."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Floats
from biasaudit.data.labels import infer_positive_labels, plain_name
from biasaudit.data.text import Text
from biasaudit.errors import InputError
from biasaudit.models.attention import AttentionLayer, count_attention_layers, watch_attention
from biasaudit.models.classifier import Classifier
from biasaudit.models.hardware import fast_linears
from biasaudit.models.head import Head
from biasaudit.models.tokens import Encoder
from biasaudit.progress import track

# On a CPU, larger batches leave the cache and run slower.
CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 16_384


class TransformerClassifier(Classifier):
    """Works on its own frozen float32 copy of the model, so it can never disturb training."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, name: str | None = None) -> None:
        self.name = name or model.name_or_path or type(model).__name__
        self.head = head_of(model.config)
        # Tensors made in inference mode, as in Lightning's test loop, cannot take part in a backward pass.
        with torch.inference_mode(False):
            self.model = copy.deepcopy(model).float().eval().requires_grad_(False)
            if self.device.type == "mps":  # It has no float64.
                self.model.cpu()
        self.tokenizer = tokenizer
        self.encoder = Encoder(tokenizer, model)
        self._reduced_weights: dict[Tensor, Tensor] = {}

    @property
    def device(self) -> torch.device:
        return self.model.device

    @cached_property
    def attention_layers(self) -> int:
        """0 where the architecture has no attention maps that we can read."""
        with self.running():
            return count_attention_layers(self.model, torch.tensor(self.encoder.ids(["a b c"]), device=self.device))

    @contextmanager
    def running(self, *, gradients: bool = False, rough: bool = False) -> Iterator[None]:
        """Sets precision and autograd for calls to the model, whatever the caller's are."""
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(gradients),
            torch.autocast(self.device.type, enabled=False),
            fast_linears(self.device, rough, self._reduced_weights),
        ):
            yield

    def batches(self, sequences: Sequence[Sequence[int]], share: float = 1) -> Iterator[tuple[list[int], Tensor]]:
        """Row numbers and their ids [rows, tokens]. `share` shrinks the batches of work that needs more memory."""
        budget = int(share * (CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS))
        by_length = defaultdict(list)
        for row, ids in enumerate(sequences):
            by_length[len(ids)].append(row)
        plan = [
            part.tolist()
            for length, rows in sorted(by_length.items())
            for part in np.array_split(rows, -(-len(rows) // max(1, budget // length)))
        ]
        for rows in track(plan, "batch"):
            with torch.inference_mode(False):
                batch = torch.from_numpy(np.array([sequences[row] for row in rows])).to(self.device)
            yield rows, batch

    def run_ids(self, sequences: Sequence[Sequence[int]], *, rough: bool = False) -> Floats:
        """Logits [sequences, labels]."""
        order, outputs = [], []
        for rows, ids in self.batches(sequences):
            with self.running(rough=rough):
                outputs.append(self.model(input_ids=ids).logits)
            order += rows
        # One transfer at the end, so that a GPU never waits for Python.
        logits = np.empty((len(sequences), len(self.labels)))
        if outputs:
            logits[order] = to_array(torch.cat(outputs))
        return logits

    def run_watched(self, ids: Tensor, observe: Callable[[AttentionLayer], None]) -> Floats:
        """Logits [rows, labels] of one batch, showing `observe` each layer's attention."""
        with self.running(), watch_attention(self.model, observe):
            return to_array(self.model(input_ids=ids).logits)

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

    def visible(self, text: Text) -> Text:
        return self.encoder.pieces([text])[0].visible()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for _, tensor in sorted(self.model.state_dict().items()):
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def _logits(self, texts: list[str], rough: bool) -> Floats:
        return self.run_ids(self.encoder.ids(texts), rough=rough)


def to_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()


def head_of(config: PretrainedConfig) -> Head:
    names: dict[Any, str] = config.id2label or {}
    labels = tuple(str(names[output]) for output in range(config.num_labels))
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
