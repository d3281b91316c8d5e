"""How often the model is right, over all texts."""

from dataclasses import dataclass

from biasaudit.arrays import Bools, Ints
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.measurement import Better, Measurement, Metric, Section
from biasaudit.auditing.predictions import Predictions
from biasaudit.auditing.sampling import Sampling
from biasaudit.metrics.classification import f1_scores, roc_auc, worse_than_chance
from biasaudit.metrics.intervals import share

LOWER, HIGHER = Better.LOWER, Better.HIGHER
ROWS = Metric("data/rows", "Texts")
FLAGGED = Metric("data/flagged", "Texts flagged")
TRUNCATED = Metric("data/truncated", "Texts cut at the model's limit")
FPR = Metric(
    "classification/fpr", "Harmless texts flagged (FPR)", LOWER, ".1%", table="overall", compared=True, trend=True
)
FNR = Metric("classification/fnr", "Toxic texts missed (FNR)", LOWER, ".1%", table="overall", compared=True, trend=True)
MACRO_F1 = Metric("classification/macro_f1", "Macro F1", HIGHER, table="overall", compared=True, trend=True)
ACCURACY = Metric("classification/accuracy", "Accuracy", HIGHER, table="overall")
AUC = Metric("classification/auc", "ROC AUC", HIGHER, table="overall", compared=True)
PRECISION = Metric("classification/precision", "Precision", HIGHER)
RECALL = Metric("classification/recall", "Recall", HIGHER)
F1 = Metric("classification/f1/{}", "F1 of a class", HIGHER)
OUTCOME_COUNT = Metric("classification/count/{}", "Texts with an outcome")


@dataclass(frozen=True)
class Classification(Section):
    worse_than_chance: bool = False


def classification(predictions: Predictions, rule: DecisionRule, sampling: Sampling) -> Classification:
    """Measures F1 and accuracy over the classes, and the error rates of toxic against not toxic."""
    toxic, flagged = predictions.toxic, rule.flags(predictions.toxicity)
    classes, rng = predictions.dataset.label_map.classes, sampling.rng("classification")
    clusters = predictions.dataset.clusters
    true, predicted = rule.classes(predictions)
    macro_f1, class_f1 = f1_scores(true, predicted, len(classes), clusters, sampling.resamples, rng)
    measurements = [
        MACRO_F1.of(macro_f1),
        rate(ACCURACY, true == predicted, clusters),
        AUC.of(roc_auc(toxic, predictions.toxicity, clusters, sampling.resamples, rng)),
        rate(FPR, flagged[~toxic], clusters[~toxic]),
        rate(FNR, ~flagged[toxic], clusters[toxic]),
        rate(PRECISION, toxic[flagged], clusters[flagged]),
        rate(RECALL, flagged[toxic], clusters[toxic]),
        *(F1.of(f1, name) for name, f1 in zip(classes, class_f1, strict=True)),
        *(OUTCOME_COUNT.of(int(rows.sum()), outcome) for outcome, rows in rule.outcomes(predictions).items()),
    ]
    return Classification(measurements, worse_than_chance(toxic, predictions.toxicity))


def rate(metric: Metric, hits: Bools, clusters: Ints, *subject: str, min_texts: int = 0) -> Measurement:
    """Measures the share of texts for which `hits` is true."""
    count, texts = int(hits.sum()), len(hits)
    return metric.of(share(hits, clusters), *subject, hits=count, texts=texts, too_few=texts < min_texts)
