"""Sending many texts to a service, a few requests at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from biasaudit.arrays import Floats
from biasaudit.errors import RefusedError, StoppedError
from biasaudit.models.endpoints.protocols import Protocol
from biasaudit.progress import track

Keep = Callable[[dict[str, Floats]], None]


class Sender:
    """Counts the texts that it sends, and makes sure that one model answers them all."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol, self.settings = protocol, protocol.settings
        self.sent = 0
        self.model: str | None = None  # as the replies name it
        self.rejected: set[str] = set()  # the texts that were answered with an HTTP error
        self.last_rejection = ""
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    def send(self, texts: Sequence[str], keep: Keep) -> None:
        """Gives `keep` each reply's logits as it arrives, so that a failure or an interruption loses none."""
        allowed, size = texts[: self.settings.max_texts - self.sent], self.protocol.batch_size
        cancelled, self._failure = self.protocol.client.cancelled, None
        cancelled.clear()
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            try:
                batches = [list(allowed[start : start + size]) for start in range(0, len(allowed), size)]
                for request in track([pool.submit(self._work, batch, keep) for batch in batches], "request"):
                    request.result()
            except BaseException:  # An interruption, after which the requests under way are still kept.
                cancelled.set()
                raise
        cancelled.clear()
        if self._failure:
            raise self._failure
        if len(allowed) < len(texts):
            raise StoppedError(f"The limit of endpoint.max_texts={self.settings.max_texts} was reached.")

    def _work(self, batch: list[str], keep: Keep) -> None:
        try:
            if not self.protocol.client.cancelled.is_set():
                self._ask(batch, keep)
        except Exception as error:  # The first is raised in the caller's thread, and the others follow from it.
            with self._lock:
                self._failure = self._failure or error
            self.protocol.client.cancelled.set()

    def _ask(self, batch: list[str], keep: Keep) -> None:
        protocol = self.protocol

        def read(reply: Any) -> tuple[Floats, str]:
            return protocol.read(reply, len(batch)), protocol.model_in(reply)

        with self._lock:
            self.sent += len(batch)
        try:
            logits, model = protocol.client.request(self.body(batch), read)
        except RefusedError as rejection:
            # Nothing was scored, so the texts do not count. One of them may have spoilt the batch for all.
            with self._lock:
                self.sent -= len(batch)
            self.last_rejection = str(rejection)
            if len(batch) == 1:
                self.rejected.update(batch)
            else:
                self._ask(batch[: len(batch) // 2], keep)
                self._ask(batch[len(batch) // 2 :], keep)
            return
        with self._lock:
            self.model = model if self.model is None else self.model
        if model != self.model:
            raise StoppedError(f"The model at {protocol.client.address} changed from {self.model!r} to {model!r}.")
        keep(dict(zip(batch, logits, strict=True)))

    def body(self, texts: list[str]) -> dict[str, Any]:
        model = {"model": self.settings.model} if self.settings.model else {}
        body = {**model, **self.protocol.body(texts), **self.settings.body}
        # So endpoint.body can take out a field that a service does not accept.
        return {name: value for name, value in body.items() if value is not None}
