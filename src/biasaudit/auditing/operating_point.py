"""Where an audit's threshold comes from."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from msgspec import Struct

from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Metric
from biasaudit.auditing.predictions import score
from biasaudit.auditing.settings import AuditSettings
from biasaudit.errors import InputError
from biasaudit.explainers.defaults import THRESHOLD
from biasaudit.metrics.thresholds import threshold_for
from biasaudit.models.classifier import Classifier

CHOSEN_THRESHOLD = Metric("decision/threshold", "Threshold", form=".4g")


class OperatingPoint(Struct, omit_defaults=True):
    threshold: float
    source: Literal["default", "given", "model", "validation", "half"]
    # If it was chosen for a target: the kind of error, the target, and the rate on the texts that chose it.
    error: str = ""
    target: float = 0
    reached: float = 0

    @property
    def is_the_models_own(self) -> bool:
        return self.source not in {"default", "given"}


def set_aside_tuning(dataset: Dataset, split: str, error: str, rate: float) -> tuple[Dataset, Dataset]:
    """Returns the texts to report on, and those that choose the threshold: validation, or else half of the texts."""
    if not dataset.labelled:
        raise InputError("Choosing a threshold needs labels. Give labelled data, or set audit.threshold.")
    if split in {"train", "test"} and "validation" in dataset.corpus.splits:
        reported, tuning = dataset, replace(dataset, examples=dataset.corpus.splits["validation"])
    else:
        # By a hash of the text, so that every model gets the same halves, and copies stay together.
        is_tuning = np.asarray(dataset.clusters % 2 == 1)
        reported, tuning = dataset.part(~is_tuning), dataset.part(is_tuning)
    texts, needed = int((tuning.toxic == (error == "fn")).sum()), math.ceil(1 / rate - 1e-9) if rate else 1
    if texts < needed or not reported.examples:
        raise InputError(
            f"audit.target_{error}r={rate} needs at least {needed:,} {'toxic' if error == 'fn' else 'harmless'} texts "
            f"to choose the threshold on, and there are {texts:,}. Add rows, or raise the target."
        )
    return reported, tuning


def choose_operating_point(classifier: Classifier, settings: AuditSettings, tuning: Dataset | None) -> OperatingPoint:
    """Meets the target on the tuning texts. With none, takes the given threshold, the model's own, or 0.5."""
    if settings.target and tuning:
        (error, target), predictions = settings.target, score(classifier, tuning)
        threshold = threshold_for(predictions.toxic, predictions.toxicity, error, target)
        reached = float(DecisionRule(threshold).errors(predictions)[predictions.toxic == (error == "fn")].mean())
        on_validation = tuning.examples is tuning.corpus.splits.get("validation")
        return OperatingPoint(threshold, "validation" if on_validation else "half", error, target, reached)
    if settings.threshold is not None:
        return OperatingPoint(settings.threshold, "given")
    if classifier.threshold is not None:
        return OperatingPoint(classifier.threshold, "model")
    return OperatingPoint(THRESHOLD, "default")
