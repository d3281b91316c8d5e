"""One piece of work with a service, during which its model must stay the same."""

import logging
from collections.abc import Sequence

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.errors import InputError, StoppedError
from biasaudit.models.endpoints.cache import ScoreCache
from biasaudit.models.endpoints.protocols import Protocol
from biasaudit.models.endpoints.sending import Sender
from biasaudit.models.trial_texts import TRIAL_TEXTS

log = logging.getLogger(__name__)

# Before any cached score is used, this many of the cached texts are sent again.
RECHECKED = 16


class Visit:
    """It trusts the cache only if the model has its old name, and gives some texts their old scores."""

    def __init__(self, protocol: Protocol, reading: object) -> None:
        """`reading` is whatever else decides what a reply's logits are."""
        self.protocol, self.sender, settings = protocol, Sender(protocol), protocol.settings
        request = settings.protocol, str(protocol.client.url), settings.version, self.sender.body(["a text"])
        self.cache = ScoreCache(repr((request, reading, protocol.head.multi_label)), settings.cache)
        self.model = ""  # as the service names it
        self.reused: set[str] = set()
        self._scored: dict[str, Floats] = {}
        self._rechecked = 0

    def logits(self, texts: Sequence[str]) -> Floats:
        """[texts, labels]. A StoppedError holds all that was scored until then."""
        try:
            if not self._scored:
                self._try_the_model()
            self._reuse(self._unanswered(texts))
            self.sender.send(self._unanswered(texts), self._keep)
        except StoppedError as stop:
            again = (
                " Run it again to go on from the cached scores."
                if self._scored and self.protocol.settings.cache
                else ""
            )
            raise StoppedError(f"{stop}{again}", self._scored) from None
        refusal = np.full(len(self.protocol.head.labels), np.nan)
        return np.array([self._scored.get(text, refusal) for text in texts])

    def _unanswered(self, texts: Sequence[str]) -> list[str]:
        return [text for text in texts if text not in self._scored and text not in self.sender.rejected]

    def _keep(self, scored: dict[str, Floats]) -> None:
        self.cache.put(scored)
        self._scored.update(scored)

    def _try_the_model(self) -> None:
        """No text of the user's is sent until the service has answered ours."""
        tried: dict[str, Floats] = {}
        self.sender.send(TRIAL_TEXTS, tried.update)
        if all(np.isnan(logits).any() for logits in tried.values()):
            why = self.protocol.why_unanswered() if tried else f"It answered {self.sender.last_rejection}"
            raise InputError(f"{self.protocol.client.address} gave no score for any of a few plain sentences. {why}")
        self.model = self.protocol.model_now() or self.sender.model or ""
        if self.cache.model() not in {None, self.model}:
            self._forget()
        self.cache.name_model(self.model)
        self._compare(tried)

    def _reuse(self, texts: list[str]) -> None:
        cached = self.cache.get(texts)
        # From the lowest score to the highest, since a change may touch only the texts that are flagged.
        ranked = sorted(cached, key=lambda text: np.nan_to_num(cached[text][-1] - cached[text][:-1].sum()))
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), RECHECKED - self._rechecked)).round().astype(int)
        fresh: dict[str, Floats] = {}
        self.sender.send([ranked[place] for place in places], fresh.update)
        self._rechecked += len(places)
        if self._compare(fresh):
            self.reused |= cached.keys() - fresh.keys()
            self._scored |= cached

    def _compare(self, fresh: dict[str, Floats]) -> bool:
        """Keeps the fresh scores, and says whether they agree with the cache, which is emptied if they do not."""
        cached = self.cache.get(fresh)
        same = all(np.allclose(fresh[text], old, 0, self.protocol.jitter, True) for text, old in cached.items())
        if not same:
            self._forget()
        # The old scores stay if they agree, so that an audit repeats exactly.
        self._keep(fresh | cached if same else fresh)
        return same

    def _forget(self) -> None:
        log.warning("The model at %s has changed, so every text is sent again.", self.protocol.client.address)
        self.cache.clear()
        self.cache.put(self._scored)
