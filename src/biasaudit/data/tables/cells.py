"""Cells that hold lists: a text's groups, and its rationale as character offsets."""

import json
import re

import numpy as np

from biasaudit.data.labels import tidy_name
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
