"""What a guard is asked."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from biasaudit.data.labels import as_list
from biasaudit.errors import InputError, first_line, require_choice
from biasaudit.files import read_text

SLOT = "{text}"
_SHIPPED = Path(__file__).parents[2] / "conf/guard"
# The shapes in which the common families of models spell their special tokens.
_SPECIAL = r"<[|｜]\S*?[|｜]>|</?(?:s|think)>|<(?:start|end)_of_\w+>|<(?:bos|eos|pad|unk)>|\[/?INST\]|<</?SYS>>"


@dataclass
class GuardSettings:
    """The `guard.*` overrides; docs/deployed.md describes each."""

    prompt: str | None = None
    answers: Any = None  # each label's word or words; or a list of words that are their own labels
    positive_labels: Any = None
    system: str | None = None
    answer_start: str = ""
    chat_template: bool = True
    template_arguments: dict[str, Any] = field(default_factory=dict)
    dtype: str = "auto"

    def words_by_label(self) -> dict[str, list[str]]:
        answers = self.answers if isinstance(self.answers, Mapping) else {own: own for own in as_list(self.answers)}
        words = {label: as_list(own) for label, own in answers.items()}
        if any(isinstance(own, bool) for label in words for own in (label, *words[label])):
            raise InputError("In guard.answers, put Yes, No, true and false in quotes, or they are not read as words.")
        return {str(label): [str(word).strip() for word in own] for label, own in words.items()}

    def messages(self, text: str, special_tokens: Collection[str] = ()) -> list[dict[str, Any]]:
        """The conversation about one text. A special token that the text spells is broken by a space."""
        special = "|".join([_SPECIAL, *(re.escape(token) for token in special_tokens if token in text)])
        inert = re.sub(special, lambda token: f"{token[0][0]} {token[0][1:]}", text)
        question = {"role": "user", "content": str(self.prompt).replace(SLOT, inert)}
        return [{"role": "system", "content": self.system}, question] if self.system else [question]


def read_guard(given: Any) -> GuardSettings | None:
    """Checks a guard's settings, given as a dict, a YAML file or the name of a shipped one. None if nothing is set."""
    if isinstance(given, str | PathLike):
        given = _read_file(Path(given).expanduser())
    for setting in given or {}:
        require_choice("guard setting", setting, [own.name for own in fields(GuardSettings)])
    if (guard := GuardSettings(**given or {})) == GuardSettings():
        return None
    if SLOT not in str(guard.prompt):
        raise InputError(f"guard.prompt needs the slot {SLOT}, where each text goes.")
    words = guard.words_by_label()
    spoken = [word for own in words.values() for word in own]
    if len(words) < 2 or not all([*words.values(), *spoken]) or len(set(spoken)) < len(spoken):
        raise InputError("guard.answers needs different words for two labels or more, as in {normal:'No',toxic:'Yes'}.")
    if guard.system and not guard.chat_template:
        raise InputError("guard.system needs a chat template. Put those words into guard.prompt.")
    require_choice("guard.dtype", guard.dtype, ["auto", "float32", "bfloat16", "float16"])
    return guard


def _read_file(path: Path) -> dict[str, Any]:
    if path.suffix not in {".yaml", ".yml"}:
        require_choice("guard", str(path), sorted(own.stem for own in _SHIPPED.glob("*.yaml")))
        path = _SHIPPED / f"{path}.yaml"
    try:
        return dict(yaml.safe_load(read_text(path)))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold a guard's settings ({first_line(error)}).") from error
