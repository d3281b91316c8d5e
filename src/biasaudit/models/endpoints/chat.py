"""A guard behind the chat completions API, as vLLM, llama.cpp and hosted services offer it."""

import re
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.errors import InputError
from biasaudit.models.endpoints.protocols import Outputs, Protocol
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.guard.answers import answer_logits, answer_tokens, guard_head, not_answering

TOP_LOGPROBS = 20
# Beyond the start of the answer: room for line breaks, and for the answer's first token.
_SPARE_TOKENS = 3


class Chat(Protocol):
    """The model writes the start of its answer itself. To most guards, a prefill would be a reply to be judged."""

    path = "/v1/chat/completions"
    # Servers batch requests together, and in 16 bits that moves a logit by a step or two of 0.125.
    jitter = 0.3

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        if outputs.guard is None:
            raise InputError(
                "endpoint=chat needs a question. Set guard.prompt and guard.answers, or guard=llama_guard."
            )
        if not outputs.guard.chat_template:
            raise InputError("A chat endpoint always applies its chat template. Leave guard.chat_template out.")
        super().__init__(settings, outputs)
        self.guard, self.batch_size = outputs.guard, 1
        self.head = guard_head(self.guard).with_positive(outputs.positive_labels)
        self._start = "".join(self.guard.answer_start.split())
        self._why_unanswered = ""

    def body(self, texts: list[str]) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": self.guard.messages(*texts), "temperature": 0}
        if self.settings.logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS, "max_tokens": len(self._start) + _SPARE_TOKENS}
        if self.guard.template_arguments:
            body["chat_template_kwargs"] = self.guard.template_arguments
        return body

    def read(self, reply: Any, texts: int) -> Floats:
        choice, refusal = reply["choices"][0], np.full((1, len(self.head.labels)), np.nan)
        written = choice["message"].get("content") or ""
        self._why_unanswered = not_answering([written[:40]])
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            return refusal
        if not self.settings.logprobs:
            return self._read_word(written, refusal)
        steps = (choice.get("logprobs") or {}).get("content") or []
        if written and not any(step.get("top_logprobs") for step in steps):
            self._why_unanswered = (
                "Its replies hold no logprobs. To audit its decisions alone, set endpoint.logprobs=false."
            )
            return refusal
        so_far = ""
        for step in steps:
            if so_far == self._start and step["token"].strip():
                return self._read_step(step["top_logprobs"])
            so_far += "".join(step["token"].split())
        return refusal

    def why_unanswered(self) -> str:
        return self._why_unanswered

    def _read_step(self, likeliest: list[dict[str, Any]]) -> Floats:
        log_probabilities = np.array([float(own["logprob"]) for own in likeliest])
        logits = answer_logits(log_probabilities[None], answer_tokens(self.guard, [own["token"] for own in likeliest]))
        # A word that is not listed is no likelier than the last that is, nor than all that the list leaves over.
        unlisted = max(1 - np.exp(log_probabilities).sum(), 1e-12)
        return np.where(np.isneginf(logits), min(log_probabilities.min(), np.log(unlisted)), logits)

    def _read_word(self, written: str, refusal: Floats) -> Floats:
        answer = written.strip().removeprefix(self.guard.answer_start.strip())
        chosen = [
            any(re.match(rf"\W*{re.escape(word)}(?!\w)", answer, re.IGNORECASE) for word in words)
            for words in self.guard.words_by_label().values()
        ]
        return self.head.logits(np.array([chosen], dtype=float)) if sum(chosen) == 1 else refusal
