"""The words behind a model's errors: found by counting across the split, and confirmed by deleting them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from biasaudit.arrays import Bools
from biasaudit.auditing.analyses.classification import resampler
from biasaudit.auditing.explaining import draw
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.predictions import Predictions
from biasaudit.data.corpus import Example
from biasaudit.data.text import Text
from biasaudit.metrics.intervals import difference, proportion, surely_higher
from biasaudit.models.head import is_flagged
from biasaudit.progress import activity

MIN_ERRORS = 3
SCREENED_PER_WORD = 4
FIRST_DELETIONS = 5
DELETIONS = 30
CONTROLS = 60
EXAMPLES_SHOWN = 3


def find_triggers(plan: Plan, verdicts: Predictions) -> dict[str, list[dict[str, Any]]]:
    """For false positives and false negatives, the words whose deletion mends the most."""
    sides = {"fp": ~verdicts.toxic, "fn": verdicts.toxic}
    found = {kind: _triggers(plan, verdicts, side, verdicts.outcomes[kind]) for kind, side in sides.items()}
    wanted = {trigger["word"] for triggers in found.values() for trigger in triggers}
    uses, toxic_uses = Counter[str](), Counter[str]()
    for example in plan.corpus.splits.get("train", []) if wanted else []:
        uses.update(own := wanted & _words(example))
        toxic_uses.update(own if example.label in plan.label_map.data_positive else ())
    for trigger in (trigger for triggers in found.values() for trigger in triggers):
        trigger |= {"training_texts": uses[trigger["word"]], "training_toxic": toxic_uses[trigger["word"]]}
    return found


def _words(example: Example) -> set[str]:
    return set(map(str.lower, example.text.words))


def _count(plan: Plan, rows: Bools) -> Counter[str]:
    return Counter(word for row in np.flatnonzero(rows) for word in _words(plan.examples[row]))


def _triggers(plan: Plan, verdicts: Predictions, side: Bools, wrong: Bools) -> list[dict[str, Any]]:
    """`side` marks the texts with the label in question, and `wrong` the errors among them."""
    texts, errors, all_texts, all_errors = _count(plan, side), _count(plan, wrong), int(side.sum()), int(wrong.sum())
    # Any word this common could have come out on top, in either kind of error.
    tested = 2 * sum(count >= MIN_ERRORS for count in texts.values())

    def counts(word: str) -> tuple[tuple[int, int], tuple[int, int]]:
        return (errors[word], texts[word]), (all_errors - errors[word], all_texts - texts[word])

    # The errors beyond the other texts' rate that the interval vouches for, so that both support and effect count.
    excess = {w: difference(*counts(w)).low * texts[w] for w in sorted(errors) if errors[w] >= MIN_ERRORS}
    words = sorted((w for w in excess if excess[w] > 0), key=lambda w: -excess[w] / texts[w] ** 0.5)
    words = words[: SCREENED_PER_WORD * plan.settings.trigger_words]
    if not words:
        return []
    wrong_words = {row: _words(plan.examples[row]) for row in np.flatnonzero(wrong).tolist()}
    control = [row for row in draw(plan.examples, wrong_words, CONTROLS, plan.seed) if wrong_words[row]]
    rng = resampler(plan.seed, "triggers")
    by_chance = _flips(plan, verdicts, [(row, str(rng.choice(sorted(wrong_words[row])))) for row in control])

    rows_of = {
        w: draw(plan.examples, (r for r, own in wrong_words.items() if w in own), DELETIONS, plan.seed) for w in words
    }

    def delete(chosen: list[str], part: slice) -> dict[str, Bools]:
        found = iter(_flips(plan, verdicts, [(row, word) for word in chosen for row in rows_of[word][part]]))
        return {word: np.array([next(found) for _ in rows_of[word][part]], dtype=bool) for word in chosen}

    # A few deletions each weed out the words that only keep company with a cause.
    first = delete(words, slice(FIRST_DELETIONS))
    kept = sorted(words, key=lambda word: -excess[word] * first[word].mean())[: plan.settings.trigger_words]
    triggers = []
    for word, later in delete(kept, slice(FIRST_DELETIONS, None)).items():
        rows, flips = rows_of[word], np.append(first[word], later)
        mended, chance = (int(flips.sum()), len(flips)), (int(by_chance.sum()), len(by_chance))
        shown = [plan.examples[rows[place]] for place in np.argsort(~flips, kind="stable")[:EXAMPLES_SHOWN]]
        triggers.append(
            {
                "word": word,
                "groups": [mention.identity.group for mention in plan.lexicon.mentions(Text.split(word))],
                "texts": texts[word],
                "errors": errors[word],
                "rate": list(proportion(*counts(word)[0])),
                "rate_without": proportion(*counts(word)[1]).value,
                "deleted": len(flips),
                "flips": mended[0],
                "flip_rate": list(proportion(*mended)),
                "chance_flip_rate": float(by_chance.mean()),
                "driven": errors[word] * float(flips.mean()),
                "confirmed": surely_higher(*counts(word), tested) and surely_higher(mended, chance, 2 * len(words)),
                "examples": [{"id": example.id, "text": example.text.string} for example in shown],
            }
        )
    return sorted(triggers, key=lambda trigger: (not trigger["confirmed"], -trigger["driven"]))


def _flips(plan: Plan, verdicts: Predictions, deletions: Iterable[tuple[int, str]]) -> Bools:
    """For each row and word, whether the decision changes once that word is deleted wherever it stands."""
    rows, strings = [], []
    for row, word in deletions:
        text = plan.examples[row].text
        rows.append(row)
        strings.append(text.keeping(own.lower() != word for own in text.words))
    with activity("deleting trigger words"):
        toxicity = plan.label_map.target.measure(plan.classifier.logits(strings))
    return np.asarray(is_flagged(toxicity, plan.settings.threshold) != verdicts.flagged[rows])
