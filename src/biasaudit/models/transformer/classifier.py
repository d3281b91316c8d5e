"""A Hugging Face model as a classifier."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Bools, Floats
from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier, split_like
from biasaudit.models.precision import Precision
from biasaudit.models.training_rows import CONFIG_KEY, TrainingRows
from biasaudit.models.transformer.attention import AttentionLayer, count_attention_layers, watch_attention
from biasaudit.models.transformer.blocks import Block, blocks_keeping, blocks_of, distinct, fill_batches
from biasaudit.models.transformer.forward import run_model, word_embeddings
from biasaudit.models.transformer.frozen import FrozenModel, has_finite_weights, to_array, weights_hash
from biasaudit.models.transformer.linears import MIN_INT8_WIDTH, has_int8
from biasaudit.models.transformer.outputs import head_of
from biasaudit.models.transformer.packed import Inputs, PackedEncoder, can_pack
from biasaudit.models.trial_texts import TRIAL_TEXTS
from biasaudit.progress import track

# In a sequence of ids, a padding token that attention may not see.
HIDDEN = -1
KEPT_ATTENTION_BYTES = 2**26
# The RMS change in logits, on the trial texts, up to which a model may run in int8.
INT8_TOLERANCE = 0.1


class TransformerClassifier(FrozenModel, Classifier):
    """Works on its own copy of the model, so it can never disturb training."""

    default_explainers = (
        *("attention", "effective_attention", "attention_norm", "hta", "deep_shap"),
        *Classifier.default_explainers,
    )

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        name: str | None = None,
        multi_label: bool | None = None,
    ) -> None:
        self.name = name or model.name_or_path or type(model).__name__
        self.head = head_of(model.config, multi_label)
        if kept := getattr(model.config, CONFIG_KEY, None):
            self.threshold = kept.get("threshold")
            self.training_rows = TrainingRows(kept["data_hash"], kept["seed"], kept["split_version"])
        if not has_finite_weights(model):
            raise InputError(f"The weights of {self.name} are not finite. If training diverged, lower optimizer.lr.")
        # Tensors made in inference mode, as in Lightning's test loop, cannot take part in a backward pass.
        with torch.inference_mode(False):
            super().__init__(copy.deepcopy(model), tokenizer)
        if getattr(self.model.config, "pad_token_id", None) is None:
            # A decoder with no padding id refuses batches. Ours are unpadded, so one that never occurs will do.
            self.model.config.pad_token_id = -1
        self._last_layers: dict[object, AttentionLayer] = {}

    @cached_property
    def follows_embeddings(self) -> bool:
        """Whether a text's embeddings alone decide its logits, on a probe. The gradient explainers rely on it."""
        before, after = self.piece_tokenizer.frame
        pieces = self.piece_tokenizer.bare_ids(["they are so kind"])[0]
        ids = self.tensor([[*before, *pieces, *after], [*before, *pieces[::-1], *after]])
        exchanged = self.run_inputs([Inputs(ids, None, self.embed(ids.flip(0)))], torch.float32)
        with self.running():
            return torch.allclose(exchanged, self._forward(ids.flip(0), False), 1e-3, 1e-4)

    @cached_property
    def attention_layers(self) -> int:
        """0 where the architecture has no attention maps that we can read."""
        with self.running():
            return count_attention_layers(self.model, self.tensor(self.piece_tokenizer.ids(["a b c"])))

    @property
    def has_attention(self) -> bool:
        return self.attention_layers > 0

    @cached_property
    def packs(self) -> bool:
        """Whether the fast path knows the architecture, and gives the stock model's logits on a probe."""
        if not can_pack(self.model):
            return False
        ids = self.tensor(self.piece_tokenizer.ids(["a b c"]))
        with self.running():
            packed = PackedEncoder(self.model, torch.float32, self.linears).logits([Inputs(ids)])
            return torch.allclose(packed, self._forward(ids, False), 1e-3, 1e-4)

    @cached_property
    def tolerates_int8(self) -> bool:
        """Whether int8 is faster here, and moves this model's logits little on a probe."""
        if not has_int8(self.device) or getattr(self.model.config, "hidden_size", 0) < MIN_INT8_WIDTH:
            return False
        blocks = blocks_of(self.piece_tokenizer.ids(TRIAL_TEXTS))
        exact, rounded = (self._run_blocks(blocks, len(TRIAL_TEXTS), dtype) for dtype in (torch.float32, torch.int8))
        return bool(np.sqrt(np.mean((rounded - exact) ** 2)) <= INT8_TOLERANCE)

    def product_type(self, precision: Precision) -> torch.dtype:
        floats = super().product_type(precision)
        return torch.int8 if precision == Precision.INT8 and floats == torch.float32 and self.tolerates_int8 else floats

    def run_ids(self, sequences: Sequence[Sequence[int]], *, precision: Precision = Precision.FLOAT32) -> Floats:
        """Logits [sequences, labels]."""
        return self._run_blocks(blocks_of(sequences), len(sequences), self.product_type(precision))

    def variant_logits(
        self,
        texts: Sequence[Text],
        keep: Sequence[Bools],
        *,
        precision: Precision = Precision.FLOAT32,
        removal: str = "delete",
    ) -> list[Floats]:
        # Where words are tokenised one by one, a variant is a choice of the text's ids, and needs no string.
        separable = self.piece_tokenizer.word_ids(texts) if removal == "delete" else [None] * len(texts)
        others = [row for row, found in enumerate(separable) if found is None]
        slow = super().variant_logits(
            [texts[r] for r in others], [keep[r] for r in others], precision=precision, removal=removal
        )
        blocks, quick, count = list[Block](), [], 0
        for found, masks in zip(separable, keep, strict=True):
            if found is not None:
                ids, words = found
                blocks += blocks_keeping(ids, np.pad(masks, [(0, 0), (0, 1)], constant_values=True)[:, words], count)
                quick.append(masks)
                count += len(masks)
        logits = self._run_blocks(blocks, count, self.product_type(precision))
        results = iter(split_like(logits, quick)), iter(slow)
        return [next(results[found is None]) for found in separable]

    def placeholder(self, removal: str) -> str:
        token = self.tokenizer.mask_token if removal == "mask" else self.tokenizer.unk_token
        if token is None:
            raise InputError(f"The tokenizer of {self.name} has no {removal} token. Set audit.removal=delete.")
        return str(token)

    def run_watched(self, ids: Tensor, observe: Callable[[AttentionLayer], None]) -> Floats:
        """Logits [rows, labels] of one batch, showing `observe` each layer's attention."""
        with self.running(), watch_attention(self.model, observe):
            return to_array(self._forward(ids, bool((ids == HIDDEN).any())))

    def watch_layers(self, ids: Tensor, layers: set[int], observe: Callable[[AttentionLayer], None]) -> None:
        """Shows `observe` those layers' attention. The last layer's is kept, since three explainers read it in turn."""
        last, key = self.attention_layers - 1, tuple(map(tuple, ids.tolist()))
        if layers == {last} and key in self._last_layers:
            with self.running():
                observe(self._last_layers[key])
            return

        def show(layer: AttentionLayer) -> None:
            if layer.index in layers:
                observe(layer)
            if layers == {last} and layer.index == last:
                if sum(kept.nbytes for kept in self._last_layers.values()) > KEPT_ATTENTION_BYTES:
                    self._last_layers.clear()
                self._last_layers[key] = layer

        self.run_watched(ids, show)

    def embed(self, ids: Tensor) -> Tensor:
        """Word embeddings [rows, tokens, width], before positions are added."""
        with self.running():
            embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def run_inputs(self, blocks: Sequence[Inputs], dtype: torch.dtype, gradients: bool = False) -> Tensor:
        """Logits [texts, labels] by the fastest path, with products in `dtype`."""
        with self.running(gradients=gradients, dtype=None if self.packs else dtype):
            if self.packs:
                return PackedEncoder(self.model, dtype, self.linears).logits(blocks)
            return torch.cat([run_model(self.model, self.piece_tokenizer, *block) for block in blocks])

    def first_states(self, blocks: Sequence[Inputs], dtype: torch.dtype) -> Tensor:
        """The last layer's state of each text's first token, [texts, width], with gradients to the embeddings."""
        with self.running(gradients=True, dtype=None if self.packs else dtype):
            if self.packs:
                return PackedEncoder(self.model, dtype, self.linears).first_states(blocks)
            states = []
            for ids, seen, embeddings in blocks:
                with word_embeddings(self.model, ids, embeddings):
                    output = self.model(**self.piece_tokenizer.model_inputs(ids, seen), output_hidden_states=True)
                states.append(output.hidden_states[-1][:, 0])
            return torch.cat(states)

    def occluded_logits(
        self, texts: Sequence[Text], phrases: Sequence[Span], *, precision: Precision = Precision.FLOAT32
    ) -> Floats:
        sequences = []
        for pieces, (start, end) in zip(self.piece_tokenizer.pieces(texts), phrases, strict=True):
            first, last = pieces.word_range()
            sequences.append(np.where((first < end) & (last > start) & ~pieces.special, HIDDEN, pieces.ids).tolist())
        return self.run_ids(sequences, precision=precision)

    def split_into_pieces(self, texts: Sequence[Text]) -> list[Text]:
        return [pieces.as_words() for pieces in self.piece_tokenizer.pieces(texts)]

    def visible(self, texts: Sequence[Text]) -> list[Text]:
        # An ASCII character is at most one token, and a space may be put before it; short texts need no tokenising.
        long = [
            t for t in texts if not t.string.isascii() or len(t.string) + len(t.spans) + 4 > self.piece_tokenizer.limit
        ]
        cut = {
            id(text): pieces.visible()
            for text, pieces in zip(long, self.piece_tokenizer.each_pieces(long), strict=True)
        }
        return [cut.get(id(text), text) for text in texts]

    def unreadable(self, texts: Sequence[Text]) -> list[list[int]]:
        unknown = self.tokenizer.unk_token_id
        return [
            np.flatnonzero(own.to_words(1.0 * (np.array(own.ids) == unknown))).tolist() if unknown in own.ids else []
            for own in self.piece_tokenizer.each_pieces(texts)
        ]

    def visible_words(self, text: Text, visible: Text) -> slice:
        if self.piece_tokenizer.cuts_at_start:
            return slice(len(text.spans) - len(visible.spans), len(text.spans))
        return super().visible_words(text, visible)

    def fingerprint(self) -> str:
        return self._weights_hash

    @cached_property
    def _weights_hash(self) -> str:
        return weights_hash(self.model)

    def _run_blocks(self, blocks: Sequence[Block], texts: int, dtype: torch.dtype) -> Floats:
        merged, places = distinct(blocks, texts)
        outputs = []
        for batch in track(fill_batches(merged, self.batch_tokens), "batch"):
            inputs = [self._unhidden(self.tensor(ids), bool((ids == HIDDEN).any())) for ids in batch]
            outputs.append(self.run_inputs(inputs, dtype))
        # One transfer at the end, so that a GPU never waits for Python.
        return to_array(torch.cat(outputs))[places] if outputs else np.empty((0, len(self.labels)))

    def _unhidden(self, ids: Tensor, masked: bool) -> Inputs:
        return Inputs(ids.where(ids != HIDDEN, self.piece_tokenizer.pad_id), ids != HIDDEN) if masked else Inputs(ids)

    def _forward(self, ids: Tensor, masked: bool) -> Tensor:
        return run_model(self.model, self.piece_tokenizer, *self._unhidden(ids, masked))

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        return self.run_ids(self.piece_tokenizer.ids(texts), precision=precision)
