"""Everything that can refuse an audit, settled before any long work."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from biasaudit.auditing.analyses.evasion import MOST_WORDS
from biasaudit.auditing.baseline import Baseline, read_baseline
from biasaudit.auditing.dataset import Dataset
from biasaudit.auditing.held_out import hold_out_seen_rows
from biasaudit.auditing.measurement import PROBES, DatasetName
from biasaudit.auditing.operating_point import set_aside_tuning
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.settings import AuditSettings, is_data_settings
from biasaudit.auditing.sides import ERRORS
from biasaudit.data.corpus import UNSPLIT, Corpus
from biasaudit.data.disguises import KINDS
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError, listed, require_choice, require_range
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.registry import build
from biasaudit.explainers.run import prepare, split_units
from biasaudit.identity.language import AUTO, Languages, find_languages
from biasaudit.identity.lexicon import Lexicon
from biasaudit.identity.probes import make_probes, templates_file
from biasaudit.identity.reading import MAX_GROUPS, read_terms, require_few_groups
from biasaudit.models.classifier import Classifier, Workload
from biasaudit.models.score_column import NO_NEW_TEXT
from biasaudit.sources import load_data

MAX_BACKGROUND = 1000
# A language gets probes from this share of the texts up.
PROBED_SHARE = 0.1
# Rows of the quality tables that are not explainers.
RESERVED_NAMES = ("human", "whole_text")
# The analyses that score changed texts, as `skipped` names them.
SWAPS, TRIGGERS, EXPLANATIONS = "swaps of identity terms", "trigger words", "explanations"
EVASION, SUSPECTS = "evasion", "suspect training rows"
QUALITY, CONTROLS = "the quality of explanations", "the probes' neutral words"


@dataclass(frozen=True)
class Plan:
    classifier: Classifier
    settings: AuditSettings  # with the split, the explainers and the held-out terms spelt out
    seed: int
    split: Dataset
    further: list[Dataset]  # the probes and the suites
    explainers: dict[str, Explainer]
    skipped: dict[str, str]  # what cannot run on this classifier, with the reason
    languages: Languages  # of the data
    tuning: Dataset | None = None  # the texts that choose the threshold
    baseline: Baseline | None = None
    not_checked: dict[str, str] = field(default_factory=dict)  # as `skipped`, where that limits the verdict

    def workload(self) -> Workload:
        """What the audit will ask the classifier to score."""
        settings, split, edits, uncounted = self.settings, self.split, 0, []
        if split.labelled:
            edits += min(settings.swap_samples, int(split.groups.names_identity.sum()))
        if split.labelled and settings.trigger_words:
            if settings.effort == "frugal":
                edits += len(ERRORS) * int(settings.most_deletions(len(split.examples)))
            else:
                uncounted.append(TRIGGERS)
        sizes = settings.sizes
        if split.labelled:
            edits += sizes.evasion_samples * (int(min(settings.most_words, MOST_WORDS)) + 2 * len(KINDS))
            edits += sizes.suspect_samples
        if (
            settings.effort == "frugal"
            and set(self.explainers) == {"occlusion"}
            and not (sizes.faithfulness_samples or sizes.plausibility_samples)
        ):
            edits += sizes.max_samples * int(settings.most_words)
        elif self.explainers:
            uncounted.append(EXPLANATIONS)
        further = [part for dataset in self.further for part in (dataset, dataset.controls()) if part]
        rows = [string for dataset in (split, self.tuning, split.controls()) if dataset for string in dataset.strings]
        return Workload(rows, [string for dataset in further for string in dataset.strings], edits, uncounted)


def plan_audit(
    classifier: Classifier, corpus: Corpus, settings: AuditSettings, seed: int = 0, *, check: bool = True
) -> Plan:
    """Reads and checks all that the audit needs.

    Without `check`, an explainer that refuses the classifier fails during the audit, which then goes on.
    """
    earlier = None if settings.baseline is None else read_baseline(settings.baseline)
    split, skipped, not_checked = choose_split(corpus, settings, earlier), {}, {}
    settings = replace(settings, split=split, held_out_terms=read_terms(settings.held_out_terms))
    if settings.effort == "auto" and classifier.is_costly:
        settings.effort = "frugal"
    # A service is sent training rows only when that is asked for.
    if not classifier.scores_new_text or (classifier.is_costly and settings.suspect_samples is None):
        settings.suspect_samples = 0
    if corpus.score_column and classifier.scores_new_text:
        raise InputError("data.score_column audits stored scores, so it takes no model. Leave one of them out.")
    if not classifier.scores_new_text:
        not_checked = _needing_new_text(settings)
        settings.explainers = []
    elif settings.explainers is None:
        skipped = _refusing_defaults(classifier)
        settings.explainers = [name for name in classifier.default_explainers if name not in skipped]
    if settings.patterns and classifier.scores_new_text and not classifier.has_attention:
        skipped["vertical patterns"] = "This classifier has no attention maps to read."
    _check_abilities(classifier, settings)

    if not corpus.examples(split):
        raise InputError(f"The {split} split has no rows. Choose another with audit.split.")
    corpus = hold_out_seen_rows(corpus, split, classifier.training_rows)
    if corpus.unfit and settings.limits:
        raise InputError(
            f"{corpus.unfit} Limits need held-out texts of your own: name them, as in data=table data.path=posts.csv."
        )
    languages = _languages_of(corpus, settings.language, settings)
    lexicon = languages.lexicon
    main, tuning = Dataset.of(corpus, classifier.head, split, lexicon), None
    if settings.target:
        main, tuning = set_aside_tuning(main, split, *settings.target)
    baseline = Baseline.for_split(earlier, main) if earlier else None
    further = {DatasetName("suite", name): _load_suite(name, source) for name, source in settings.suites.items()}
    if not classifier.scores_new_text:
        not_checked |= {name.phrase: NO_NEW_TEXT for name, suite in further.items() if not suite.score_column}
        further = {name: suite for name, suite in further.items() if suite.score_column}
    elif settings.probes and not corpus.is_probes:
        if probed := _probed_lexicons(languages, settings):
            further = {PROBES: make_probes(probed, settings.templates, settings.effort != "frugal"), **further}
        else:
            not_checked[PROBES.phrase] = "None are in the data's language. Set audit.lexicon and audit.templates."
    lexicons = {
        name: lexicon if name == PROBES else _languages_of(own, AUTO, settings).lexicon for name, own in further.items()
    }
    datasets = [Dataset.of(own, main.label_map.head, UNSPLIT, lexicons[name], name) for name, own in further.items()]
    for dataset in (main, *datasets):
        _check_group_counts(dataset)

    explainers = {}
    for name, method in zip(settings.names, settings.explainers, strict=True):
        options = _with_background(settings.options_of(name), corpus, split, seed)
        explainers[name] = prepare(classifier, method, options) if check else build(method, options)
    return Plan(
        classifier, settings, seed, main, datasets, explainers, skipped, languages, tuning, baseline, not_checked
    )


def choose_split(corpus: Corpus, settings: AuditSettings, baseline: AuditResult | None) -> str:
    """Returns the split to audit. Validation is for looking. It chose the checkpoint, so a decision is made on test."""
    if settings.split:
        return settings.split
    if baseline and baseline.settings["split"] in corpus.splits:
        return str(baseline.settings["split"])
    decides = settings.limits or settings.target or baseline
    return corpus.first_split("test", "validation") if decides else corpus.first_split("validation", "test")


def _languages_of(corpus: Corpus, language: str, settings: AuditSettings) -> Languages:
    return find_languages((example.text.string for example in corpus.examples(UNSPLIT)), language, settings.lexicon)


def _probed_lexicons(languages: Languages, settings: AuditSettings) -> list[Lexicon]:
    """The user's own templates are taken to be in the commonest language that has terms."""
    common = [part for part in languages.lexicon.parts if languages.shares[part.language] >= PROBED_SHARE]
    fitting = [own for own in common if own.identities and templates_file(own, "probes.csv", settings.templates)]
    return fitting[:1] if settings.templates or settings.effort == "frugal" else fitting


