"""Sharing work among the ranks of a distributed run. Every rank must make the same calls, in the same order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from biasaudit.errors import InputError, first_line

Item = TypeVar("Item")
Result = TypeVar("Result")
_sharing: ContextVar[bool] = ContextVar("sharing", default=False)


@contextmanager
def sharing(on: bool) -> Iterator[None]:
    """Switches the sharing of work among ranks on or off for a while.

    Off unless asked for: in a user's own distributed program, one rank may well call us alone.
    """
    token = _sharing.set(on)
    try:
        yield
    finally:
        _sharing.reset(token)


def share_among_ranks(work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]) -> Sequence[Result]:
    """Returns `work(items)`, one result an item. Each rank does its part, and gets the whole."""
    if not _sharing.get():
        return work(items)
    from torch import distributed

    ranks = distributed.get_world_size()
    mine: Sequence[Result] | Exception
    try:
        with sharing(False):
            mine = work(part) if (part := items[distributed.get_rank() :: ranks]) else []
    except Exception as error:  # Raised below on every rank, or the others would wait for this one.
        mine = (InputError if isinstance(error, InputError) else RuntimeError)(first_line(error))
    parts: list[Any] = [None] * ranks
    distributed.all_gather_object(parts, mine)
    for failure in (part for part in parts if isinstance(part, Exception)):
        raise failure
    return [parts[place % ranks][place // ranks] for place in range(len(items))]
