"""What a label's name says about toxicity."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from biasaudit.errors import InputError, listed

# The label of everything that is aimed at no target, and of what no rule matches.
REST = "none"
_TOXIC = (
    r"(abus(e|ive)|bad|harmful|hate(ful|speech)?|hs|misogyn(y|ous|istic)|offen[sc](e|ive)(language)?"
    r"|racis[mt]|sexis[mt]|toxic(ity)?|unsafe)"
)
_HARMLESS = rf"(no[nt]?{_TOXIC}|acceptable|benign|clean|harmless|neither|neutral|none|normal|ok|other|safe)"
# What multi-label heads name beside toxicity.
_OTHER_HARMS = (
    r"(severetoxic(ity)?|obscene|threat(ening)?|insult|identity(hate|attack)|sexual(explicit)?|profanity|harassment"
    r"|violen(ce|t)|selfharm)"
)
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+(e[-+]?\d+)?\s*", re.IGNORECASE)
_YES_NO = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def plain_name(name: str) -> str:
    """Drops case, spaces and punctuation, so that `Not-Hate` and `not hate` are one name."""
    name = unicodedata.normalize("NFKC", name)
    return re.sub(r"(?!^-\d|(?<=\d)\.\d)[\W_]", "", name.strip().casefold()) or name.strip()


def tidy_name(name: object) -> str:
    """A name as it is shown: lower case, with ordinary letters and single spaces, and no full stop after it."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).lower().split()).removesuffix(".")


def as_number(label: object) -> float | None:
    """The label's value, with a point or a comma for decimals; None if it is not a number."""
    return float(str(label).replace(",", ".")) if _NUMBER.fullmatch(str(label)) else None


def label_key(label: object) -> str:
    """What all spellings of a label share: 1 and 1.0 are one label, and so are `Not-Hate` and `not hate`."""
    number = as_number(label)
    return plain_name(str(label)) if number is None else f"{number:g}"


def as_list(setting: object) -> list[Any]:
    """A setting that takes one value or several, as a list."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, list | tuple | set) else [setting]


def is_harmless(label: str) -> bool:
    """Whether the label's name clearly means that a text is harmless."""
    return bool(re.fullmatch(_HARMLESS, plain_name(label)))


def is_harm(label: str) -> bool:
    """Whether the label names a harm of any kind."""
    return bool(re.fullmatch(f"{_TOXIC}|{_OTHER_HARMS}", plain_name(label)))


def is_telling(label: str) -> bool:
    """Whether a name means the same wherever it is used, unlike 1, yes or LABEL_0."""
    return as_number(label) is None and not re.fullmatch(r"label\d+|true|false|yes|no", plain_name(label))


def infer_positive_labels(labels: Sequence[str], column: str = "") -> tuple[str, ...]:
    """The toxic labels where every name is clear, and none otherwise.

    Yes or no is clear only under a heading that is neutral or names the harm: in `is_ok`, 1 is harmless.
    """
    names = {label: plain_name(label) for label in labels}
    if any(set(names.values()) <= pair for pair in _YES_NO):
        clear = re.fullmatch(rf"(is|labels?)?({_TOXIC}|labels?|gold|class|target|y)(label)?", plain_name(column))
        return tuple(label for label, name in names.items() if clear and name in {"1", "true", "yes"})
    if all(re.fullmatch(f"{_TOXIC}|{_HARMLESS}", name) for name in names.values()):
        return tuple(label for label, name in names.items() if re.fullmatch(_TOXIC, name))
    return ()


def means_toxic(label: str) -> bool | None:
    """Whether a lone label, such as yes, 0 or hateful, calls a text toxic; None if that is unclear."""
    if infer_positive_labels([label], "label") or plain_name(label) == "flagged":
        return True
    return False if is_harmless(label) or plain_name(label) in {"0", "no", "false", "notflagged"} else None


def find_labels(wanted: object, labels: Sequence[str], setting: str) -> tuple[str, ...]:
    """The labels that a user named, as one value or a list, in the spelling and order of `labels`."""
    names = {label_key(value): value for value in as_list(wanted)}
    known = {label_key(label) for label in labels}
    if unknown := [value for name, value in names.items() if name not in known]:
        raise InputError(f"{setting} names the unknown label {listed(unknown)}. The labels are {listed(labels)}.")
    return tuple(label for label in labels if label_key(label) in names)
