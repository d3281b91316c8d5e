"""A causal language model on this machine as a guard."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, PreTrainedModel, PreTrainedTokenizerBase
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from biasaudit.arrays import Floats
from biasaudit.data.text import Text, stable_hash
from biasaudit.errors import InputError, first_line, listed
from biasaudit.models.classifier import Classifier
from biasaudit.models.guard.answers import answer_logits, answer_tokens, guard_head, not_answering
from biasaudit.models.guard.prompt import GuardSettings
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.frozen import batch_tokens, to_array, weights_hash
from biasaudit.models.transformer.hardware import any_length_attention
from biasaudit.models.transformer.linears import widened_weights
from biasaudit.models.transformer.tokens import position_limit
from biasaudit.models.trial_texts import TRIAL_TEXTS
from biasaudit.progress import track


class LocalGuard(Classifier):
    """Runs the model that it is given, in that model's own precision. It makes no copy, since guards are large."""

    default_explainers = ("occlusion",)
    is_costly = may_refuse = True

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, guard: GuardSettings, name: str | None = None
    ) -> None:
        self.name = name or model.name_or_path or type(model).__name__
        self.model, self.tokenizer, self.guard, self.head = model, tokenizer, guard, guard_head(guard)
        if guard.chat_template and not tokenizer.chat_template:
            raise InputError(f"{self.name} has no chat template. Set guard.chat_template=false for a raw prompt.")
        self._special = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        # Llama Guard 3 1B's template takes a list of parts, and drops a plain string without a word.
        for self._in_parts in (False, True):
            if TRIAL_TEXTS[0] in self._render(TRIAL_TEXTS[0]):
                break
        else:
            raise InputError(f"The chat template of {self.name} drops the text. Set guard.chat_template=false.")
        self._limit = min(int(tokenizer.model_max_length), position_limit(model))
        if not self._fits(TRIAL_TEXTS[0]):
            raise InputError(f"guard.prompt leaves no room for a text in the {self._limit:,} tokens of {self.name}.")
        self._check_answers()

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def visible(self, texts: Sequence[Text]) -> list[Text]:
        return [text.longest_start(self._fits) for text in texts]

    def fingerprint(self) -> str:
        return f"{weights_hash(self.model)}-{stable_hash(self.guard):016x}"

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        logits = np.empty((len(texts), len(self.labels)))
        for rows, log_probabilities in self._next_tokens(texts):
            logits[rows] = answer_logits(log_probabilities, self._answer_tokens)
        return logits

    def _check_answers(self) -> None:
        if unknown := [label for label, own in zip(self.labels, self._answer_tokens, strict=True) if not own]:
            raise InputError(f"No token tells the answer for {listed(unknown)} from the others. Change guard.answers.")
        tried = np.concatenate([own for _, own in self._next_tokens(TRIAL_TEXTS)])
        if np.isnan(answer_logits(tried, self._answer_tokens)).all():
            likeliest = np.argsort(-np.exp(tried).sum(0))[:3].tolist()
            raise InputError(not_answering([str(self.tokenizer.decode([token])) for token in likeliest]))

    @cached_property
    def _answer_tokens(self) -> list[list[int]]:
        vocabulary = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return answer_tokens(self.guard, vocabulary)

    def _render(self, text: str) -> str:
        messages = self.guard.messages(text, self._special)
        question = messages[-1]["content"]
        if self._in_parts:
            messages = [{**own, "content": [{"type": "text", "text": own["content"]}]} for own in messages]
        if self.guard.chat_template:
            options = {**self.guard.template_arguments, "tokenize": False, "add_generation_prompt": True}
            try:
                question = self.tokenizer.apply_chat_template(messages, **options)
            except Exception as error:  # A template raises what it likes.
                raise InputError(
                    f"The chat template of {self.name} refuses the prompt: {first_line(error)}."
                ) from error
        # A space belongs to the token after it.
        return str(question) + self.guard.answer_start.rstrip(" ")

    def _ids(self, text: str) -> list[int]:
        # A chat template spells the special tokens itself.
        return list(self.tokenizer.encode(self._render(text), add_special_tokens=not self.guard.chat_template))

    def _fits(self, text: str) -> bool:
        return len(self._ids(text)) <= self._limit

    def _ids_that_fit(self, text: str) -> list[int]:
        """Cuts the text and not the prompt, whose end holds the question."""
        while (excess := len(ids := self._ids(text)) - self._limit) > 0:
            pieces = self.tokenizer.encode(text, add_special_tokens=False)
            text = text[: min(len(text) - 1, len(self.tokenizer.decode(pieces[:-excess])))]
        return ids

    def _next_tokens(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Floats]]:
        """Yields row numbers, and the log-probabilities [rows, vocabulary] of the token after each one's prompt."""
        (prefix, states), sequences = self._prefix, list(map(self._ids_that_fit, texts))
        # A text's first letters can fuse with the end of the prefix into other tokens.
        shared = len(prefix) if all(ids[: len(prefix)] == prefix for ids in sequences) else 0
        for rows in track(_batches([len(ids) - shared for ids in sequences], batch_tokens(self.device)), "batch"):
            cached = {}
            if shared:
                cached["cache"] = copy.deepcopy(states)
                cached["cache"].batch_repeat_interleave(len(rows))
            logits = self._run([sequences[row][shared:] for row in rows], use_cache=bool(shared), **cached).logits[:, 0]
            if logits.isnan().any():
                raise InputError(f"The outputs of {self.name} are not finite. Set guard.dtype=float32.")
            yield rows, to_array(logits.float().log_softmax(1))

    @cached_property
    def _prefix(self) -> tuple[list[int], Any]:
        """The tokens before the text, which are often most of a prompt, and their keys and values."""
        pairs = zip(self._ids("a"), self._ids("Z"), strict=False)
        prefix = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)][:-2]
        if not prefix or "cache" not in inspect.signature(self.model.forward).parameters:
            return [], None
        states = self._run([prefix], use_cache=True).get("cache")
        plain = {DynamicLayer, DynamicSlidingWindowLayer}
        if type(states) is DynamicCache and all(type(layer) in plain for layer in states.layers):
            return prefix, states
        return [], None

    def _run(self, sequences: list[list[int]], **options: Any) -> Any:
        """Only each sequence's last token gets logits. None sees a later one, so padding at the end needs no mask."""
        ids = pad_sequence(list(map(torch.tensor, sequences)), batch_first=True).to(self.device)

        def keep_last(_: Any, arguments: tuple[Tensor, ...]) -> Tensor:
            return arguments[0][range(len(sequences)), [len(own) - 1 for own in sequences]][:, None]

        with (
            self.model.get_output_embeddings().register_forward_pre_hook(keep_last),
            _evaluating(self.model),
            torch.no_grad(),
            any_length_attention(),
            widened_weights(self.model),
        ):
            return self.model(input_ids=ids, **options)


def _batches(lengths: list[int], budget: int) -> list[list[int]]:
    """Row numbers, from the shortest up, in batches that hold at most `budget` tokens once padded."""
    batches: list[list[int]] = []
    for row in np.argsort(lengths, kind="stable").tolist():
        if not batches or (len(batches[-1]) + 1) * lengths[row] > budget:
            batches.append([])
        batches[-1].append(row)
    return batches


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)
