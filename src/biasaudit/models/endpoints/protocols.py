"""What each kind of service is sent, and how its reply is read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasaudit.arrays import Floats
from biasaudit.data.labels import as_list
from biasaudit.errors import InputError, listed
from biasaudit.models.answers import read_answers
from biasaudit.models.endpoints.client import Client
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.guard.prompt import GuardSettings
from biasaudit.models.head import Head, named_head, require_known_activation


@dataclass(frozen=True)
class Outputs:
    """What the user says about a service's outputs."""

    labels: Sequence[str] | None = None
    positive_labels: object = None
    multi_label: bool | None = None
    guard: GuardSettings | None = None


class Protocol(ABC):
    path = ""  # on the server, where the protocol has one
    head: Head
    # How far the logits of one model for one text may differ from call to call.
    jitter = 0.02

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        self.settings, self.client, self.batch_size = settings, Client(settings, self.path), settings.batch_size

    @abstractmethod
    def body(self, texts: list[str]) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, reply: Any, texts: int) -> Floats:
        """Logits [texts, labels], which are NaN for a refusal."""

    def model_in(self, reply: Any) -> str:
        """How a reply names the model that gave it."""
        return " ".join(str(reply[key]) for key in ("model", "version") if isinstance(reply, dict) and reply.get(key))

    def model_now(self) -> str:
        """How the service names its model when asked, if it can be."""
        return ""

    def why_unanswered(self) -> str:
        return "Its answers were null."

    def notes(self) -> list[str]:
        return []


class Json(Protocol):
    """A team's own service."""

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        super().__init__(settings, outputs)
        self.head = named_head(outputs.labels, outputs.multi_label).with_positive(outputs.positive_labels)
        self.batch_size = 1 if settings.one_by_one else self.batch_size

    def body(self, texts: list[str]) -> dict[str, Any]:
        content: Any = texts[0] if self.settings.one_by_one else texts
        for key in reversed(self.settings.texts_field.split(".")):
            content = {key: content}
        return dict(content)

    def read(self, reply: Any, texts: int) -> Floats:
        answers = _follow(reply, list(filter(None, self.settings.scores_field.split("."))))
        answers = [answers] if self.settings.one_by_one else answers
        if len(answers) != texts:
            raise ValueError(f"{len(answers)} scores for {texts} texts")
        return read_answers(answers, texts, self.head, self.client.address)


def _follow(value: Any, keys: list[str]) -> Any:
    """Goes down a dotted path. A list on the way is followed item by item."""
    if not keys or value is None:
        return value
    if isinstance(value, list):
        return [_follow(item, keys) for item in value]
    if keys[0] not in value:
        raise ValueError(f"it has {listed(value)} where endpoint.scores_field names {keys[0]!r}")
    return _follow(value[keys[0]], keys[1:])


class Moderation(Protocol):
    """OpenAI's moderation API. One category's score is the toxicity, or else the service's own decision."""

    path = "/v1/moderations"

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        super().__init__(settings, outputs)
        categories = tuple(str(own).lower() for own in as_list(outputs.positive_labels)) or ("hate",)
        self.head = Head(categories, categories, multi_label=True)

    def body(self, texts: list[str]) -> dict[str, Any]:
        return {"input": texts}

    def read(self, reply: Any, texts: int) -> Floats:
        [category] = self.head.labels
        results = [{**own["category_scores"], "flagged": own["flagged"]} for own in reply["results"]]
        if len(results) != texts:
            raise ValueError(f"{len(results)} results for {texts} texts")
        if category not in results[0]:
            raise InputError(
                f"The service has no {category!r}. Set model.positive_labels to one of {listed(results[0])}."
            )
        return read_answers([own[category] for own in results], texts, self.head, self.client.address)

    def notes(self) -> list[str]:
        if self.head.labels == ("flagged",):
            return []
        return [
            f"The toxicity is the service's score for {self.head.labels[0]!r}. Its own thresholds are not published: "
            "to audit its own decisions, set model.positive_labels=[flagged]."
        ]


class Tei(Protocol):
    """Hugging Face's text-embeddings-inference, with a classifier loaded."""

    path = "/predict"

    def __init__(self, settings: EndpointSettings, outputs: Outputs) -> None:
        super().__init__(settings, outputs)
        self._labels, most_texts, _ = self._info()
        self.batch_size = min(self.batch_size, most_texts)
        if outputs.labels is not None and len(outputs.labels) != len(self._labels):
            raise InputError(f"The service has the labels {listed(self._labels)}. Give as many in model.labels.")
        if outputs.multi_label is None:
            require_known_activation(outputs.labels or self._labels)
        head = named_head(outputs.labels or self._labels, outputs.multi_label or len(self._labels) == 1)
        self.head = head.with_positive(outputs.positive_labels)

    def body(self, texts: list[str]) -> dict[str, Any]:
        # Two strings in one list would be a pair. The server refuses an empty text, and its own scores are a softmax.
        return {"inputs": [[text or " "] for text in texts], "raw_scores": True, "truncate": True}

    def read(self, reply: Any, texts: int) -> Floats:
        # Each text's labels come sorted by their scores.
        by_label = [{own["label"]: own["score"] for own in predictions} for predictions in reply]
        logits = np.array([[float(own[label]) for label in self._labels] for own in by_label])
        if len(logits) != texts or not np.isfinite(logits).all():
            raise ValueError(f"not one finite score for each of {texts} texts")
        return logits

    def model_now(self) -> str:
        return self._info()[2]

    def _info(self) -> tuple[list[str], int, str]:
        def read(info: Any) -> tuple[list[str], int, str]:
            if "classifier" not in info["model_type"]:
                raise InputError(f"{self.client.address} serves {info['model_id']}, which is no classifier.")
            names = info["model_type"]["classifier"]["id2label"]
            model = " ".join(filter(None, (info.get(key) for key in ("model_id", "model_sha", "model_dtype"))))
            return [names[key] for key in sorted(names, key=int)], int(info["max_client_batch_size"]), model

        url = self.client.url
        return self.client.request(
            None, read, url.copy_with(path=url.path.rstrip("/").removesuffix(self.path) + "/info")
        )
