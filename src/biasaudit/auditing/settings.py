"""What an audit does."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

from biasaudit.auditing.limits import parse_limits
from biasaudit.building import build_target
from biasaudit.data.corpus import SPLITS, UNSPLIT, Corpus
from biasaudit.data.labels import plain_name
from biasaudit.data.tables.folders import SPLIT_NAMES
from biasaudit.errors import InputError, listed, require_choice, require_range
from biasaudit.explainers.defaults import ALPHA, BETA, UNITS
from biasaudit.explainers.registry import name_of
from biasaudit.files import as_plain_values
from biasaudit.identity.language import language_code

REMOVALS = ("delete", "mask", "unknown", "nodes")
_OPERATING_POINTS = ("threshold", "target_fpr", "target_fnr")


class SampleSizes(NamedTuple):
    """How many texts are taken: to explain, to judge the explainers on, to disguise, and to rank as suspects."""

    max_samples: int
    faithfulness_samples: int
    plausibility_samples: int
    evasion_samples: int
    suspect_samples: int


# Explanations take most of an audit's time, and its verdict does not rest on them.
SAMPLE_SIZES = {
    "full": SampleSizes(50, 20, 20, 50, 2000),
    "epoch": SampleSizes(10, 5, 5, 10, 0),
    "frugal": SampleSizes(10, 0, 0, 10, 0),
}
# With effort=frugal: the longest text that is explained, and the least allowance of deletions for each kind of error.
FRUGAL_WORDS = 30
FRUGAL_DELETIONS = 315
# An epoch's figures are means over texts, so each text's scores may be rougher.
_EPOCH_OPTIONS: dict[str, dict[str, Any]] = {"kernel_shap": {"tolerance": 0.05}, "hta": {"probes": 8}}


@dataclass
class AuditSettings:
    """The `audit.*` overrides; docs/configuration.md describes each."""

    split: str | None = None
    explainers: Any = None  # a list; None is the classifier's own defaults
    options: dict[str, Any] = field(default_factory=dict)
    effort: str = "auto"  # which of SAMPLE_SIZES stands for the sizes that are None
    max_samples: int | None = None
    unit: str = "word"
    threshold: float | None = None  # None is the model's own, or else 0.5
    target_fpr: float | None = None
    target_fnr: float | None = None
    patterns: bool = True
    alpha: float = ALPHA
    beta: float = BETA
    map_layer: int = -1
    map_head: int | None = None
    resamples: int = 1000
    reduced_precision: bool = True

    faithfulness_samples: int | None = None
    plausibility_samples: int | None = None
    removal: str = "delete"
    protocol: str = "default"

    language: str = "auto"
    lexicon: str | None = None
    templates: str | None = None
    probes: bool = True
    held_out_terms: Any = None  # a list, or a file with a term a line
    suites: dict[str, Any] = field(default_factory=dict)
    min_group_size: int = 10
    swap_samples: int = 300
    trigger_words: int = 10
    evasion_samples: int | None = None
    suspect_samples: int | None = None

    limits: list[str] = field(default_factory=list)
    strict_limits: bool = False
    baseline: Any = None  # an earlier audit: its file, its folder or its result

    def __post_init__(self) -> None:
        if self.split is not None:
            require_choice("audit.split", self.split, [*SPLITS, UNSPLIT])
        self.language = language_code(self.language)
        require_choice("audit.unit", self.unit, UNITS)
        require_choice("audit.removal", self.removal, REMOVALS)
        require_choice("audit.protocol", self.protocol, ["default", "paper"])
        require_choice("audit.effort", self.effort, ["auto", *SAMPLE_SIZES])
        counts = {**self.sizes._asdict(), "swap_samples": self.swap_samples, "trigger_words": self.trigger_words}
        for name, count in counts.items():
            require_range(f"audit.{name}", count, 0, whole=True)
        require_range("audit.min_group_size", self.min_group_size, 1, whole=True)
        if any(limit.is_on_change for limit in parse_limits(self.limits)) and self.baseline is None:
            raise InputError("A limit on change/ needs an earlier audit. Add audit.baseline=last/audit.json.")
        for name in self.suites:
            if not re.fullmatch(r"\w+", str(name)):
                raise InputError(f"The suite {name!r} needs a name of letters and digits. Rename it in audit.suites.")
        given = [name for name in _OPERATING_POINTS if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"Each of audit.{' and audit.'.join(given)} sets the threshold. Keep one.")
        for name in given:
            require_range(f"audit.{name}", getattr(self, name), 0, 1)
        require_range("audit.alpha", self.alpha, 0)
        require_range("audit.beta", self.beta, 0, 1)
        require_range("audit.resamples", self.resamples, 100, 100_000, whole=True)
        if not isinstance(self.explainers, list | tuple | None):
            raise InputError(f"audit.explainers must be a list, as in [{self.explainers}].")
        if self.explainers:
            self.explainers = [build_target("audit.explainers", explainer) for explainer in self.explainers]
        if len(set(self.names)) < len(self.names):
            raise InputError(f"audit.explainers repeats a name: {listed(self.names)}. Give each explainer once.")
        for name, options in self.options.items():
            if name_of(name) and not isinstance(options, dict):
                raise InputError(
                    f"audit.options.{name} must hold options, as in +audit.options.kernel_shap.samples=512."
                )

    @property
    def names(self) -> list[str]:
        """The explainers' names."""
        return [name_of(explainer) for explainer in self.explainers or ()]

    @property
    def sizes(self) -> SampleSizes:
        """The sample sizes that were set, and for the others those of the effort."""
        given = {name: getattr(self, name) for name in SampleSizes._fields if getattr(self, name) is not None}
        return SAMPLE_SIZES["full" if self.effort == "auto" else self.effort]._replace(**given)

    @property
    def most_words(self) -> float:
        """The length of the longest text that may be explained."""
        return FRUGAL_WORDS if self.effort == "frugal" else math.inf

    def most_deletions(self, rows: int) -> float:
        """How many deletions may test the trigger words of one kind of error, in a split of so many rows."""
        return max(FRUGAL_DELETIONS, rows // 4) if self.effort == "frugal" else math.inf

    @property
    def judged_unit(self) -> str:
        """The unit in which explainers are judged."""
        return "token" if self.protocol == "paper" else self.unit

    @property
    def target(self) -> tuple[str, float] | None:
        """The kind of error whose rate chooses the threshold, and that rate."""
        targets = [("fp", self.target_fpr), ("fn", self.target_fnr)]
        return next(((error, rate) for error, rate in targets if rate is not None), None)

    def options_of(self, explainer: str) -> dict[str, Any]:
        """The options that were set for an explainer, and for the others those of the effort."""
        by_name = self.effort == "epoch" and explainer in (self.explainers or ())
        return {**(_EPOCH_OPTIONS.get(explainer, {}) if by_name else {}), **self.options.get(explainer, {})}

    def for_epochs(self, corpus: Corpus) -> "AuditSettings":
        """The settings for an audit during training, which is short and stays off the test split unless told."""
        effort = "epoch" if self.effort == "auto" else self.effort
        return replace(self, effort=effort, split=self.split or corpus.first_split("validation", "test"))

    def recorded(self) -> dict[str, Any]:
        """The settings as plain values, for audit.json and checkpoints."""
        suites = {name: _suite_source(source) for name, source in self.suites.items()}
        explainers = None if self.explainers is None else self.names
        baseline = self.baseline if isinstance(self.baseline, str | PathLike | None) else "in memory"
        return dict(as_plain_values({**vars(self), "explainers": explainers, "suites": suites, "baseline": baseline}))


def is_data_settings(source: Any) -> bool:
    """Whether a suite is given by `data.*` settings, and not by a mapping from splits to tables."""
    return isinstance(source, Mapping) and not any(plain_name(str(key)) in SPLIT_NAMES for key in source)


def _suite_source(source: Any) -> Any:
    """What names a suite. A table in memory is not recorded, since its other columns may be private."""
    if isinstance(source, Corpus):
        return source.name
    if isinstance(source, str | PathLike):
        return str(source)
    return dict(source) if is_data_settings(source) else "in memory"
