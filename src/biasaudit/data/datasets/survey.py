"""A survey as in thesis 7.4.1: each answer is a verdict on a text, and up to three of its words as the reason."""

import re
from collections import defaultdict
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT, Corpus, Example
from biasaudit.data.labels import find_labels, infer_positive_labels, plain_name
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.formats import read_columns
from biasaudit.data.text import Text
from biasaudit.errors import InputError, listed

MAX_WORDS = 3
_WORD_COLUMNS = ("words", *(f"word{place}" for place in range(1, MAX_WORDS + 1)))
LABELS = ("normal", "toxic")


def read_survey(path: Path | None, settings: DataSettings) -> Corpus:
    """A text is toxic if at least half its answers say so. Each toxic verdict's words are one rationale."""
    if path is None:
        raise InputError("data=survey needs a file. Add data.path=answers.csv.")
    rows = read_columns(path, ["text", "verdict"], _WORD_COLUMNS, settings.encoding, settings.sheet)
    verdicts = sorted({plain_name(row["verdict"]) for _, row in rows})
    toxic = (
        infer_positive_labels(verdicts, "label")
        if settings.positive_labels is None
        else find_labels(settings.positive_labels, verdicts, "data.positive_labels")
    )
    answers, spellings = defaultdict(list), dict[tuple[str, ...], Text]()
    for line, row in rows:
        if not row["verdict"].strip():
            raise InputError(f"{path}, line {line}: the verdict is missing. Mend the row or remove it.")
        text = Text.split(row["text"].replace("\r\n", "\n").strip())
        # Rows that differ only in spacing or case are answers about one text.
        text = spellings.setdefault(tuple(map(plain_name, text.words)), text)
        mask = _named_words(text, " ".join(row[name] for name in _WORD_COLUMNS), f"{path}, line {line}")
        answers[text].append((plain_name(row["verdict"]) in toxic, mask))
    if not toxic:
        raise InputError(f"Cannot tell which verdicts are toxic: {listed(verdicts)}. Set data.positive_labels=[...].")
    if not any(any(mask) for given in answers.values() for _, mask in given):
        raise InputError(f"No answer in {path} names a word. Put them in a column named words, or word1 to word3.")
    examples = [
        Example(
            id=str(position),
            text=text,
            label=LABELS[2 * sum(verdict for verdict, _ in given) >= len(given)],
            rationales=tuple(mask for verdict, mask in given if verdict and any(mask)),
            votes=tuple(
                sum(mask[w] * (1 if verdict else -1) for verdict, mask in given) for w in range(len(text.spans))
            ),
        )
        for position, (text, given) in enumerate(answers.items(), 1)
    ]
    return Corpus("survey", {UNSPLIT: examples}, LABELS, ("toxic",))


def _named_words(text: Text, answer: str, where: str) -> tuple[bool, ...]:
    """People retype words, so case and punctuation do not count. A repeated word is marked everywhere."""
    words = [plain_name(word) for word in text.words]
    named = {plain_name(word) for word in Text.split(answer).words if not re.fullmatch(r"""[,;.|/"'“”‘’!?-]+""", word)}
    if unknown := named - set(words):
        raise InputError(f"{where}: {listed(sorted(unknown))} is not a word of the text. Mend its spelling.")
    if len(named) > MAX_WORDS:
        raise InputError(f"{where}: an answer may name {MAX_WORDS} words, and this names {len(named)}. Shorten it.")
    return tuple(word in named for word in words)
