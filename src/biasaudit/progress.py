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


def track(items: Collection[Item], unit: str) -> Iterator[Item]:
    """Yields the items, with a progress bar if they take long."""
    # One item has no progress to show, and a log file keeps every redraw.
    interval = 0.5 if sys.stderr.isatty() else 10
    options = {"delay": QUIET_SECONDS, "mininterval": interval, "leave": False, "disable": len(items) < 2}
    yield from tqdm(items, desc=_activity.get(), unit=unit, **options)
