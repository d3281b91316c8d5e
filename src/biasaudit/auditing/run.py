"""The audit: one function behind the training callback, audit.py and the Python call."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from biasaudit.auditing.analyses.attention import VerticalPatterns, vertical_patterns
from biasaudit.auditing.analyses.classification import FLAGGED, TRUNCATED
from biasaudit.auditing.analyses.quality import ExplanationQuality, judge_explainers
from biasaudit.auditing.analyses.samples import explain_samples
from biasaudit.auditing.analyses.swaps import Swaps, identity_swaps
from biasaudit.auditing.analyses.triggers import trigger_words
from biasaudit.auditing.dataset_audit import DatasetAudit, audit_dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.auditing.findings import count_findings, draw_conclusions
from biasaudit.auditing.gate import check_limits
from biasaudit.auditing.measurement import Section, joined
from biasaudit.auditing.notes import audit_notes
from biasaudit.auditing.operating_point import CHOSEN_THRESHOLD, choose_operating_point
from biasaudit.auditing.plan import Plan, plan_audit
from biasaudit.auditing.predictions import KnownLogits, Predictions, score
from biasaudit.auditing.provenance import describe_dataset, describe_origins, prediction_table
from biasaudit.auditing.result import AuditResult, Words
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.settings import AuditSettings
from biasaudit.auditing.verdict import reach_verdict
from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.models.classifier import Classifier
from biasaudit.progress import activity
from biasaudit.sources import load_data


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


def run_plan(plan: Plan, known: KnownLogits | None = None) -> AuditResult:
    """Scores each dataset once, runs the analyses on the scores, and draws the conclusions.

    Audits of the same weights may share `known`, and so score the probes only once.
    """
    classifier, settings, labelled = plan.classifier, plan.settings, plan.split.labelled
    started, point = time.perf_counter(), choose_operating_point(classifier, settings, plan.tuning)
    rule, sampling = DecisionRule(point.threshold), Sampling(plan.seed, settings.resamples)
    runner = ExplainerRunner(classifier, plan.explainers, settings, point.threshold, plan.seed)
    clock = _Clock(runner, started)

    def analyse(predictions: Predictions) -> DatasetAudit:
        controls = predictions.dataset.controls()
        scored = score(classifier, controls, known) if controls else None
        return audit_dataset(predictions, rule, sampling, settings.min_group_size, settings.held_out_terms, scored)

    with clock.timing("whole_split"):
        predictions, patterns = _score_split(plan, rule, sampling)
        coverage = _measure_coverage(classifier, predictions, rule)
    with clock.timing("groups"):
        audits, swaps = [analyse(predictions)], Swaps()
        if labelled and settings.swap_samples:
            swaps = identity_swaps(
                classifier, predictions, rule, sampling, settings.swap_samples, settings.min_group_size
            )
    with clock.timing("triggers"):
        sides = audits[0].sides if settings.trigger_words else {}
        triggers = {error: trigger_words(classifier, sides[error], sampling, settings.trigger_words) for error in sides}
    with clock.timing("suites"):
        audits += [analyse(score(classifier, dataset, known)) for dataset in plan.further]
    with clock.timing("samples"):
        samples = explain_samples(runner, predictions, rule, sampling)
    with clock.timing("quality"):
        quality = ExplanationQuality()
        if plan.explainers:
            quality = judge_explainers(runner, predictions, rule, sampling, _tuning_examples(plan))

    findings = draw_conclusions(audits, triggers, swaps)
    by_dataset = [own.measurements() for own in audits]
    measured = joined(coverage, patterns, *by_dataset, swaps, samples, quality, count_findings(findings))
    words = Words(leading=samples.leaders)
    if triggers:
        words["triggers"] = {error: [trigger for trigger, _ in found] for error, found in triggers.items()}
    if patterns.carriers:
        words["vertical"] = patterns.carriers
    result = AuditResult(
        measured=measured,
        verdict_data=reach_verdict(audits[0], findings, point, settings),
        finding_data=findings,
        datasets=[describe_dataset(own.predictions, settings.held_out_terms) for own in audits],
        predictions=prediction_table(predictions, rule),
        words=words,
        samples=samples.samples,
        rationales=quality.judged_texts,
        curves=patterns.curves,
        failures=runner.failures,
        skipped=plan.skipped,
        notes=list(audit_notes(plan, audits, coverage, runner)),
        settings={**settings.recorded(), **settings.sizes._asdict(), "threshold": point.threshold, "seed": plan.seed},
        provenance=describe_origins(classifier, plan.split, plan.further),
    )
    if plan.baseline:
        result.baseline = plan.baseline.record(findings)
        result.measured = joined(measured, plan.baseline.changes(result))
    result.gate = check_limits(result.measured, settings.limits, settings.strict_limits)
    result.timings = clock.timings()
    return result


def _score_split(plan: Plan, rule: DecisionRule, sampling: Sampling) -> tuple[Predictions, VerticalPatterns]:
    """Where patterns are measured, one pass gives both the scores and the attention statistics."""
    settings, split = plan.settings, plan.split
    if not (settings.patterns and split.labelled and plan.classifier.has_attention):
        return score(plan.classifier, split), VerticalPatterns()
    from biasaudit.auditing.analyses.attention_scan import scan_attention

    with activity(f"scoring {split.corpus.name}"):
        texts = [example.text for example in split.examples]
        scan = scan_attention(plan.classifier, texts, settings.alpha, settings.beta)
    predictions = Predictions(split, scan.logits)
    return predictions, vertical_patterns(scan, predictions, rule, sampling, settings.beta)


def _measure_coverage(classifier: Classifier, predictions: Predictions, rule: DecisionRule) -> Section:
    texts = [example.text for example in predictions.dataset.examples]
    truncated = sum(seen is not text for seen, text in zip(classifier.visible(texts), texts, strict=True))
    return Section(
        [
            FLAGGED.of(int(rule.flags(predictions.toxicity).sum())),
            TRUNCATED.of(truncated),
            CHOSEN_THRESHOLD.of(float(rule.threshold)),
        ]
    )


def _tuning_examples(plan: Plan) -> Sequence[Example]:
    """The validation texts, unless they are among those audited."""
    return [] if plan.settings.split in {"validation", UNSPLIT} else plan.split.corpus.splits.get("validation", [])


class _Clock:
    """Times an audit's steps, less what the explainers take meanwhile, which has entries of its own."""

    def __init__(self, runner: ExplainerRunner, started: float) -> None:
        self.runner, self.started = runner, started
        self.steps: dict[str, float] = {}

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        before = self._outside_explainers()
        yield
        self.steps[step] = self._outside_explainers() - before

    def timings(self) -> dict[str, float]:
        return {**self.steps, **self.runner.seconds, "total": time.perf_counter() - self.started}

    def _outside_explainers(self) -> float:
        return time.perf_counter() - sum(self.runner.seconds.values())
