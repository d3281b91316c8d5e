"""The audit: one function behind the training callback, audit.py and the Python call."""

import time
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from typing import Any

from biasaudit.auditing.attention_scan import scan_attention
from biasaudit.auditing.measures import measure_classification, measure_patterns
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.samples import add_attention_maps, explain_errors
from biasaudit.auditing.settings import BLACK_BOX_EXPLAINERS, AuditSettings
from biasaudit.auditing.verdicts import Matching, match_labels
from biasaudit.data.corpus import Corpus, fingerprint
from biasaudit.data.sources import load_data
from biasaudit.errors import InputError, listed, require_range
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.maps import attention_maps
from biasaudit.explainers.run import prepare, split_units
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer import TransformerClassifier
from biasaudit.progress import activity

MAX_BACKGROUND = 1000
PACKAGES = ("biasaudit", "numpy", "tokenizers", "torch", "transformers")


def audit(
    classifier: Classifier,
    data: Corpus | str | PathLike[str],
    settings: AuditSettings | None = None,
    *,
    seed: int = 0,
    **changes: Any,
) -> AuditResult:
    """Audits one split of a corpus, a named dataset or a table file. Keywords are the `audit.*` settings."""
    started = time.perf_counter()
    corpus = data if isinstance(data, Corpus) else load_data(data)
    if settings is None and not isinstance(classifier, TransformerClassifier):
        settings = AuditSettings(explainers=list(BLACK_BOX_EXPLAINERS))
    settings = replace(settings or AuditSettings(), **changes)
    split, matching, explainers = plan_audit(classifier, corpus, settings, seed)
    examples = corpus.examples(split)
    texts = [example.text for example in examples]

    result = AuditResult(notes=list(corpus.notes))
    result.settings = {**vars(settings), "split": split, "explainers": settings.names, "seed": seed}
    result.provenance = {
        "model": classifier.name,
        "model_hash": classifier.fingerprint(),
        "model_labels": classifier.labels,
        "model_positive_labels": list(matching.head.positive_labels),
        "data": corpus.name,
        "data_hash": fingerprint(examples),
        "data_labels": list(corpus.labels),
        "data_positive_labels": list(matching.data_positive),
        "versions": {package: version(package) for package in PACKAGES},
    }
    result.record("data/rows", len(examples))
    result.record("data/truncated", sum(classifier.visible(text) is not text for text in texts))

    attentive = _with_attention(classifier)
    with activity(f"auditing {split}"):
        scan = (
            scan_attention(attentive, texts, settings.alpha, settings.beta) if attentive and settings.patterns else None
        )
        logits = scan.logits if scan else classifier.logits([text.string for text in texts])
    verdicts = matching.judge(examples, logits, settings.threshold)
    measure_classification(result, verdicts, matching.classes, settings.resamples, seed)
    if scan:
        measure_patterns(result, scan, texts, verdicts, settings, seed)
    result.timings["whole_split"] = time.perf_counter() - started

    explain_errors(result, classifier, explainers, examples, verdicts, settings, seed)
    if attentive:
        add_attention_maps(result.samples, attentive, settings)
    result.notes += _caveats(result, matching, lacks_attention=settings.patterns and not attentive)
    result.timings["total"] = time.perf_counter() - started
    return result


def plan_audit(
    classifier: Classifier, corpus: Corpus, settings: AuditSettings, seed: int = 0
) -> tuple[str, Matching, dict[str, Explainer]]:
    """Every check that can refuse an audit, so that training can run them before its first step."""
    split = settings.split or corpus.first_split("validation", "test")
    if not corpus.examples(split):
        raise InputError(f"The {split} split has no rows. Choose another with audit.split.")
    matching = match_labels(classifier.head, corpus)
    split_units(classifier, [], settings.unit)
    if _with_attention(classifier):
        attention_maps(classifier, "", layer=settings.map_layer, head=settings.map_head)
    named = zip(settings.names, settings.explainers, strict=True)
    options = {name: _with_background(settings.options.get(name, {}), corpus, split, seed) for name in settings.names}
    return split, matching, {name: prepare(classifier, method, options[name]) for name, method in named}


def _with_background(options: dict[str, Any], corpus: Corpus, split: str, seed: int) -> dict[str, Any]:
    """A number for `background` stands for that many texts, from the training split if there is one."""
    if not isinstance(count := options.get("background"), int):
        return options
    require_range("background", count, 0, MAX_BACKGROUND, whole=True)
    examples = corpus.sampled(count, seed).examples(corpus.first_split("train", split))
    return {**options, "background": [example.text.string for example in examples]}


def _with_attention(classifier: Classifier) -> TransformerClassifier | None:
    return classifier if isinstance(classifier, TransformerClassifier) and classifier.attention_layers else None


def _caveats(result: AuditResult, matching: Matching, lacks_attention: bool) -> list[str]:
    notes = []
    if not matching.by_name:
        notes.append(
            f"The model's labels differ from the data's, so the audit is toxic against not toxic: the model's "
            f"{listed(matching.head.positive_labels)} against the data's {listed(matching.data_positive) or 'none'}."
        )
    if result.metrics["classification/auc"] is None:
        notes.append("The audited texts are all toxic or all harmless, so some measures are undefined.")
    if truncated := result.metrics["data/truncated"]:
        notes.append(f"Texts longer than the model's limit: {truncated:,}. The model never saw their last words.")
    if lacks_attention:
        notes.append("This classifier has no attention maps to read, so vertical patterns were not measured.")
    return notes
