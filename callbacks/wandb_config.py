"""The part of a run's settings that W&B may see."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

WITHHELD = "withheld"
# Numbers are always sent. Text may be a path or a post, so it is sent only for these settings.
_TEXT_SETTINGS = (
    *("balance", "monitor", "monitor_mode", "model.name", "*._target_", "mitigation*.columns"),
    *("trainer.accelerator", "trainer.strategy", "trainer.precision", "trainer.max_time"),
    *("data.name", "data.positive_labels", "data.ignore_labels", "data.target"),
    *("audit.split", "audit.explainers", "audit.unit", "audit.removal", "audit.protocol", "audit.limits"),
    *("audit.options.*.score", "audit.options.*.layers"),
)


def public_settings(value: Any, name: str = "") -> Any:
    """The settings, with every path and every text of the user's withheld."""
    if isinstance(value, dict):
        return {key: public_settings(part, f"{name}.{key}".lstrip(".")) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [public_settings(part, name) for part in value]
    if value is None or isinstance(value, int | float):
        return value
    if not isinstance(value, str) or (name == "model.name" and Path(value).expanduser().exists()):
        return WITHHELD
    return value if any(fnmatchcase(name, pattern) for pattern in _TEXT_SETTINGS) else WITHHELD
