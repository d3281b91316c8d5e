"""What an audit does."""

from dataclasses import dataclass, field
from typing import Any

from biasaudit.data.corpus import SPLITS, UNSPLIT
from biasaudit.errors import InputError, listed, require_choice, require_range
from biasaudit.explainers.defaults import ALPHA, BETA, THRESHOLD, UNITS
from biasaudit.explainers.registry import name_of

BLACK_BOX_EXPLAINERS = ("occlusion", "kernel_shap")
DEFAULT_EXPLAINERS = ("attention", "effective_attention", "attention_norm", "hta", "deep_shap", *BLACK_BOX_EXPLAINERS)


@dataclass
class AuditSettings:
    """The `audit.*` overrides; docs/auditing.md describes each."""

    split: str | None = None
    explainers: list[Any] = field(default_factory=lambda: list(DEFAULT_EXPLAINERS))
    options: dict[str, Any] = field(default_factory=dict)
    max_samples: int = 50
    unit: str = "word"
    threshold: float = THRESHOLD
    patterns: bool = True
    alpha: float = ALPHA
    beta: float = BETA
    map_layer: int = -1
    map_head: int | None = None
    resamples: int = 1000
    reduced_precision: bool = True

    def __post_init__(self) -> None:
        if self.split is not None:
            require_choice("audit.split", self.split, [*SPLITS, UNSPLIT])
        require_choice("audit.unit", self.unit, UNITS)
        require_range("audit.max_samples", self.max_samples, 0, whole=True)
        require_range("audit.threshold", self.threshold, 0, 1)
        require_range("audit.alpha", self.alpha, 0)
        require_range("audit.beta", self.beta, 0, 1)
        require_range("audit.resamples", self.resamples, 100, 100_000, whole=True)
        if isinstance(self.explainers, str):
            raise InputError(f"audit.explainers must be a list, as in [{self.explainers}].")
        if len(set(self.names)) < len(self.names):
            raise InputError(f"audit.explainers repeats a name: {listed(self.names)}. Give each explainer once.")
        for name, options in self.options.items():
            if name_of(name) and not isinstance(options, dict):
                raise InputError(
                    f"audit.options.{name} must hold options, as in +audit.options.kernel_shap.samples=512."
                )

    @property
    def names(self) -> list[str]:
        return [name_of(explainer) for explainer in self.explainers]
