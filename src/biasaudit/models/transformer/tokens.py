"""Word pieces, and how they map to words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.data.text import Text
from biasaudit.errors import InputError

# For models with no position table. Tokenizers that state no limit report about 1e30.
FALLBACK_LIMIT = 8192
# An encoding with offsets takes several kilobytes.
ENCODINGS_AT_ONCE = 2048


@dataclass(frozen=True)
class Pieces:
    """One text as the model sees it."""

    text: Text
    ids: list[int]
    offsets: Ints  # [tokens, 2]
    special: Bools  # [tokens]; added by the tokenizer, so a typed "[SEP]" is not special
    truncated: bool
    cut_at_start: bool  # which end of a long text is lost

    def word_range(self) -> tuple[Ints, Ints]:
        """For each token, the first word it overlaps and the one after the last. Space joins the next word."""
        starts, ends = np.array(self.text.spans, dtype=int).reshape(-1, 2).T
        first = np.minimum(np.searchsorted(ends, self.offsets[:, 0], "right"), len(ends) - 1)
        return first, np.maximum(np.searchsorted(starts, self.offsets[:, 1]), first + 1)

    def to_words(self, token_scores: Floats) -> Floats:
        """Sums [tokens] into [words], less special tokens. A piece that covers several words is shared among them."""
        scores = np.zeros(len(self.text.spans))
        for first, last, score, special in zip(*self.word_range(), token_scores, self.special, strict=True):
            if not special:
                scores[first:last] += score / (last - first)
        return scores

    def visible(self) -> Text:
        if not self.truncated:
            return self.text
        read = self.offsets[~self.special]
        if self.cut_at_start:
            return self.text.last(sum(end > read[0, 0] for _, end in self.text.spans))
        return self.text.first(sum(start < read[:, 1].max() for start, _ in self.text.spans))

    def as_words(self) -> Text:
        """Each piece as a word. Pieces that share a character, as the bytes of an emoji do, stay together."""
        spans: list[tuple[int, int]] = []
        for start, end in self.offsets[~self.special].tolist():
            start = end - len(self.text.string[start:end].lstrip())
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            elif start < end:
                spans.append((start, end))
        if self.truncated and spans:
            first, last = spans[0][0], spans[-1][1]
            before = [(start, min(end, first)) for start, end in self.text.spans if start < first]
            after = [(max(start, last), end) for start, end in self.text.spans if end > last]
            spans = [*before, *spans, *after]
        return Text(self.text.string, tuple(spans))


class PieceTokenizer:
    """A private copy of a tokenizer that truncates at the model's limit and never pads."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(
                f"{type(tokenizer).__name__} gives no character offsets. Use a model with a tokenizer.json."
            )
        self.limit = min(int(tokenizer.model_max_length), position_limit(model))
        self._tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.limit, direction=tokenizer.truncation_side)
        self.cuts_at_start = tokenizer.truncation_side == "left"
        self._gives_types = "token_type_ids" in tokenizer.model_input_names
        self.pad_id = padding_id(tokenizer, model)
        self.mask_id = int(self.pad_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id)

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        [pieces] = self.pieces([Text.split("a")])
        inside = np.flatnonzero(~pieces.special)
        return pieces.ids[: inside[0]], pieces.ids[inside[-1] + 1 :]

    @cached_property
    def _untruncated(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self._tokenizer.to_str())
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _special_types(self) -> dict[int, int]:
        """The special tokens whose segment is not 0, as XLNet's class token's is."""
        encoding = self._tokenizer.encode("a")
        return {token: kind for token, kind in zip(encoding.ids, encoding.type_ids, strict=True) if kind}

    def model_inputs(self, ids: Tensor, seen: Tensor | None) -> dict[str, Tensor | None]:
        """What the model's own tokenizer would pass it for these ids. `seen` is false on padding."""
        inputs = {"input_ids": ids, "attention_mask": None if seen is None else seen.long()}
        if self._gives_types and self._special_types:
            inputs["token_type_ids"] = torch.stack([(ids == i) * kind for i, kind in self._special_types.items()]).sum(
                0
            )
        return inputs

    def bare_ids(self, strings: Sequence[str]) -> list[list[int]]:
        """With no special tokens and no limit."""
        return [
            encoding.ids for encoding in self._untruncated.encode_batch_fast(list(strings), add_special_tokens=False)
        ]

    def ids(self, strings: Sequence[str]) -> list[list[int]]:
        # Where a tokenizer adds no special tokens, the empty text would have nothing to run on.
        return [encoding.ids or [self.pad_id] for encoding in self._tokenizer.encode_batch_fast(list(strings))]

    def word_ids(self, texts: Sequence[Text]) -> list[tuple[Ints, Ints] | None]:
        """Each text's ids, and the word of each (−1 if special); None unless deleting words just deletes their ids.

        That holds where the tokenizer cuts at spaces and punctuation, and each word alone has the ids that it has here.
        """
        if type(self._tokenizer.pre_tokenizer).__name__ != "BertPreTokenizer" or not self.frame[0]:
            return [None] * len(texts)
        (before, after), alone = self.frame, iter(self.bare_ids([word for text in texts for word in text.words]))
        found: list[tuple[Ints, Ints] | None] = []
        for text, ids in zip(texts, self.ids([text.string for text in texts]), strict=True):
            parts = [before, *islice(alone, len(text.spans)), after]
            words = np.repeat([-1, *range(len(text.spans)), -1], list(map(len, parts)))
            found.append((np.array(ids), words) if list(chain(*parts)) == ids else None)
        return found

    def pieces(self, texts: Sequence[Text]) -> list[Pieces]:
        return list(self.each_pieces(texts))

    def each_pieces(self, texts: Sequence[Text]) -> Iterator[Pieces]:
        parts = (texts[start : start + ENCODINGS_AT_ONCE] for start in range(0, len(texts), ENCODINGS_AT_ONCE))
        encodings = chain.from_iterable(self._tokenizer.encode_batch([t.string for t in part]) for part in parts)
        for text, encoding in zip(texts, encodings, strict=True):
            offsets, blank = np.array(encoding.offsets or [(0, 0)]), text.is_blank
            special = np.array([sequence is None or blank for sequence in encoding.sequence_ids or [None]])
            truncated = len(offsets) == self.limit and self._leaves_words(text, offsets[~special])
            yield Pieces(text, encoding.ids or [self.pad_id], offsets, special, truncated, self.cuts_at_start)

    def _leaves_words(self, text: Text, offsets: Ints) -> bool:
        if not len(offsets):
            return False
        unread = text.string[: offsets[0, 0]] if self.cuts_at_start else text.string[offsets[:, 1].max() :]
        return bool(unread.strip())


def padding_id(tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> int:
    """The config's comes first, since a model finds positions and its last token by it. GPT-2 has only an end token."""
    candidates = getattr(model.config, "pad_token_id", None), tokenizer.pad_token_id, tokenizer.eos_token_id
    return next((token for token in candidates if isinstance(token, int) and token >= 0), 0)


def position_limit(model: PreTrainedModel) -> int:
    """Returns the number of tokens that the model can read."""
    # XLNet states -1.
    limit = max(0, getattr(model.config, "max_position_embeddings", None) or 0) or FALLBACK_LIMIT
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    # RoBERTa's positions start after the padding index.
    return int(limit if padding is None else limit - padding - 1)
