"""The audit: one function behind the training callback, audit.py and the Python call."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any

from biasaudit.auditing.analyses.attention import VerticalPatterns, vertical_patterns
from biasaudit.auditing.analyses.coverage import measure_coverage, measure_languages
from biasaudit.auditing.analyses.evasion import Evasion, try_evasion
from biasaudit.auditing.analyses.quality import ExplanationQuality, judge_explainers
from biasaudit.auditing.analyses.samples import explain_samples
from biasaudit.auditing.analyses.swaps import Swaps, identity_swaps
from biasaudit.auditing.analyses.triggers import Candidate, Trigger, trigger_words
from biasaudit.auditing.analyses.unreadable import unreadable_words
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.dataset_audit import DatasetAudit, audit_dataset
from biasaudit.auditing.decision import DecisionRule
from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.auditing.findings import count_findings, draw_conclusions, find_weaknesses, harms
from biasaudit.auditing.gate import check_limits
from biasaudit.auditing.measurement import SPLIT, joined
from biasaudit.auditing.notes import audit_notes
from biasaudit.auditing.operating_point import CHOSEN_THRESHOLD, choose_operating_point
from biasaudit.auditing.plan import (
    CONTROLS,
    EVASION,
    EXPLANATIONS,
    QUALITY,
    SUSPECTS,
    SWAPS,
    TRIGGERS,
    Plan,
    plan_audit,
)
from biasaudit.auditing.predictions import KnownLogits, Predictions, score
from biasaudit.auditing.provenance import describe_dataset, describe_origins, prediction_table
from biasaudit.auditing.result import AuditResult, Words
from biasaudit.auditing.sampling import Sampling
from biasaudit.auditing.settings import AuditSettings
from biasaudit.auditing.steps import Steps
from biasaudit.auditing.suspects import find_suspects
from biasaudit.auditing.verdict import reach_verdict
from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.settings import DataSettings
from biasaudit.errors import RefusedError, StoppedError
from biasaudit.memory import collector_paused
from biasaudit.models.classifier import Classifier
from biasaudit.models.score_column import ScoreColumn
from biasaudit.progress import activity
from biasaudit.sources import load_data

_DATA_KEYWORDS = {field.name for field in fields(DataSettings)} - {field.name for field in fields(AuditSettings)}


def audit(
    classifier: Classifier | None = None,
    data: Any = None,
    settings: AuditSettings | None = None,
    *,
    seed: int = 0,
    **changes: Any,
) -> AuditResult:
    """Audits one split of a corpus, or of anything that `load_data` reads; with no data, the probe sentences.

    Keywords are the `audit.*` and `data.*` settings. With no classifier, the data's `score_column` is audited.
    """
    reading = {name: changes.pop(name) for name in _DATA_KEYWORDS & changes.keys()}
    settings = replace(settings or AuditSettings(), **changes)
    if data is None:
        data = load_data("probes", path=settings.templates, lexicon=settings.lexicon, language=settings.language)
    corpus = data if isinstance(data, Corpus) and not reading else load_data(data, **reading)
    with collector_paused(classifier is None):
        return run_plan(plan_audit(classifier or ScoreColumn(corpus), corpus, settings, seed))


def run_plan(plan: Plan, known: KnownLogits | None = None) -> AuditResult:
    """Scores each dataset once, runs the analyses on the scores, and draws the conclusions.

    Audits of the same weights may share `known`, and so score the probes only once.
    """
    with plan.classifier.working(plan.workload() if plan.classifier.is_costly else None):
        return _run(plan, known)


def _run(plan: Plan, known: KnownLogits | None) -> AuditResult:
    classifier, settings, started = plan.classifier, plan.settings, time.perf_counter()
    point = choose_operating_point(classifier, settings, plan.tuning)
    rule, sampling = DecisionRule(point.threshold), Sampling(plan.seed, settings.resamples)
    runner = ExplainerRunner(classifier, plan.explainers, settings, point.threshold, plan.seed)
    steps = Steps(runner, plan.not_checked, started)

    def analyse(predictions: Predictions) -> DatasetAudit:
        controls, scored = predictions.dataset.controls(), None
        if controls:
            scored = steps.attempt(CONTROLS, partial(score, classifier, controls, known))
        return audit_dataset(predictions, rule, sampling, settings.min_group_size, settings.held_out_terms, scored)

    with steps.timing("whole_split"):
        predictions, patterns = _score_split(plan, rule, sampling, steps)
        coverage = joined(measure_coverage(classifier, predictions, rule), [CHOSEN_THRESHOLD.of(float(rule.threshold))])
        unreadable = unreadable_words(classifier, predictions.dataset)
    with steps.timing("groups"):
        audits = [analyse(predictions)]
        coverage = joined(coverage, measure_languages(plan.languages, predictions.dataset), unreadable)
    with steps.timing("suites"):
        for dataset in plan.further:
            if scored := steps.attempt(dataset.name.phrase, partial(score, classifier, dataset, known)):
                audits.append(analyse(scored))
    with steps.timing("swaps"):
        swaps = _swap_identities(plan, predictions, rule, sampling, steps)
    with steps.timing("triggers"):
        triggers = _find_triggers(plan, audits[0], sampling, steps)
    with steps.timing("evasion"):
        evasion = _try_evasion(plan, audits[0], sampling, steps)
    findings = [*draw_conclusions(audits, triggers, swaps), *find_weaknesses(unreadable, evasion)]
    with steps.timing("samples"):
        behind_findings = [own.rows for own in findings if own.dataset == SPLIT]
        explain = partial(explain_samples, runner, predictions, rule, sampling, behind_findings)
        samples = steps.attempt(EXPLANATIONS, explain)
        if samples is None:  # The errors are still worth reading.
            runner.explainers = {}
            samples = explain()
    with steps.timing("quality"):
        judge = partial(judge_explainers, runner, predictions, rule, sampling, _tuning_examples(plan))
        quality = (steps.attempt(QUALITY, judge) if runner.explainers else None) or ExplanationQuality()

    with steps.timing("suspects"):
        rank = partial(find_suspects, classifier, plan.split, findings, sampling, settings.sizes.suspect_samples)
        suspects = steps.attempt(SUSPECTS, rank) if settings.sizes.suspect_samples else None
    by_dataset = [own.measurements() for own in audits]
    measured = joined(coverage, patterns, *by_dataset, swaps, evasion, samples, quality, count_findings(findings))
    words = Words(leading=samples.leaders)
    if triggers:
        words["triggers"] = {error: [trigger for trigger, _ in found] for error, found in triggers.items()}
    if evasion.examples:
        words["escapes"] = evasion.examples
    if patterns.carriers:
        words["vertical"] = patterns.carriers
    result = AuditResult(
        measured=measured,
        verdict_data=reach_verdict(audits[0], measured, harms(findings), point, plan, steps),
        finding_data=findings,
        datasets=[describe_dataset(own.predictions, settings.held_out_terms) for own in audits],
        predictions=prediction_table(predictions, rule),
        words=words,
        suspects=suspects or [],
        samples=samples.samples,
        rationales=quality.judged_texts,
        curves=patterns.curves,
        failures=runner.failures | ({"endpoint": steps.stopped} if steps.stopped else {}),
        skipped=plan.skipped | steps.skipped,
        notes=list(audit_notes(plan, audits, coverage, runner)),
        settings={**settings.recorded(), **settings.sizes._asdict(), "threshold": point.threshold, "seed": plan.seed},
        provenance=describe_origins(classifier, predictions.dataset, [own.predictions.dataset for own in audits[1:]]),
    )
    if plan.baseline:
        baseline = plan.baseline.among(plan.split, predictions.dataset)
        result.baseline = baseline.record(findings)
        result.measured = joined(measured, baseline.changes(result))
    result.gate = check_limits(result.measured, settings.limits, settings.strict_limits)
    result.timings = steps.timings()
    return result


def _score_split(
    plan: Plan, rule: DecisionRule, sampling: Sampling, steps: Steps
) -> tuple[Predictions, VerticalPatterns]:
    """Where patterns are measured, one pass gives both the scores and the attention statistics."""
    settings, split = plan.settings, plan.split
    if not (settings.patterns and split.labelled and plan.classifier.has_attention):
        return _score_as_far_as_possible(plan.classifier, split, steps), VerticalPatterns()
    from biasaudit.auditing.analyses.attention_scan import scan_attention

    with activity(f"scoring {split.corpus.name}"):
        texts = [example.text for example in split.examples]
        scan = scan_attention(plan.classifier, texts, settings.alpha, settings.beta)
    predictions = Predictions(split, scan.logits)
    return predictions, vertical_patterns(scan, predictions, rule, sampling, settings.beta)


def _score_as_far_as_possible(classifier: Classifier, split: Dataset, steps: Steps) -> Predictions:
    try:
        return score(classifier, split)
    except StoppedError as stop:
        steps.stopped = str(stop)
        with suppress(RefusedError):
            return Predictions.of_scored(split, stop.scored)
        raise


def _swap_identities(
    plan: Plan, predictions: Predictions, rule: DecisionRule, sampling: Sampling, steps: Steps
) -> Swaps:
    count, min_texts = plan.settings.swap_samples, plan.settings.min_group_size
    swap = partial(identity_swaps, plan.classifier, predictions, rule, sampling, count, min_texts)
    return (steps.attempt(SWAPS, swap) if plan.split.labelled and count else None) or Swaps()


def _find_triggers(
    plan: Plan, audit: DatasetAudit, sampling: Sampling, steps: Steps
) -> dict[str, list[tuple[Trigger, Candidate]]]:
    count, most = plan.settings.trigger_words, plan.settings.most_deletions(len(plan.split.examples))
    found = {
        error: steps.attempt(TRIGGERS, partial(trigger_words, plan.classifier, side, sampling, count, most))
        for error, side in (audit.sides.items() if count else ())
    }
    return {error: triggers for error, triggers in found.items() if triggers is not None}


def _try_evasion(plan: Plan, audit: DatasetAudit, sampling: Sampling, steps: Steps) -> Evasion:
    settings = plan.settings
    if not (audit.sides and settings.sizes.evasion_samples):
        return Evasion()
    sizes = settings.sizes.evasion_samples, settings.most_words, settings.min_group_size
    return (
        steps.attempt(EVASION, partial(try_evasion, plan.classifier, audit.sides["fn"], sampling, *sizes)) or Evasion()
    )


def _tuning_examples(plan: Plan) -> Sequence[Example]:
    """The validation texts, unless they are among those audited."""
    return [] if plan.settings.split in {"validation", UNSPLIT} else plan.split.corpus.splits.get("validation", [])
