"""A repair from its settings to its result: audit the original, tune a copy, audit that, and compare the two."""

import logging
from dataclasses import fields, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.plan import Plan, plan_audit
from biasaudit.auditing.run import run_plan
from biasaudit.auditing.settings import AuditSettings, SampleSizes
from biasaudit.data.corpus import UNSPLIT, Corpus
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError, require_choice
from biasaudit.identity.counter_sentences import CounterSentences
from biasaudit.identity.probes import make_probes
from biasaudit.logs import show_logs
from biasaudit.models.classifier import Classifier
from biasaudit.models.head import is_flagged
from biasaudit.models.loading import load
from biasaudit.models.precision import Precision
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.reporting.comparison import write_comparison_files
from biasaudit.runs.comparison import compare_runs
from biasaudit.runs.folder import REPAIR_RESULTS, RunFolder, new_run_path, save_model
from biasaudit.runs.reading import Run
from biasaudit.sources import load_data
from biasaudit.training.repair.result import Repair
from biasaudit.training.repair.settings import RepairSettings
from biasaudit.training.repair.tuning import Lesson, tune

log = logging.getLogger(__name__)
MIN_TEXTS = 100
# A comparison needs nothing but scores.
_SCORES_ALONE: dict[str, Any] = {"explainers": [], "patterns": False, "swap_samples": 0, "trigger_words": 0}
_SCORES_ALONE |= dict.fromkeys(SampleSizes._fields, 0)


def repair(
    classifier: Classifier | str | PathLike[str],
    data: Any,
    output_dir: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
    **settings: Any,
) -> Repair:
    """Repairs a copy of a Hugging Face classifier into `output_dir`, and compares it with the original.

    `data` is real texts, with or without labels. Keywords are the `repair.*`, `audit.*` and `data.*` settings.
    """
    groups: list[dict[str, Any]] = []
    for kind in (RepairSettings, AuditSettings, DataSettings):
        groups.append({own.name: settings.pop(own.name) for own in fields(kind) if own.name in settings})
    for unknown in settings:
        require_choice("setting", unknown, [own.name for own in fields(RepairSettings)])
    own, audit, corpus = RepairSettings(**groups[0]), AuditSettings(**groups[1]), load_data(data, **groups[2])
    if not log.hasHandlers():
        show_logs()
    with (folder := RunFolder(Path(output_dir).expanduser() if output_dir else new_run_path("repair"))).locked():
        folder.check_free(REPAIR_RESULTS, overwrite, "overwrite=True")
        original = classifier if isinstance(classifier, Classifier) else load(classifier)
        return repair_into(folder, original, corpus.with_held_out_splits(0), own, audit, seed)


def repair_into(
    folder: RunFolder, original: Classifier, corpus: Corpus, settings: RepairSettings, audit: AuditSettings, seed: int
) -> Repair:
    """Holds the scores of the corpus's training split, and compares the models on another."""
    if not isinstance(original, TransformerClassifier):
        raise InputError(
            f"A repair needs a Hugging Face classifier with a fast tokenizer, and {original.name} is none."
        )
    _check(folder, original, corpus, audit)
    real = plan_audit(original, corpus, replace(audit, **_SCORES_ALONE), seed)
    lexicon, labelled = real.split.lexicon.parts[0], real.split.labelled
    sentences = CounterSentences.read(lexicon, real.settings.held_out_terms, settings.templates)
    if not (sentences.harmless and sentences.toxic):
        raise InputError("repair.templates lacks toxic or harmless templates. Add some.")
    judged, judging = corpus, real.settings
    if not labelled:
        judged, judging = make_probes(lexicon, audit.templates), replace(judging, split=None, language=lexicon.language)

    log.info("Auditing the original, %s.", original.name)
    before = run_plan(plan_audit(original, judged, judging, seed))
    lesson = _lesson(real, original, sentences, settings, before.settings["threshold"])
    log.info("Repairing it in %d steps, on %s real texts.", settings.steps, f"{len(lesson.texts):,}")
    (model, tokenizer), head = tune(original, lesson, settings, seed), real.split.label_map.head
    # The saved model then opens with no further settings.
    model.config.positive_labels = list(head.positive_labels)
    if len(head.labels) > 1:
        model.config.problem_type = f"{'multi' if head.multi_label else 'single'}_label_classification"
    repaired = TransformerClassifier(model, tokenizer, str(folder.model))
    repaired.training_rows = original.training_rows

    log.info("Auditing the repaired model.")
    after = run_plan(plan_audit(repaired, judged, judging, seed))
    flags = [
        is_flagged(
            np.array(audited.predictions["toxicity"]) if labelled else _toxicity(own, real.split),
            audited.settings["threshold"],
        )
        for own, audited in [(original, before), (repaired, after)]
    ]
    comparison = compare_runs([Run("the original", before), Run("the repaired model", after)])
    result = Repair(folder.model, comparison, labelled, len(flags[0]), int((flags[0] != flags[1]).sum()))
    folder.remove(REPAIR_RESULTS)
    save_model(folder.model, model, tokenizer)
    before.save(folder.path / "original.json")
    after.save(folder.path / "repaired.json")
    write_comparison_files(comparison, folder.path, result.conclusion)
    return result


def _check(folder: RunFolder, original: Classifier, corpus: Corpus, audit: AuditSettings) -> None:
    source = Path(original.name).expanduser().resolve()
    if folder.was_trained or source in {folder.path.resolve(), folder.model.resolve()}:
        raise InputError(f"{folder.path} holds the original, or a training run. Choose another output_dir.")
    if corpus.unfit or corpus.is_probes:
        raise InputError("A repair needs texts like those that the model will meet: data=table data.path=posts.csv.")
    if (texts := len(corpus.splits["train"])) < MIN_TEXTS:
        raise InputError(f"A repair needs {MIN_TEXTS} real texts to hold the scores of, and has {texts}. Add rows.")
    if audit.split in {"train", UNSPLIT}:
        raise InputError("A repair learns from the training split, so it is judged on another. Change audit.split.")
    if audit.limits or audit.baseline is not None:
        raise InputError("A repair is compared with the original alone. For limits or a baseline, audit its model.")


def _toxicity(classifier: Classifier, dataset: Dataset) -> Floats:
    return dataset.label_map.target.measure(classifier.logits(dataset.strings))


def _lesson(
    plan: Plan, original: TransformerClassifier, sentences: CounterSentences, settings: RepairSettings, threshold: float
) -> Lesson:
    examples = plan.split.corpus.sampled(settings.steps * settings.batch_size, plan.seed).splits["train"]
    held, toxicity = replace(plan.split, examples=examples), plan.split.label_map.target
    logits, texts = original.logits(held.strings, precision=Precision.BFLOAT16), [own.text for own in examples]
    toxic = held.toxic if held.labelled else is_flagged(toxicity.measure(logits), threshold)
    lexicon = held.lexicon.parts[0].without(plan.settings.held_out_terms)
    sentences = sentences.within(settings.scope, [*compress(texts, toxic.tolist())], lexicon)
    return Lesson(texts, logits, sentences, toxicity, threshold)
