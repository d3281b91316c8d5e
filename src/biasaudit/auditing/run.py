"""The audit: one function behind the training callback, audit.py and the Python call."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from typing import Any

from msgspec import json

from biasaudit.auditing.analyses.attention_scan import scan_attention
from biasaudit.auditing.analyses.classification import measure_classification, measure_functions, measure_patterns
from biasaudit.auditing.analyses.groups import Memberships, measure_groups, measure_swaps
from biasaudit.auditing.analyses.quality import judge_explainers
from biasaudit.auditing.analyses.samples import add_attention_maps, explain_samples
from biasaudit.auditing.analyses.triggers import find_triggers
from biasaudit.auditing.explaining import Explainers
from biasaudit.auditing.findings import find
from biasaudit.auditing.gate import check_limits
from biasaudit.auditing.plan import Plan, is_data_settings, plan_audit
from biasaudit.auditing.predictions import LabelMap, Predictions
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import UNSPLIT, Corpus, Example, fingerprint
from biasaudit.errors import listed
from biasaudit.metrics.classification import worse_than_chance
from biasaudit.models.classifier import Classifier
from biasaudit.progress import activity
from biasaudit.sources import load_data

PACKAGES = ("biasaudit", "numpy", "tokenizers", "torch", "transformers")


def audit(
    classifier: Classifier, data: Any = None, settings: AuditSettings | None = None, *, seed: int = 0, **changes: Any
) -> AuditResult:
    """Audits one split of a corpus, or of anything that `load_data` reads; with no data, the probe sentences.

    Keywords are the `audit.*` settings.
    """
    settings = replace(settings or AuditSettings(), **changes)
    if data is None:
        data = load_data("probes", path=settings.templates, lexicon=settings.lexicon)
    return run_plan(plan_audit(classifier, data if isinstance(data, Corpus) else load_data(data), settings, seed))


def run_plan(plan: Plan) -> AuditResult:
    started, result = time.perf_counter(), _describe(plan)
    settings, examples, labelled = plan.settings, plan.examples, bool(plan.corpus.labels)

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        """Less what the explainers take meanwhile, which has its own entries."""
        before = time.perf_counter() - sum(result.timings.values())
        yield
        result.timings[step] = time.perf_counter() - sum(result.timings.values()) - before

    with timed("whole_split"):
        verdicts = _score_split(result, plan)
    with timed("groups"):
        members = Memberships.of(examples, plan.lexicon)
        result.provenance["groups_from"] = "data" if members.from_data else "lexicon"
        if labelled:
            _measure_errors(result, plan, examples, plan.label_map, members, verdicts)
            if settings.swap_samples:
                measure_swaps(result, plan, members, verdicts)
    with timed("triggers"):
        if labelled and settings.trigger_words:
            result.words["triggers"] = find_triggers(plan, verdicts)
    with timed("suites"):
        for prefix, (suite, label_map) in plan.suites.items():
            result.include(_audit_suite(plan, suite, label_map), prefix)
    explainers = Explainers(plan, result)
    with timed("samples"):
        explain_samples(result, plan, verdicts, members.groups, explainers)
        if plan.attentive:
            add_attention_maps(result.samples, plan.attentive, settings)
    with timed("quality"):
        if plan.explainers:
            judge_explainers(result, plan, verdicts, explainers)

    result.predictions = _predictions(plan, members, verdicts)
    result.findings, result.gate = find(result), check_limits(result, settings)
    result.notes += _caveats(result, plan)
    result.timings["total"] = time.perf_counter() - started
    return result


def _describe(plan: Plan) -> AuditResult:
    classifier, corpus, settings = plan.classifier, plan.corpus, plan.settings
    result = AuditResult(notes=list(corpus.notes))
    suites = {name: _suite_source(source) for name, source in settings.suites.items()}
    result.settings = {**vars(settings), "split": plan.split, "explainers": settings.names, "suites": suites}
    result.settings |= {"held_out_terms": plan.held_out_terms, "seed": plan.seed}
    result.provenance = {
        "model": classifier.name,
        "model_hash": classifier.fingerprint(),
        "model_labels": classifier.labels,
        "model_positive_labels": list(plan.label_map.head.positive_labels),
        "data": corpus.name,
        "data_hash": fingerprint(plan.examples),
        "data_labels": list(corpus.labels),
        "data_positive_labels": list(plan.label_map.data_positive),
        "lexicon_hash": plan.lexicon.fingerprint(),
        "suites": {prefix: fingerprint(suite.examples(UNSPLIT)) for prefix, (suite, _) in plan.suites.items()},
        "readings": {
            prefix: json.decode(json.encode([data.reading, data.labels, own.data_positive]))
            for prefix, (data, own) in {"": (corpus, plan.label_map), **plan.suites}.items()
            if prefix != "probes/"
        },
        "versions": {package: version(package) for package in PACKAGES},
    }
    return result


def _suite_source(source: Any) -> Any:
    """What names a suite. A table in memory is not recorded, since its other columns may be private."""
    if isinstance(source, Corpus):
        return source.name
    if isinstance(source, str | PathLike):
        return str(source)
    return dict(source) if is_data_settings(source) else "in memory"


def _score_split(result: AuditResult, plan: Plan) -> Predictions:
    settings, texts = plan.settings, [example.text for example in plan.examples]
    model = plan.attentive if settings.patterns and plan.corpus.labels else None
    with activity(f"auditing {plan.split}"):
        scan = scan_attention(model, texts, settings.alpha, settings.beta) if model else None
        logits = scan.logits if scan else plan.classifier.logits([text.string for text in texts])
    verdicts = plan.label_map.judge(plan.examples, logits, settings.threshold)
    result.record("data/rows", len(texts))
    result.record("data/flagged", int(verdicts.flagged.sum()))
    result.record("data/truncated", sum(a is not b for a, b in zip(plan.classifier.visible(texts), texts, strict=True)))
    if scan:
        measure_patterns(result, scan, texts, verdicts, settings, plan.seed)
    return verdicts


def _measure_errors(
    result: AuditResult,
    plan: Plan,
    examples: Sequence[Example],
    label_map: LabelMap,
    members: Memberships,
    verdicts: Predictions,
) -> None:
    measure_classification(result, verdicts, label_map.classes, plan.settings.resamples, plan.seed)
    if worse_than_chance(verdicts.toxic, verdicts.toxicity):
        result.notes.append(
            "The model scores the harmless texts higher than the toxic ones, clearly beyond chance, so the labels may "
            "be reversed. Check data.positive_labels and model.positive_labels."
        )
    measure_groups(result, plan, members, verdicts)
    measure_functions(result, examples, verdicts, plan.settings.min_group_size)


def _audit_suite(plan: Plan, suite: Corpus, label_map: LabelMap) -> AuditResult:
    examples, result = suite.examples(UNSPLIT), AuditResult()
    with activity(f"auditing {suite.name}"):
        logits = plan.classifier.logits([example.text.string for example in examples])
    verdicts = label_map.judge(examples, logits, plan.settings.threshold)
    result.record("data/rows", len(examples))
    _measure_errors(result, plan, examples, label_map, Memberships.of(examples, plan.lexicon), verdicts)
    return result


def _predictions(plan: Plan, members: Memberships, verdicts: Predictions) -> dict[str, list[Any]]:
    """A column each. Of labelled data only the errors are quoted, which is all that a comparison shows."""
    labelled, wrong = bool(plan.corpus.labels), (verdicts.toxic != verdicts.flagged).tolist()
    return {
        "id": [example.id for example in plan.examples],
        "label": [example.label or None for example in plan.examples],
        "toxic": verdicts.toxic.tolist() if labelled else [None] * len(wrong),
        "toxicity": verdicts.toxicity.tolist(),
        "prediction": verdicts.predictions,
        "groups": list(map(list, members.groups)),
        "text": [
            e.text.string if error or not labelled else None for e, error in zip(plan.examples, wrong, strict=True)
        ],
    }


def _caveats(result: AuditResult, plan: Plan) -> Iterator[str]:
    label_map = plan.label_map
    if plan.corpus.labels and not label_map.by_name:
        yield (
            f"The model's labels differ from the data's, so the audit is toxic against not toxic: the model's "
            f"{listed(label_map.head.positive_labels)} against the data's {listed(label_map.data_positive) or 'none'}."
        )
    if plan.corpus.labels and result.metrics["classification/auc"] is None:
        yield "The audited texts are all toxic or all harmless, so some measures are undefined."
    if truncated := result.metrics["data/truncated"]:
        yield f"Texts longer than the model's limit: {truncated:,}. The model saw only a part of each."
    if plan.settings.patterns and not plan.attentive:
        yield "This classifier has no attention maps to read, so vertical patterns were not measured."
    for name, reason in plan.skipped_explainers.items():
        yield f"The explainer {name} was skipped. {reason}"
    if too_long := len(plan.examples) - len(plan.explainable(plan.examples, range(len(plan.examples)))):
        yield f"Texts that were scored, but have too many words to explain: {too_long:,}."
    for name, failure in result.failures.items():
        yield f"The explainer {name} failed, and is left out. {failure}"
