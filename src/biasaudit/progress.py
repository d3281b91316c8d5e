"""Progress bars that appear only when the work turns out slow."""

from collections.abc import Iterable, Iterator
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


def track(items: Iterable[Item], unit: str) -> Iterator[Item]:
    yield from tqdm(items, desc=_activity.get(), unit=unit, delay=QUIET_SECONDS, mininterval=1, leave=False)
