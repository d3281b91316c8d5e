"""A service as a classifier."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from biasaudit.arrays import Floats
from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier, Workload
from biasaudit.models.endpoints.chat import Chat
from biasaudit.models.endpoints.protocols import Json, Moderation, Outputs, Protocol, Tei
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.endpoints.visit import RECHECKED, Visit
from biasaudit.models.precision import Precision
from biasaudit.models.trial_texts import TRIAL_TEXTS

log = logging.getLogger(__name__)

_PROTOCOLS: dict[str, type[Protocol]] = {"json": Json, "chat": Chat, "moderation": Moderation, "tei": Tei}


class Endpoint(Classifier):
    """Each audit, and each call outside one, checks the model anew and has `max_texts` to itself."""

    default_explainers = ("occlusion",)
    is_costly = may_refuse = True
    knows_its_limit = False

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        settings.check()
        if outputs.guard and settings.protocol != "chat":
            raise InputError("The guard.* settings are for endpoint=chat, or for a local model.")
        self.settings, self.protocol = settings, _PROTOCOLS[str(settings.protocol)](settings, outputs)
        self.head, self.address = self.protocol.head, self.protocol.client.address
        self.name = f"{settings.model} at {self.address}" if settings.model else self.address
        self._reading = self.head.labels, outputs.guard, settings.scores_field
        self._visit: Visit | None = None

    @contextmanager
    def working(self, workload: Workload | None = None) -> Iterator[None]:
        if self._visit:
            yield
            return
        self._visit = Visit(self.protocol, self._reading)
        try:
            if workload:
                self._announce(self._visit, workload)
            yield
        finally:
            self._visit = None

    def notes(self) -> Iterator[str]:
        yield from self.protocol.notes()
        if visit := self._visit:
            yield f"Texts sent to {self.address}: {visit.sender.sent:,}. Scores from the cache: {len(visit.reused):,}."
            if visit.reused:
                yield "A few were sent again, and had not changed. To rule out a new model, set endpoint.version."

    def fingerprint(self) -> str | None:
        return (self._visit and self._visit.model) or None

    def _announce(self, visit: Visit, workload: Workload) -> None:
        """Says how many texts will be sent, and refuses an audit that the limit would stop within its rows."""
        rows, further = set(workload.rows), set(workload.further) - set(workload.rows)
        cached = visit.cache.get(rows | further).keys()
        new_rows, new_further = len(rows - cached), len(further - cached)
        checks, limit = len(TRIAL_TEXTS) + min(RECHECKED, len(cached)), self.settings.max_texts
        if checks + new_rows > limit:
            raise InputError(
                f"The data alone needs {checks + new_rows:,} texts sent, and endpoint.max_texts is {limit:,}. "
                "Nothing was sent. Raise the limit, or set data.max_rows."
            )
        more = f", and more for {' and '.join(workload.uncounted)}" if workload.uncounted else ""
        most = checks + new_rows + new_further + workload.edits
        log.warning(
            f"Sending up to {most:,} texts to {self.address}{more}: {new_rows:,} of the data, {new_further:,} of the "
            f"probes and suites, up to {workload.edits:,} edited ones, and {checks} to check the model. "
            f"The limit is endpoint.max_texts={limit}."
        )

    def _logits(self, texts: list[str], precision: Precision) -> Floats:
        assert self._visit
        return self._visit.logits(texts)
