"""From the `mitigation.*` settings to the mitigations."""

from importlib.resources import files
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from biasaudit.building import build_target
from biasaudit.data.labels import as_list
from biasaudit.errors import InputError, listed, require_choice, require_range

if TYPE_CHECKING:
    from biasaudit.training.mitigations.base import Mitigation

Sections = dict[str, Any]


def mitigation_sections(chosen: object) -> Sections:
    """The settings for a shipped mitigation's name, an object or a list of those, as `mitigation=` would give them."""
    if isinstance(chosen, dict):
        return chosen
    sections: Sections = {}
    for own in as_list(chosen):
        if not isinstance(own, str) and own.name in sections:
            raise InputError(f"Two mitigations share the name {own.name!r}. Give each its own.")
        sections |= _shipped(own) if isinstance(own, str) else {own.name: own}
    return sections


def build_mitigations(settings: Sections) -> list["Mitigation"]:
    """Each has its own section, so that several can be chosen. `mitigation.weight` is short for the only weight."""
    sections = {name: own for name, own in settings.items() if isinstance(own, dict) or _is_mitigation(own)}
    if settings.get("weight") is not None:
        weighted = [name for name, section in sections.items() if isinstance(section, dict) and "weight" in section]
        if len(weighted) != 1:
            raise InputError(
                f"mitigation.weight is unclear among {listed(sections)}. Name one, as in mitigation.NAME.weight=0.3."
            )
        sections[weighted[0]] = {**sections[weighted[0]], "weight": settings["weight"]}
    mitigations = [build_target(f"mitigation.{name}", section) for name, section in sections.items()]
    for mitigation in mitigations:
        require_range("mitigation.weight", getattr(mitigation, "weight", 0), 0)
    names = [mitigation.name for mitigation in mitigations]
    if len(set(names)) < len(names):
        raise InputError(f"Two mitigations share a name: {listed(names)}. Give each its own.")
    return mitigations


def describe_mitigations(settings: Sections) -> Sections:
    """The settings, with each object written as its class and public attributes."""

    def section(own: object) -> Sections:
        public = {name: value for name, value in vars(own).items() if not name.startswith("_")}
        return {"_target_": f"{type(own).__module__}.{type(own).__qualname__}", **public}

    return {name: section(own) if _is_mitigation(own) else own for name, own in settings.items()}


def _is_mitigation(value: object) -> bool:
    return hasattr(value, "term")


def _shipped(name: str) -> Sections:
    recipes = {
        file.name.removesuffix(".yaml"): file for file in files("biasaudit.conf").joinpath("mitigation").iterdir()
    }
    require_choice("mitigation", name, sorted(recipes))
    settings: Any = OmegaConf.to_container(OmegaConf.create(recipes[name].read_text()), resolve=True)
    parts = [part for part in settings.pop("defaults", []) if part != "_self_"]
    return mitigation_sections(parts) | dict(settings)
