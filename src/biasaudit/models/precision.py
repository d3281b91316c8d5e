"""How few bits a piece of work can do with."""

from enum import IntEnum


class Precision(IntEnum):
    """The lowest precision that is allowed. A model uses more bits where fewer would be no faster, or too far off."""

    INT8 = 8  # only for sampled methods, whose own error is larger
    BFLOAT16 = 16
    FLOAT32 = 32


def allow(lowest: Precision, reduced: bool) -> Precision:
    """Returns `lowest` if precision may be reduced at all."""
    return lowest if reduced else Precision.FLOAT32
