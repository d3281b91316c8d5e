"""Calling a service over HTTP, with retries. No message of ours holds its key."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import tenacity

from biasaudit.errors import InputError, RefusedError, StoppedError, first_line
from biasaudit.models.endpoints.settings import EndpointSettings, public_address

log = logging.getLogger(__name__)
Reply = TypeVar("Reply")

KEY_VARIABLE = "BIASAUDIT_API_KEY"
# Seconds. A service that asks for a longer wait has usually run out of quota.
LONGEST_WAIT = 300
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=15) + tenacity.wait_random(0, 0.1)
# These statuses blame the texts, and the next blame the moment.
_REFUSALS = {400, 413, 422}
_PASSING = {408, 409, 429}
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


class _PassingError(Exception):
    """A failure that another attempt may not meet."""


class _RateLimitError(_PassingError):
    """A 429 that does not say how long to wait."""


def _wait(state: tenacity.RetryCallState) -> float:
    """Rate limits are mostly by the minute, so the default retries of one must last that long."""
    is_limited = state.outcome is not None and isinstance(state.outcome.exception(), _RateLimitError)
    return _BACKOFF(state) * (4 if is_limited else 1)


class Client:
    """Several threads may share it. When one is told to wait, all do."""

    def __init__(self, settings: EndpointSettings, path: str) -> None:
        """`path` is the protocol's own, which the address may leave out in whole or in part."""
        self.settings, self.address = settings, public_address(str(settings.url))
        try:
            given = httpx.URL(str(settings.url))
        except httpx.InvalidURL:
            raise InputError(f"{self.address} is no valid address. Check endpoint.url.") from None
        self.url = given.copy_with(path=_completed(given.path, path))
        key = _read_key(settings.key_variable)
        self._secrets = [key, given.password, *(value for value in given.params.values() if len(value) > 7)]
        header = {settings.key_header: key} if settings.key_header else {"Authorization": f"Bearer {key}"}
        self._http = httpx.Client(
            headers=header if key else {},
            timeout=settings.timeout,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.concurrency),
            # A proxy would take texts off the machine that were meant to stay on it.
            trust_env=not _LOOPBACK.fullmatch(given.host),
        )
        self.cancelled = threading.Event()
        self._resume_at, self._answered = 0.0, 0

    def request(self, body: Any, read: Callable[[Any], Reply], url: httpx.URL | None = None) -> Reply:
        """Posts `body`, or with none gets the address, and returns what `read` makes of the reply's JSON.

        Raises RefusedError if the service rejects the body, and StoppedError if it cannot be made to answer.
        """
        answered = self._answered

        def gives_up(state: tenacity.RetryCallState) -> bool:
            # Under a rate limit, one request can lose to the others many times while the service is well.
            nonlocal answered
            others_got_through, answered = self._answered > answered, self._answered
            return self.cancelled.is_set() or (state.attempt_number > self.settings.retries and not others_got_through)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            stop=gives_up,
            wait=_wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            reply: Reply = retrying(self._attempt, body, read, url or self.url)
        except _PassingError as error:
            tries = retrying.statistics["attempt_number"]
            raise StoppedError(f"{self.address} failed {tries} time(s), the last with {error}.") from None
        self._answered += 1
        return reply

    def _attempt(self, body: Any, read: Callable[[Any], Reply], url: httpx.URL) -> Reply:
        while (wait := self._resume_at - time.monotonic()) > 0 and not self.cancelled.is_set():
            self._sleep(wait)
        if self.cancelled.is_set():
            raise StoppedError("The request was cancelled.")
        try:
            response = self._http.request("GET" if body is None else "POST", url, json=body)
        except httpx.HTTPError as error:
            raise _PassingError(f"{type(error).__name__} ({first_line(Exception(self._hidden(str(error))))})") from None
        if not response.is_success:
            raise self._failure(response)
        try:
            return read(response.json())
        except InputError as error:
            raise StoppedError(self._hidden(str(error))) from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = self._hidden(f"{type(error).__name__}: {first_line(error)}")
            raise _PassingError(
                f"a reply that is not what endpoint={self.settings.protocol} expects ({problem})"
            ) from None

    def _failure(self, response: httpx.Response) -> Exception:
        status = response.status_code
        if status in _REFUSALS:
            return RefusedError(f"HTTP {status}: {' '.join(self._hidden(response.text).split())[:200]}")
        # Other bodies are not quoted. They reach audit.json, and may echo a text or a part of the key.
        problem = f"HTTP {status}"
        if status not in _PASSING and status < 500:
            key = f"Check the key in the variable {self.settings.key_variable or KEY_VARIABLE}"
            advice = key if status in {401, 403} else "Check endpoint.url and endpoint.model"
            return StoppedError(f"{self.address} answered {problem}. {advice}.")
        if (wait := _retry_after(response)) > LONGEST_WAIT:
            return StoppedError(f"{self.address} answered {problem}, and asks for a wait of {wait:,.0f} seconds.")
        if wait > 5:
            log.info("%s asks for a wait of %.0f seconds.", self.address, wait)
        self._resume_at = max(self._resume_at, time.monotonic() + wait)
        is_limited = status == 429 and "Retry-After" not in response.headers
        return _RateLimitError(problem) if is_limited else _PassingError(problem)

    def _sleep(self, seconds: float) -> None:
        self.cancelled.wait(seconds)

    def _hidden(self, message: str) -> str:
        for secret in filter(None, self._secrets):
            message = message.replace(secret, "***")
        return message


def _read_key(variable: str | None) -> str:
    key = os.environ.get(variable or KEY_VARIABLE, "").strip()
    # The setting's value is not quoted, since a key may have been given in the place of its variable's name.
    if variable and not key:
        raise InputError("The environment has no variable of the name that endpoint.key_variable gives. Export it.")
    if not (key.isascii() and key.isprintable()):
        raise InputError("The key has a character that no HTTP header can hold. Export it again.")
    return key


def _completed(given: str, path: str) -> str:
    """Adds what is missing of the protocol's path, so that a server's root, its /v1 and the whole path all work."""
    root, last = given.rstrip("/"), path.removeprefix("/v1")
    if not path or root.endswith(last):
        return given
    return root + (last if root else path)


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    value = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
