"""Running an audit's steps in turn, so that a classifier that stops answering costs only those that remain."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from biasaudit.auditing.explaining import ExplainerRunner
from biasaudit.errors import RefusedError, StoppedError

Outcome = TypeVar("Outcome")
AFTER_STOP = "The audit stopped before that."


class Steps:
    """Also times them, less what the explainers take meanwhile, which has entries of its own."""

    def __init__(self, runner: ExplainerRunner, skipped: dict[str, str], started: float) -> None:
        self.runner, self.skipped, self.started = runner, dict(skipped), started
        self.stopped = ""  # why the classifier scores no more texts
        self._seconds: dict[str, float] = {}

    def attempt(self, name: str, work: Callable[[], Outcome]) -> Outcome | None:
        """Does a step that scores new texts, or records why it was skipped."""
        if self.stopped:
            self.skipped[name] = AFTER_STOP
        try:
            return None if name in self.skipped else work()
        except RefusedError as refusal:
            self.skipped[name] = str(refusal)
        except StoppedError as stop:
            self.stopped, self.skipped[name] = str(stop), AFTER_STOP
        return None

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        before = self._outside_explainers()
        yield
        self._seconds[step] = self._outside_explainers() - before

    def timings(self) -> dict[str, float]:
        return {**self._seconds, **self.runner.seconds, "total": time.perf_counter() - self.started}

    def _outside_explainers(self) -> float:
        return time.perf_counter() - sum(self.runner.seconds.values())
