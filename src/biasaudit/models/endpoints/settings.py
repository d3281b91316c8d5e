"""Which service to call, and how."""

import re
from dataclasses import dataclass, field
from typing import Any

from biasaudit.errors import InputError, require_choice, require_range

PROTOCOLS = ("json", "chat", "moderation", "tei")


@dataclass
class EndpointSettings:
    """The `endpoint.*` overrides; docs/deployed.md describes each."""

    protocol: str | None = None
    url: str | None = None
    model: str | None = None
    version: str | None = None
    key_variable: str | None = None  # the name of the variable, so that the key itself is in no setting
    key_header: str | None = None
    body: dict[str, Any] = field(default_factory=dict)
    max_texts: int = 10_000
    batch_size: int = 32
    concurrency: int = 4
    timeout: float = 60
    retries: int = 6
    cache: bool = True
    # For json:
    texts_field: str = "texts"
    scores_field: str = "scores"
    one_by_one: bool = False
    # For chat:
    logprobs: bool = True

    def check(self) -> None:
        require_choice("endpoint", self.protocol, PROTOCOLS)
        if not re.match(r"https?://[^/?#]", str(self.url), re.IGNORECASE):
            raise InputError("endpoint.url needs the service's address, which starts with http:// or https://.")
        for name, low, high in [
            ("max_texts", 1, 10**9),
            ("batch_size", 1, 4096),
            ("concurrency", 1, 256),
            ("retries", 0, 100),
        ]:
            require_range(f"endpoint.{name}", getattr(self, name), low, high, whole=True)
        require_range("endpoint.timeout", self.timeout, 0.01)
        for name in ("cache", "one_by_one", "logprobs"):
            require_choice(f"endpoint.{name}", getattr(self, name), [True, False])


def public_address(url: str) -> str:
    """An address less the password and the query, either of which may hold a key."""
    return re.sub(r"(?<=://)[^/?#]*@|[?#].*", "", url, flags=re.DOTALL)
