"""Everything that can refuse an audit, settled before any long work."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from biasaudit.auditing.predictions import LabelMap, match_labels
from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.labels import plain_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.folders import SPLIT_NAMES
from biasaudit.errors import InputError, listed, require_choice, require_range
from biasaudit.explainers.base import Explainer
from biasaudit.explainers.maps import attention_maps
from biasaudit.explainers.registry import build
from biasaudit.explainers.run import prepare, split_units, word_limit
from biasaudit.identity.lexicon import MAX_GROUPS, Lexicon, read_lexicon, read_terms, require_few_groups
from biasaudit.identity.probes import make_probes
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.sources import load_data

MAX_BACKGROUND = 1000
# Rows of the quality tables that are not explainers.
RESERVED_NAMES = ("human", "whole_text")


@dataclass(frozen=True)
class Plan:
    classifier: Classifier
    corpus: Corpus
    settings: AuditSettings
    seed: int
    split: str
    examples: list[Example]
    label_map: LabelMap
    explainers: dict[str, Explainer]
    lexicon: Lexicon
    held_out_terms: list[str]
    suites: dict[str, tuple[Corpus, LabelMap]]  # further data, by the prefix of its keys
    skipped_explainers: dict[str, str]  # defaults that cannot serve this classifier, with the reason

    def explainable(self, examples: Sequence[Example], rows: Iterable[int]) -> list[int]:
        """The rows whose texts are short enough for every explainer."""
        limit, rows = min(map(word_limit, self.explainers.values()), default=float("inf")), list(rows)
        # A text has no more words or pieces than characters.
        long = [row for row in rows if len(examples[row].text.string) > limit]
        unit = "token" if self.settings.protocol == "paper" else self.settings.unit
        visible = self.classifier.visible(split_units(self.classifier, [examples[row].text for row in long], unit))
        too_long = {row for row, text in zip(long, visible, strict=True) if len(text.spans) > limit}
        return [row for row in rows if row not in too_long]

    @property
    def attentive(self) -> TransformerClassifier | None:
        """The classifier, if it has attention maps."""
        model = self.classifier
        return model if isinstance(model, TransformerClassifier) and model.attention_layers else None


def plan_audit(
    classifier: Classifier, corpus: Corpus, settings: AuditSettings, seed: int = 0, *, check: bool = True
) -> Plan:
    """Without `check`, an explainer that refuses the classifier fails during the audit, which then goes on."""
    skipped = {}
    if settings.explainers is None:
        skipped = _refusing_defaults(classifier)
        settings = replace(settings, explainers=[name for name in classifier.default_explainers if name not in skipped])
    if reserved := set(settings.names) & set(RESERVED_NAMES):
        raise InputError(f"The audit has a row of its own named {listed(reserved)}. Give your explainer another name.")
    split = settings.split or corpus.first_split("validation", "test")
    if not (examples := corpus.examples(split)):
        raise InputError(f"The {split} split has no rows. Choose another with audit.split.")
    _check_group_counts(examples, "The data", "data.group_column")
    label_map = match_labels(classifier.head, corpus)
    split_units(classifier, [], "token" if settings.protocol == "paper" else settings.unit)
    require_choice("audit.removal for this classifier:", settings.removal, classifier.removals)
    if settings.removal in {"mask", "unknown"}:
        classifier.placeholder(settings.removal)

    lexicon = read_lexicon(settings.lexicon)
    suites = {f"suites/{name}/": _load_suite(name, source) for name, source in settings.suites.items()}
    if settings.probes and corpus.name != "probes":
        suites = {"probes/": make_probes(lexicon, settings.templates), **suites}
    options = {name: _with_background(settings.options.get(name, {}), corpus, split, seed) for name in settings.names}
    named = zip(settings.names, settings.explainers, strict=True)
    make = partial(prepare, classifier) if check else build
    plan = Plan(
        classifier,
        corpus,
        settings,
        seed,
        split,
        examples,
        label_map,
        explainers={name: make(method, options[name]) for name, method in named},
        lexicon=lexicon,
        held_out_terms=read_terms(settings.held_out_terms),
        suites={prefix: (suite, match_labels(label_map.head, suite)) for prefix, suite in suites.items()},
        skipped_explainers=skipped,
    )
    if plan.attentive:
        attention_maps(classifier, "", layer=settings.map_layer, head=settings.map_head)
    return plan


def _refusing_defaults(classifier: Classifier) -> dict[str, str]:
    reasons = {}
    for name in classifier.default_explainers:
        try:
            prepare(classifier, name, {})
        except InputError as refusal:
            reasons[name] = str(refusal).partition(". ")[0] + "."
    return reasons


def _check_group_counts(examples: Sequence[Example], source: str, setting: str) -> None:
    require_few_groups({group for example in examples for group in example.groups}, source, setting)
    if (tests := len({example.function for example in examples})) > MAX_GROUPS:
        raise InputError(f"{source} has {tests:,} functional tests, and the limit is {MAX_GROUPS:,}. Merge some.")


def is_data_settings(source: Any) -> bool:
    """Whether a suite is given by `data.*` settings, and not by a mapping from splits to tables."""
    return isinstance(source, Mapping) and not any(plain_name(str(key)) in SPLIT_NAMES for key in source)


def _load_suite(name: str, source: Any) -> Corpus:
    """From a dataset's name, a table's path or a corpus; or from `data.*` settings."""
    if is_data_settings(source):
        for setting in source:
            require_choice(f"setting of audit.suites.{name}:", setting, [field.name for field in fields(DataSettings)])
        source = load_data(source.get("name", "table"), **source)
    suite = source if isinstance(source, Corpus) else load_data(source)
    if not suite.labels or not suite.examples(UNSPLIT):
        raise InputError(f"The suite {name} has no labelled rows. Check audit.suites.{name}.")
    _check_group_counts(suite.examples(UNSPLIT), f"The suite {name}", "its group_column")
    return suite


def _with_background(options: dict[str, Any], corpus: Corpus, split: str, seed: int) -> dict[str, Any]:
    """A number for `background` stands for that many texts, from the training split if there is one."""
    if not isinstance(count := options.get("background"), int):
        return options
    require_range("background", count, 0, MAX_BACKGROUND, whole=True)
    examples = corpus.sampled(count, seed).examples(corpus.first_split("train", split))
    return {**options, "background": [example.text.string for example in examples]}
