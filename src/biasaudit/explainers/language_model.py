"""A masked language model, for SOC's contexts and MiCE's fluency."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForMaskedLM

from biasaudit.arrays import Floats
from biasaudit.data.text import Span, Text
from biasaudit.explainers.sampling import draw_tokens
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.frozen import FrozenModel, to_array
from biasaudit.models.transformer.pretrained import load_trained

DEFAULT_LANGUAGE_MODEL = "distilbert/distilbert-base-uncased"
TOP_K = 100
# Words that the model reads beyond the redrawn ones, and from each end of a long phrase.
SIGHT = 16
# One token in seven is about the share masked in pretraining.
LOSS_STRIDE = 7


class MaskedLanguageModel(FrozenModel):
    def redraw(
        self, phrases: Sequence[tuple[Text, Span, np.random.Generator]], radius: int, samples: int, precision: Precision
    ) -> list[list[dict[int, str]]]:
        """For each phrase, `samples` ways to replace the `radius` words on each side of it, by word index.

        All of them are masked, every other one is drawn, and then the rest are drawn given those.
        """
        words = {word for text, _, _ in phrases for word in text.words}
        pieces = dict(zip(words, self.piece_tokenizer.bare_ids([f" {word}" for word in words]), strict=True))
        layouts = [self._mask_around(text.words, span, radius, pieces) for text, span, _ in phrases]
        uniforms = [rng.random((len(slots), samples)) for (_, slots), (*_, rng) in zip(layouts, phrases, strict=True)]
        places = [list(slots.values()) for _, slots in layouts]

        first = self._fill([ids for ids, _ in layouts], [p[::2] for p in places], [u[::2] for u in uniforms], precision)
        second = self._fill(
            [ids for filled in first for ids in filled],
            [p[1::2] for p in places for _ in range(samples)],
            [u[1::2, [sample]] for u in uniforms for sample in range(samples)],
            precision,
        )
        return [
            [
                {word: self._words[ids[place]] for word, place in slots.items()}
                for [ids] in second[row * samples : (row + 1) * samples]
            ]
            for row, (_, slots) in enumerate(layouts)
        ]

    def losses(self, texts: Sequence[Text]) -> Floats:
        """Each text's mean loss on its masked tokens, every token masked once."""
        sequences, places, owners, answers = [], [], [], []
        for row, text in enumerate(self.piece_tokenizer.pieces(texts)):
            positions = np.flatnonzero(~text.special)
            for masked in (positions[start::LOSS_STRIDE] for start in range(min(LOSS_STRIDE, len(positions)))):
                ids = np.array(text.ids)
                answers.append(ids[masked].tolist())
                ids[masked] = self.piece_tokenizer.mask_id
                sequences.append(ids.tolist())
                places.append(masked.tolist())
                owners.append(row)
        totals, counts = np.zeros(len(texts)), np.zeros(len(texts))
        for row, logits in self._logits_at(sequences, places, precision=Precision.FLOAT32):
            totals[owners[row]] += to_array(cross_entropy(logits, self.tensor([answers[row]])[0], reduction="sum"))
            counts[owners[row]] += len(logits)
        return totals / np.where(counts, counts, np.nan)

    @cached_property
    def _words(self) -> dict[int, str]:
        """The tokens that are a word by themselves: decoded after another, they start with a space."""
        anchor = self.piece_tokenizer.bare_ids(["a"])[0]
        decoded = self.tokenizer.backend_tokenizer.decode_batch([[*anchor, id_] for id_ in range(len(self.tokenizer))])
        return {id_: words[1] for id_, text in enumerate(decoded) if len(words := text.split()) == 2}

    def _mask_around(
        self, words: list[str], phrase: Span, radius: int, pieces: dict[str, list[int]]
    ) -> tuple[list[int], dict[int, int]]:
        """The ids to read, and the position in them of each masked word."""
        start, end = phrase
        near = range(max(0, start - radius - SIGHT), min(len(words), end + radius + SIGHT))
        read = [index for index in near if not start + SIGHT <= index < end - SIGHT]
        opening, closing = self.piece_tokenizer.frame
        most_pieces = max(1, (self.piece_tokenizer.limit - len(opening) - len(closing)) // len(read))
        ids, slots = list(opening), {}
        for index in read:
            if start - radius <= index < start or end <= index < end + radius:
                slots[index] = len(ids)
                ids.append(self.piece_tokenizer.mask_id)
            else:
                ids += pieces[words[index]][:most_pieces]
        ids = [*ids[: self.piece_tokenizer.limit - len(closing)], *closing]
        return ids, {index: place for index, place in slots.items() if place < len(ids) - len(closing)}

    def _fill(
        self, sequences: list[list[int]], places: list[list[int]], uniforms: list[Floats], precision: Precision
    ) -> list[list[list[int]]]:
        """For each sequence, a copy for each column of its uniforms [places, draws], with words drawn in its places."""
        filled = [np.tile(ids, (draws.shape[1], 1)) for ids, draws in zip(sequences, uniforms, strict=True)]
        allowed = self.tensor([list(self._words)])[0]
        for row, logits in self._logits_at(sequences, places, precision):
            drawn = allowed[draw_tokens(logits[:, allowed], torch.from_numpy(uniforms[row]), TOP_K)]
            filled[row][:, places[row]] = drawn.T.cpu().numpy()
        return [copies.tolist() for copies in filled]

    def _logits_at(
        self, sequences: list[list[int]], places: list[list[int]], precision: Precision
    ) -> Iterator[tuple[int, Tensor]]:
        """Each row that has places, with its logits [places, vocabulary]."""
        wanted = [row for row, positions in enumerate(places) if positions]
        for batch, ids in self.batches([sequences[row] for row in wanted]):
            rows = [wanted[index] for index in batch]
            lines, columns = self.tensor([(line, place) for line, row in enumerate(rows) for place in places[row]]).T
            # The vocabulary layer costs as much as several others, so it sees the masked places only.
            narrowing = self.model.get_output_embeddings().register_forward_pre_hook(
                lambda _, inputs, lines=lines, columns=columns: inputs[0][lines, columns][None]
            )
            with narrowing, self.running(dtype=self.product_type(precision)):
                logits = self.model(input_ids=ids).logits[0]
            yield from zip(rows, logits.split([len(places[row]) for row in rows]), strict=True)


@lru_cache(maxsize=2)
def load_language_model(name: str, device: torch.device) -> MaskedLanguageModel:
    """Loads the masked language model that samples and rates words."""
    return MaskedLanguageModel(*load_trained(AutoModelForMaskedLM, name, "language_model", device))
