"""Fine-tune hate-speech classifiers and see where they are biased and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult as AuditResult
    from biasaudit.auditing.run import audit as audit
    from biasaudit.errors import InputError as InputError
    from biasaudit.explainers.maps import attention_maps as attention_maps
    from biasaudit.explainers.run import explain as explain
    from biasaudit.models.loading import connect as connect
    from biasaudit.models.loading import load as load
    from biasaudit.models.loading import wrap as wrap
    from biasaudit.runs.comparison import compare as compare
    from biasaudit.sources import load_data as load_data
    from biasaudit.training.repair.run import repair as repair
    from biasaudit.training.run import train as train

# Imported on first use, so that --help and config errors do not wait for torch.
_HOMES = {
    "AuditResult": "auditing.result",
    "InputError": "errors",
    "attention_maps": "explainers.maps",
    "audit": "auditing.run",
    "compare": "runs.comparison",
    "connect": "models.loading",
    "explain": "explainers.run",
    "load": "models.loading",
    "load_data": "sources",
    "repair": "training.repair.run",
    "train": "training.run",
    "wrap": "models.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasaudit' has no attribute {name!r}")
    return getattr(import_module(f"biasaudit.{_HOMES[name]}"), name)
