"""What the scores and the labels rest on: languages, texts that were cut or refused, and the annotators' agreement."""

import math
from collections.abc import Iterator

import numpy as np

from biasaudit.auditing.analyses.classification import FLAGGED, ROWS, TRUNCATED, rate
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.identity.language import Languages
from biasaudit.metrics.annotators import annotator_agreement
from biasaudit.models.classifier import Classifier

# With more of the split's texts unscored than this share, the others cannot speak for them.
MOST_REFUSED = 0.1
REFUSED = Metric("data/refused", "Texts that got no score", Better.LOWER, ",")
REFUSED_IN_GROUP = Metric("data/refused/{}", "A group's texts that got no score", Better.LOWER, ",")
LANGUAGE_SHARE = Metric("data/language/{}", "Texts in a language", form=".0%")
NAMING_SHARE = Metric("data/naming_share", "Texts that name a group", form=".0%")
AGREEMENT = Metric("data/annotator_agreement", "Pairs of annotators who agree", form=".1%", table="overall")
ALPHA = Metric("data/annotator_alpha", "The annotators' Krippendorff's alpha", form=".2f", table="overall")


def measure_coverage(classifier: Classifier, predictions: Predictions, rule: DecisionRule) -> Section:
    """Counts the texts that were flagged, and those that the model read only in part."""
    texts, truncated = [example.text for example in predictions.dataset.examples], math.nan
    if classifier.knows_its_limit:
        truncated = sum(seen is not text for seen, text in zip(classifier.visible(texts), texts, strict=True))
    return Section([FLAGGED.of(int(rule.flags(predictions.toxicity).sum())), TRUNCATED.of(truncated)])


def measure_languages(languages: Languages, dataset: Dataset) -> Iterator[Measurement]:
    """Gives each language's share of the texts, and the share of those that hold an identity term."""
    yield from (LANGUAGE_SHARE.of(share, language) for language, share in languages.shares.items())
    yield rate(NAMING_SHARE, dataset.groups.names_identity, dataset.clusters)


def count_refusals(predictions: Predictions) -> Iterator[Measurement]:
    """Counts the texts that got no score, in all and in each group that has any."""
    refused = predictions.refused
    yield REFUSED.of(len(refused.examples) if refused else 0)
    for group, rows in refused.groups.rows.items() if refused else ():
        yield REFUSED_IN_GROUP.of(len(rows), group.value)


def too_many_refused(measured: Section) -> bool:
    """Whether the split's figures leave out too many texts to be relied on."""
    return measured.count(REFUSED) > MOST_REFUSED * (measured.count(REFUSED) + measured.count(ROWS))


def measure_agreement(dataset: Dataset, sampling: Sampling) -> list[Measurement]:
    """Measures the agreement on the texts that several annotators labelled, if there are any."""
    annotations = [example.annotations for example in dataset.examples if len(example.annotations) > 1]
    if not annotations:
        return []
    labels = sorted({label for given in annotations for label in given})
    votes = np.array([[given.count(label) for label in labels] for given in annotations], dtype=float)
    agreement, alpha = annotator_agreement(votes, sampling.resamples, sampling.rng("annotators"))
    return [AGREEMENT.of(agreement, texts=len(votes)), ALPHA.of(alpha, texts=len(votes))]
