"""The errors that users can mend."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix; commands print it with no traceback."""


class RefusedError(InputError):
    """The classifier gave no score for a text that the work cannot do without."""


class StoppedError(InputError):
    """The classifier scores no more texts. `scored` has the logits that it gave until then, by text."""

    def __init__(self, message: str, scored: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.scored = scored or {}


def listed(values: Iterable[object], most: int | None = 14) -> str:
    """The first few values, for a message; with no `most`, all."""
    shown = [repr(value)[:40] for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if most and len(shown) > most else "")


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")


def require_choice(setting: str, value: object, choices: Collection[object]) -> None:
    """Refuses a setting whose value is not among the choices."""
    if value not in choices:
        raise InputError(f"Unknown {setting} {value!r}. Choose from {listed(choices)}.")


def require_range(setting: str, value: object, low: float, high: float = float("inf"), *, whole: bool = False) -> None:
    """Refuses a setting that is not a number from `low` to `high`."""
    if not isinstance(value, int if whole else (int, float)) or not low <= value <= high:
        bounds = f"of at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
        raise InputError(f"{setting} must be a {'whole ' if whole else ''}number {bounds}, not {value!r}.")