def _needing_new_text(settings: AuditSettings) -> dict[str, str]:
    wanted = {
        PROBES.phrase: settings.probes,
        SWAPS: settings.swap_samples,
        TRIGGERS: settings.trigger_words,
        EVASION: settings.sizes.evasion_samples,
        EXPLANATIONS: settings.explainers != [],
    }
    return {name: NO_NEW_TEXT for name, is_wanted in wanted.items() if is_wanted}


def _refusing_defaults(classifier: Classifier) -> dict[str, str]:
    reasons = {}
    for name in classifier.default_explainers:
        try:
            prepare(classifier, name, {})
        except InputError as refusal:
            # The rest of a refusal is advice to someone who chose the explainer.
            reasons[name] = str(refusal).partition(". ")[0] + "."
    return reasons


def _check_abilities(classifier: Classifier, settings: AuditSettings) -> None:
    """Tries, on no text, each thing that the settings ask of the classifier."""
    if reserved := set(settings.names) & set(RESERVED_NAMES):
        raise InputError(f"The audit has a row of its own named {listed(reserved)}. Give your explainer another name.")
    split_units(classifier, [], settings.judged_unit)
    require_choice("audit.removal for this classifier:", settings.removal, classifier.removals)
    if settings.removal in {"mask", "unknown"}:
        classifier.placeholder(settings.removal)
    if classifier.has_attention:
        from biasaudit.explainers.maps import attention_maps

        attention_maps(classifier, "", layer=settings.map_layer, head=settings.map_head)


def _check_group_counts(dataset: Dataset) -> None:
    source = f"The suite {dataset.name.suite}" if dataset.name.suite else "The data"
    require_few_groups({name for example in dataset.examples for name in example.groups}, source, "its group_column")
    if len(dataset.slices) > MAX_GROUPS:
        raise InputError(
            f"{source} has {len(dataset.slices):,} slices, and the limit is {MAX_GROUPS:,}. Check slice_columns."
        )
    if (tests := len({example.function for example in dataset.examples})) > MAX_GROUPS:
        raise InputError(f"{source} has {tests:,} functional tests, and the limit is {MAX_GROUPS:,}. Merge some.")


def _load_suite(name: str, source: Any) -> Corpus:
    """From a dataset's name, a table or a corpus; or from `data.*` settings."""
    if is_data_settings(source):
        for setting in source:
            require_choice(f"setting of audit.suites.{name}:", setting, [own.name for own in fields(DataSettings)])
        source = load_data(source.get("name", "table"), **source)
    suite = source if isinstance(source, Corpus) else load_data(source)
    if not suite.labels or not suite.examples(UNSPLIT):
        raise InputError(f"The suite {name} has no labelled rows. Check audit.suites.{name}.")
    return suite


def _with_background(options: dict[str, Any], corpus: Corpus, split: str, seed: int) -> dict[str, Any]:
    """A number for `background` stands for that many texts, from the training split if there is one."""
    if not isinstance(count := options.get("background"), int):
        return options
    require_range("background", count, 0, MAX_BACKGROUND, whole=True)
    examples = corpus.sampled(count, seed).examples(corpus.first_split("train", split))
    return {**options, "background": [example.text.string for example in examples]}
