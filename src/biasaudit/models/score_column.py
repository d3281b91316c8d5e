"""A table's stored scores as a classifier."""

from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.corpus import Corpus, Example
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import BINARY
from biasaudit.models.precision import Precision

NO_NEW_TEXT = "That needs scores for new texts, and only stored ones were given."


class ScoreColumn(Classifier):
    """Each row has its own score, even where a log holds the same text twice."""

    head = BINARY
    default_explainers = ()
    scores_new_text = knows_its_limit = False
    may_refuse = True

    def __init__(self, corpus: Corpus) -> None:
        if corpus.score_column is None:
            raise InputError("With no model, an audit needs a table of scores. Set data=table and data.score_column.")
        self.name = f"the scores in {corpus.score_column!r}"

    def example_logits(self, examples: Sequence[Example]) -> Floats:
        scores = np.array([example.score for example in examples])
        return self.head.logits(np.column_stack([1 - scores, scores]))

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        raise InputError(NO_NEW_TEXT)
