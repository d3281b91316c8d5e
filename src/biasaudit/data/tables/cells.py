"""What a cell means: a text's groups, a share, a stored score, or a rationale as character offsets."""

import json
import math
import re

import numpy as np

from biasaudit.data.labels import as_number, means_toxic, tidy_name
from biasaudit.data.text import Text
from biasaudit.errors import InputError

_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_NO_GROUP = re.compile(r"(none|#?n/?a|nan|null|-)?")


def parse_groups(cell: str) -> tuple[str, ...]:
    """Reads names separated by commas, semicolons or bars, or a list as Python, NumPy or JSON writes it."""
    cell = cell.strip()
    is_list = cell[:1] + cell[-1:] in {"[]", "{}"} or re.fullmatch(r"""\((['"].*)?\)""", cell)
    if is_list and (quoted := _QUOTED.findall(cell)):
        parts = [single or double for single, double in quoted]
    else:
        parts = re.split("[,;|]", cell[1:-1] if is_list else cell)
    return tuple(sorted(name for name in set(map(tidy_name, parts)) if not _NO_GROUP.fullmatch(name)))


def parse_slice(cell: str) -> str:
    """Reads a value of metadata; empty if there is none. NA stays, since it is Namibia and North America."""
    return "" if (value := tidy_name(cell)) in {"nan", "null", "#n/a"} else value


def parse_membership(cell: str) -> bool:
    """Reads whether a text is about an identity: true, a tick, or a share of its annotators from one half up."""
    name, share = tidy_name(cell), _as_share(cell)
    if share is not None:
        return share >= 0.5
    if name not in {"true", "yes", "x", "false", "no"} and not _NO_GROUP.fullmatch(name):
        raise InputError(f"{cell[:40]!r} is not true, false or a share from 0 to 1. Check data.group_columns.")
    return name in {"true", "yes", "x"}


def parse_score(cell: str) -> float:
    """Reads a probability or a decision. NaN stands for a text that got neither."""
    if (share := _as_share(cell)) is not None:
        return share
    if as_number(cell) is not None:
        raise InputError(f"the score {cell[:40]} is not from 0 to 1. Save probabilities, and leave missing ones blank.")
    if _NO_GROUP.fullmatch(tidy_name(cell)):
        return math.nan
    if (toxic := means_toxic(cell)) is None:
        raise InputError(f"{cell[:40]!r} is neither a score from 0 to 1 nor a clear decision, such as toxic or false.")
    return float(toxic)


def _as_share(cell: str) -> float | None:
    digits = cell.strip().replace(",", ".")
    try:
        share = float(digits[:-1]) / 100 if digits.endswith("%") else float(digits)
    except ValueError:
        return None
    return share if 0 <= share <= 1 else None


def parse_rationale(cell: str, string: str, where: str) -> tuple[tuple[bool, ...], ...]:
    """Offsets into `string`, as [3, 4, 5] or as half-open pairs [[3, 6]]. A word with a marked character is marked."""
    marked = np.zeros(len(string), dtype=bool)
    try:
        for item in json.loads(re.sub(r"""['"]""", "", cell).replace("(", "[").replace(")", "]").strip() or "[]"):
            start, end = item if isinstance(item, list) else (item, item + 1)
            if not 0 <= start < end <= len(string):
                raise InputError(f"{where}: the offset {item} is outside the text's {len(string)} characters. Mend it.")
            marked[start:end] = True
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{where}: {cell[:40]!r} is not a list of offsets such as [3, 4, 5] or [[3, 6]]. "
            "Mend it, or set data.rationale_column=none."
        ) from error
    mask = tuple(bool(marked[start:end].any()) for start, end in Text.split(string).spans)
    return (mask,) if any(mask) else ()
