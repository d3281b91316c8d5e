"""Turning scores into decisions."""

from dataclasses import dataclass

import numpy as np

from biasaudit.arrays import Bools, Floats, Ints
from biasaudit.auditing.predictions import Predictions
from biasaudit.data.labels import plain_name
from biasaudit.explainers.defaults import THRESHOLD
from biasaudit.metrics.classification import outcomes_of
from biasaudit.models.head import is_flagged


@dataclass(frozen=True)
class DecisionRule:
    threshold: float = THRESHOLD

    def flags(self, toxicity: Floats) -> Bools:
        return is_flagged(toxicity, self.threshold)

    def errors(self, predictions: Predictions) -> Bools:
        return np.asarray(self.flags(predictions.toxicity) != predictions.toxic)

    def outcomes(self, predictions: Predictions) -> dict[str, Bools]:
        """The texts that are true and false positives and negatives."""
        return outcomes_of(predictions.toxic, self.flags(predictions.toxicity))

    def labels(self, predictions: Predictions) -> list[str]:
        """For each text, the model's likeliest label on the side of the threshold where it fell."""
        label_map = predictions.dataset.label_map
        if label_map.head.multi_label:
            name = label_map.target.name
            return [name if flagged else f"not {name}" for flagged in self.flags(predictions.toxicity)]
        return [label_map.head.labels[output] for output in self._outputs(predictions).tolist()]

    def classes(self, predictions: Predictions) -> tuple[Ints, Ints]:
        """The true and the predicted class of each text, as indices into the label map's classes."""
        dataset = predictions.dataset
        if not dataset.label_map.by_name:
            return predictions.toxic.astype(int), self.flags(predictions.toxicity).astype(int)
        outputs = {plain_name(label): output for output, label in enumerate(dataset.label_map.classes)}
        by_label = {label: outputs[plain_name(label)] for label in {example.label for example in dataset.examples}}
        true = np.array([by_label[example.label] for example in dataset.examples])
        return true, predictions.logits.argmax(1) if len(outputs) > 2 else self._outputs(predictions)

    def _outputs(self, predictions: Predictions) -> Ints:
        is_toxic_output = np.isin(np.arange(predictions.logits.shape[1]), predictions.dataset.label_map.target.outputs)
        on_its_side = is_toxic_output == self.flags(predictions.toxicity)[:, None]
        return np.asarray(np.where(on_its_side, predictions.logits, -np.inf).argmax(1))
