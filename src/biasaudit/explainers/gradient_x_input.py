"""Gradient × input (Shrikumar et al. 2016)."""

from collections.abc import Sequence
from typing import ClassVar

from captum.attr import InputXGradient, Saliency
from torch import Tensor

from biasaudit.arrays import Floats
from biasaudit.explainers.base import Attribution, Task
from biasaudit.explainers.embeddings import embedding_batches
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_gradients


class GradientXInput:
    """Each word embedding times the gradient of the target's log-odds with respect to it."""

    quantity: ClassVar[str] = "log_odds"

    def check(self, classifier: Classifier) -> None:
        require_gradients(classifier, "gradient_x_input")

    def __call__(self, classifier: Classifier, tasks: Sequence[Task]) -> list[Attribution]:
        return [Attribution(scores) for scores in _word_sums(InputXGradient, classifier, tasks)]


def gradient_norms(classifier: Classifier, tasks: Sequence[Task]) -> list[Floats]:
    """The L1 norm of each word's gradient."""
    return _word_sums(Saliency, classifier, tasks)


def _word_sums(method: type[InputXGradient | Saliency], classifier: Classifier, tasks: Sequence[Task]) -> list[Floats]:
    model = require_gradients(classifier, "A gradient")
    pieces = model.piece_tokenizer.pieces([task.text for task in tasks])
    sums: dict[int, Floats] = {}
    for batch in embedding_batches(model, tasks, pieces):
        with model.running(gradients=True, dtype=None):
            values: Tensor = method(batch.summed_log_odds).attribute(batch.embed().requires_grad_())
        sums.update(zip(batch.rows, batch.token_scores(values), strict=True))
    return [text.to_words(sums[row]) for row, text in enumerate(pieces)]
