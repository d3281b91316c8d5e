"""What a model that biasaudit trained remembers of its data, so that an audit can tell which rows it has seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from biasaudit.data.corpus import Corpus
from biasaudit.data.text import content_hash

# The entry in a model's config. It holds `data_hash`, `seed` and `split_version`, and any chosen `threshold`.
CONFIG_KEY = "biasaudit"


@dataclass(frozen=True)
class TrainingRows:
    data_hash: str  # of all splits
    seed: int  # with which any splits were held out
    split_version: int
    # The `content_hash` of each text, by split. Only checkpoints keep these, since a model's folder may be published.
    contents: Mapping[str, list[int]] | None = None

    @classmethod
    def of_run(cls, record: Mapping[str, Any], contents: Mapping[str, list[int]] | None = None) -> Self:
        return cls(record["data_hash"], record["data"]["seed"], record["data"]["split_version"], contents)


def contents_by_split(corpus: Corpus) -> dict[str, list[int]]:
    """Hashes the texts that a model learns from, and those that choose its epoch."""
    return {
        split: sorted({content_hash(example.text.string) for example in corpus.splits[split]})
        for split in ("train", "validation")
    }
