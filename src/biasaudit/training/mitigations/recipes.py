"""From the `mitigation.*` settings to the mitigations."""

from typing import Any

from biasaudit.cli.launch import build
from biasaudit.errors import InputError, listed, require_range
from biasaudit.training.mitigations.base import Mitigation


def build_mitigations(config: dict[str, Any]) -> list[Mitigation]:
    """Each has its own section, so that several can be chosen. `mitigation.weight` is short for the only weight."""
    sections = {name: section for name, section in config.items() if isinstance(section, dict)}
    if config.get("weight") is not None:
        weighted = [name for name, section in sections.items() if "weight" in section]
        if len(weighted) != 1:
            raise InputError(
                f"mitigation.weight is unclear among {listed(sections)}. Name one, as in mitigation.NAME.weight=0.3."
            )
        sections[weighted[0]] = {**sections[weighted[0]], "weight": config["weight"]}
    mitigations = [build(f"mitigation.{name}", section) for name, section in sections.items()]
    for mitigation in mitigations:
        require_range("mitigation.weight", getattr(mitigation, "weight", 0), 0)
    names = [mitigation.name for mitigation in mitigations]
    if len(set(names)) < len(names):
        raise InputError(f"Two mitigations share a name: {listed(names)}. Give each its own.")
    return mitigations
