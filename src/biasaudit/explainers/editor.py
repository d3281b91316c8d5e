"""MiCE's editor: a T5 model that fills in blanks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerBase

from biasaudit.data.text import Span, Text
from biasaudit.errors import InputError
from biasaudit.explainers.sampling import draw_tokens
from biasaudit.models.transformer.frozen import FrozenModel
from biasaudit.models.transformer.pretrained import load_trained
from biasaudit.progress import track

DEFAULT_EDITOR = "google-t5/t5-small"
# T5 has 100 sentinels, and one more than the blanks ends an answer.
MAX_BLANKS = 99
SENTINELS = [f"<extra_id_{index}>" for index in range(MAX_BLANKS + 1)]
TOP_K, TOP_P = 30, 0.95
PIECES_PER_WORD, SPARE_PIECES = 2, 3


@dataclass(frozen=True)
class Blanked:
    """A text with runs of its words blanked out, to be filled so that it is `toxic`, or not, or either (None)."""

    text: Text
    blanks: list[Span]
    toxic: bool | None

    def prompt(self, labelled: bool) -> str:
        label = "toxic" if self.toxic else "not toxic"
        prefix = f"label: {label}. input: " if labelled and self.toxic is not None else ""
        return prefix + self.text.replacing(dict(zip(self.blanks, SENTINELS, strict=False))).string

    def answer(self) -> str:
        words = self.text.words
        runs = [" ".join(words[start:end]) for start, end in self.blanks]
        return " ".join(f"{sentinel} {run}" for sentinel, run in zip(SENTINELS, [*runs, ""], strict=False)).strip()


class Editor(FrozenModel):
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        check_sentinels(tokenizer)
        super().__init__(model, tokenizer)
        self.labelled = getattr(model.config, "label_prefix", False)
        self._sentinels = self.tensor([list(map(tokenizer.backend_tokenizer.token_to_id, SENTINELS))])[0]

    def infill(self, requests: Sequence[tuple[Blanked, np.random.Generator]], samples: int) -> list[list[Text]]:
        """`samples` fillings of each text. The words outside its blanks stay exactly as they were."""
        # Not the truncating encoder: T5's positions are relative, and every blank must be seen.
        end = self.tokenizer.eos_token_id
        prompts = [
            [*ids, end] for ids in self.piece_tokenizer.bare_ids([text.prompt(self.labelled) for text, _ in requests])
        ]
        batches: list[list[int]] = []
        for row in sorted(range(len(prompts)), key=lambda row: -len(prompts[row])):
            # A step reads all the weights for one token a row, so batches are far larger than an encoder's.
            if not batches or (len(batches[-1]) + 1) * samples * len(prompts[batches[-1][0]]) > 8 * self.batch_tokens:
                batches.append([])
            batches[-1].append(row)
        filled: dict[int, list[Text]] = {}
        for rows in track(batches, "batch"):
            with self.running():
                answers = self._generate([prompts[row] for row in rows], [requests[row] for row in rows], samples)
            for place, row in enumerate(rows):
                blanked = requests[row][0]
                filled[row] = [
                    blanked.text.replacing(dict(zip(blanked.blanks, self.tokenizer.batch_decode(answer), strict=True)))
                    for answer in answers[place * samples : (place + 1) * samples]
                ]
        return [filled[row] for row in range(len(requests))]

    def _generate(
        self, prompts: list[list[int]], requests: list[tuple[Blanked, np.random.Generator]], samples: int
    ) -> list[list[list[int]]]:
        """For each prompt and sample, the tokens of each blank. Rows leave the batch as they finish."""
        ids = pad_sequence([self.tensor([prompt])[0] for prompt in prompts], batch_first=True, padding_value=-1)
        states = self.model.get_encoder()(input_ids=ids.clamp_min(0), attention_mask=ids >= 0).last_hidden_state
        # A prompt's samples have their first step in common, and with it the keys and values of its tokens.
        opening = self.tensor([[self.model.config.decoder_start_token_id, int(self._sentinels[0])]] * len(prompts))
        logits, cache = self._step(states, ids >= 0, opening, None)
        cache.batch_repeat_interleave(samples)
        states, present, logits = (own.repeat_interleave(samples, 0) for own in (states, ids >= 0, logits))
        room, uniforms = [], []
        for blanked, rng in requests:
            pieces = [PIECES_PER_WORD * (end - start) + SPARE_PIECES for start, end in blanked.blanks]
            room += [pieces] * samples
            uniforms += rng.random((samples, sum(pieces) + len(pieces))).tolist()

        answers: list[list[list[int]]] = [[[]] for _ in room]
        live = list(range(len(room)))
        for step in count():
            closing = self._sentinels[[len(answers[row]) for row in live]]
            full = [len(answers[row][-1]) >= room[row][len(answers[row]) - 1] for row in live]
            drawn = self._draw(logits, closing, [uniforms[row][step] for row in live])
            tokens = torch.where(torch.tensor(full, device=self.device), closing, drawn)
            for row, token, closes in zip(live, tokens.tolist(), (tokens == closing).tolist(), strict=True):
                if closes:
                    answers[row].append([])
                else:
                    answers[row][-1].append(token)
            going = [place for place, row in enumerate(live) if len(answers[row]) <= len(room[row])]
            if not going:
                break
            if len(going) < len(live):
                kept = self.tensor([going])[0]
                cache.batch_select_indices(kept)
                states, present, tokens = states[kept], present[kept], tokens[kept]
            live = [live[place] for place in going]
            logits, cache = self._step(states, present, tokens[:, None], cache)
        return [answer[:-1] for answer in answers]

    def _step(self, states: Tensor, present: Tensor, tokens: Tensor, cache: Any) -> tuple[Tensor, Any]:
        """The logits [rows, vocabulary] of the token after `tokens`, and the decoder's cache."""
        output = self.model(
            encoder_outputs=(states,), attention_mask=present, decoder_input_ids=tokens, cache=cache, use_cache=True
        )
        return output.logits[:, -1], output.cache

    def _draw(self, logits: Tensor, closing: Tensor, uniforms: list[float]) -> Tensor:
        """An ordinary token, or the sentinel that closes the row's blank, which stands for any way of ending it."""
        ending = logits[:, [*self._sentinels.tolist(), self.tokenizer.eos_token_id]].logsumexp(1, keepdim=True)
        logits = logits[:, : len(self.tokenizer)].clone()
        logits[:, [*self.tokenizer.all_special_ids, *self._sentinels.tolist()]] = -torch.inf
        logits.scatter_(1, closing[:, None], ending)
        return draw_tokens(logits, torch.tensor(uniforms)[:, None], TOP_K, TOP_P)[:, 0]


def check_sentinels(tokenizer: PreTrainedTokenizerBase) -> None:
    """Refuses a tokenizer that lacks T5's tokens for blanks."""
    if SENTINELS[-1] not in tokenizer.get_vocab():
        raise InputError(f"{tokenizer.name_or_path} has no sentinel tokens to fill. Use a T5 model as the editor.")


@lru_cache(maxsize=1)
def load_editor(name: str, device: torch.device) -> Editor:
    """Loads the T5 model that fills blanks for MiCE."""
    return Editor(*load_trained(AutoModelForSeq2SeqLM, name, "editor", device))
