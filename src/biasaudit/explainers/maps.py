"""One text's attention map, raw beside effective."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from biasaudit.arrays import Floats
from biasaudit.data.text import Text
from biasaudit.errors import require_range
from biasaudit.explainers.effective_attention import check_padding, effective_attention, pad
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_attention
from biasaudit.models.transformer.attention import AttentionLayer
from biasaudit.models.transformer.frozen import to_array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class AttentionMaps:
    tokens: list[str]
    layer: int
    head: int | None  # None is the mean of all heads
    raw: Floats  # [queries, keys]
    effective: Floats

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "raw": self.raw.round(4).tolist(), "effective": self.effective.round(4).tolist()}

    def figure(self) -> "Figure":
        from biasaudit.reporting.figures import attention_figure

        return attention_figure(vars(self))

    def _repr_html_(self) -> str:
        from biasaudit.reporting.html import figure_html

        return figure_html(self.figure())


def attention_maps(
    classifier: Classifier, text: str, *, layer: int = -1, head: int | None = None, pad_to: int | None = None
) -> AttentionMaps:
    """Layers and heads count from 0, or back from −1. `pad_to` counts padding among the values, as the thesis did."""
    model = require_attention(classifier, "An attention map")
    layers, heads = model.attention_layers, model.model.config.num_attention_heads
    require_range("layer", layer, -layers, layers - 1, whole=True)
    if head is not None:
        require_range("head", head, -heads, heads - 1, whole=True)
        head %= heads
    check_padding(model, pad_to)
    [pieces] = model.piece_tokenizer.pieces([Text.split(text)])
    maps = []

    def observe(seen: AttentionLayer) -> None:
        if seen.index == layer % layers:
            chosen = slice(None) if head is None else slice(head, head + 1)
            weights, values = seen.weights[0, chosen], seen.values[0, chosen]
            for kind in (weights, effective_attention(weights, values)):
                maps.append(to_array(kind.mean(0))[: len(pieces.ids), : len(pieces.ids)])

    model.run_watched(pad(model.tensor([pieces.ids]), pad_to), observe)
    names = model.tokenizer.convert_ids_to_tokens(pieces.ids)
    tokens = [text[start:end].strip() or name for (start, end), name in zip(pieces.offsets, names, strict=True)]
    return AttentionMaps(tokens, layer % layers, head, *maps)
