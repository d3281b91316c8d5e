"""Progress bars that appear only when the work turns out slow."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")
QUIET_SECONDS = 3
_activity: ContextVar[str] = ContextVar("activity", default="scoring")


@contextmanager
def activity(name: str) -> Iterator[None]:
    """Names the bars that shared code opens meanwhile."""
    token = _activity.set(name)
    try:
        yield
    finally:
        _activity.reset(token)


def is_watched() -> bool:
    """Whether the output goes to a terminal or a notebook. A log file would keep every redraw of a bar."""
    return "ipykernel" in sys.modules or (sys.stdout.isatty() and sys.stderr.isatty())


def track(items: Collection[Item], unit: str) -> Iterator[Item]:
    """Yields the items, with a progress bar if they take long."""
    # One item has no progress to show.
    options = {
        "delay": QUIET_SECONDS,
        "mininterval": 0.5,
        "leave": False,
        "disable": len(items) < 2 or not is_watched(),
    }
    yield from tqdm(items, desc=_activity.get(), unit=unit, **options)
