"""Making the objects that settings name by their import path."""

from typing import Any

from biasaudit.errors import InputError, first_line


def build_target(setting: str, value: Any) -> Any:
    """The object that a `_target_` in the user's own settings names; any other value as it is."""
    if not isinstance(value, dict) or "_target_" not in value:
        return value
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    try:
        return instantiate(value, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"Cannot make {value['_target_']} ({first_line(cause)}). Check {setting}.") from error
