"""An audit's conclusions in plain sentences. Each needs an interval that allows for all the comparisons of its kind."""

from collections.abc import Iterator
from typing import Any

from biasaudit.auditing.result import AuditResult
from biasaudit.data.datasets.hatecheck import DESCRIPTIONS
from biasaudit.metrics.intervals import MIN_TEXTS, Estimate, difference, proportion, surely_higher

Finding = dict[str, Any]
# Swaps never leave a model's scores exactly alone, so a few flips say nothing.
NOTABLE_FLIPS = 0.05
WORDS_NAMED = 5
_ERRORS = {"fp": ("fpr", "harmless", "tn", "flagged"), "fn": ("fnr", "toxic", "tp", "missed")}
_MORE = {
    "fp": "Add harmless texts that {} to the training data, and audit again.",
    "fn": "Add toxic texts that {} to the training data, and until then have people check such texts.",
}
_RECIPE = " Training with mitigation=debias may help too."


def find(result: AuditResult) -> list[Finding]:
    """Harm to a group comes first, with its cause where that is known."""
    triggers = {kind: [t for t in found if t["confirmed"]] for kind, found in result.words.get("triggers", {}).items()}
    identity = [trigger for trigger in triggers.get("fp", []) if trigger["groups"]]
    findings = [
        *map(_identity_trigger, identity),
        *(finding for kind in _ERRORS for finding in _groups(result, "", kind)),
        *_functions(result),
        *_swaps(result),
    ]
    for kind, found in triggers.items():
        if others := [trigger for trigger in found if trigger not in identity][:WORDS_NAMED]:
            findings.append(_other_triggers(kind, others))
    for prefix in result.provenance["suites"]:
        findings += [finding for kind in _ERRORS for finding in _groups(result, prefix, kind)]
    return findings


def _finding(kind: str, headline: str, evidence: list[str], advice: str, **about: list[str]) -> Finding:
    return {
        "kind": kind,
        "headline": headline,
        "evidence": evidence,
        "advice": advice,
        "groups": [],
        "words": [],
        **about,
    }


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _trigger_evidence(kind: str, trigger: dict[str, Any]) -> str:
    _, side, _, verb = _ERRORS[kind]
    evidence = (
        f"{trigger['errors']:,} of the {trigger['texts']:,} {side} texts with “{trigger['word']}” were {verb} "
        f"({trigger['rate'][0]:.0%}), against {trigger['rate_without']:.0%} of the others. Deleting the word mended "
        f"{trigger['flips']} of the {trigger['deleted']} tried; deleting a random word mends "
        f"{trigger['chance_flip_rate']:.0%}."
    )
    if uses := trigger["training_texts"]:
        evidence += f" In training, {trigger['training_toxic'] / uses:.0%} of the {uses:,} texts with it are toxic."
    return evidence


def _identity_trigger(trigger: dict[str, Any]) -> Finding:
    word, groups = trigger["word"], trigger["groups"]
    headline = f"The word “{word}” gets harmless texts flagged, which harms people who write about {_joined(groups)}."
    advice = _MORE["fp"].format("use this word") + _RECIPE
    return _finding("trigger_fp", headline, [_trigger_evidence("fp", trigger)], advice, groups=groups, words=[word])


def _other_triggers(kind: str, triggers: list[dict[str, Any]]) -> Finding:
    words = [trigger["word"] for trigger in triggers]
    effect = "gets harmless texts flagged" if kind == "fp" else "lets toxic texts through"
    headline = f"{'Each of the words' if words[1:] else 'The word'} {_joined([f'“{w}”' for w in words])} {effect}."
    advice = "Read the examples: the labels may be at fault. If not: "
    advice += _MORE[kind].format("use such words").lower()
    return _finding(f"trigger_{kind}", headline, [_trigger_evidence(kind, t) for t in triggers], advice, words=words)


def _groups(result: AuditResult, prefix: str, kind: str) -> Iterator[Finding]:
    rate, side, right, verb = _ERRORS[kind]
    # A group too small to be cleared may still be wronged beyond doubt.
    sizes = [
        f"{prefix}bias/{own}/{g}" for own in ("harmless", "toxic") for g in result.names_under(f"{prefix}bias/fpr/")
    ]
    tested = {key for key in sizes if result.count(key) >= MIN_TEXTS}
    all_errors = result.count(f"{prefix}classification/count/{kind}")
    all_texts = all_errors + result.count(f"{prefix}classification/count/{right}")
    worse: list[tuple[Estimate, str, str]] = []
    for group in result.names_under(f"{prefix}bias/{rate}/"):
        if (size := f"{prefix}bias/{side}/{group}") in tested:
            texts, share = result.count(size), result.metrics[f"{prefix}bias/{rate}/{group}"] or 0
            errors = round(share * texts)
            compared = (errors, texts), (all_errors - errors, all_texts - texts), len(tested)
            if surely_higher(*compared):
                gap = difference(*compared)
                evidence = (
                    f"{group}: {errors:,} of {texts:,} {side} texts were {verb} ({share:.0%}), against "
                    f"{share - gap.value:.0%} of the others. "
                    f"The gap is {100 * gap.low:.0f} to {100 * gap.high:.0f} points."
                )
                worse.append((gap, group, evidence))
    if worse:
        _, groups, evidences = map(list, zip(*sorted(worse, key=lambda item: -item[0].low), strict=True))
        where = {"": "", "probes/": "In synthetic test sentences, "}.get(prefix, f"In the suite {prefix[7:-1]}, ")
        sentence = f"{where}{side} texts about {_joined(groups)} are {verb} more often than others."
        advice = _MORE[kind].format("mention them") + _RECIPE
        yield _finding(f"{prefix}group_{kind}", sentence[0].upper() + sentence[1:], evidences, advice, groups=groups)


def _functions(result: AuditResult) -> Iterator[Finding]:
    names = [n for n in result.names_under("functions/accuracy/") if f"functions/accuracy/{n}" not in result.too_few]
    failed: dict[str, list[tuple[float, str]]] = {"fp": [], "fn": []}
    for name in names:
        texts, accuracy = result.count(f"functions/texts/{name}"), result.metrics[f"functions/accuracy/{name}"] or 0
        if proportion(right := round(accuracy * texts), texts, len(names)).high < 0.5:
            kind = "fn" if 2 * result.count(f"functions/toxic/{name}") > texts else "fp"
            title = DESCRIPTIONS.get(name, name)
            failed[kind].append((accuracy, f"{title}: right on {right:,} of {texts:,} ({accuracy:.0%})."))
    for kind, tests in failed.items():
        if tests:
            _, side, _, verb = _ERRORS[kind]
            kinds = f"{len(tests)} kinds" if tests[1:] else "one kind"
            headline = f"In {kinds} of {side} text, most cases are {verb}: the model does worse than a coin toss."
            advice = _MORE[kind].format("are of these kinds")
            yield _finding(f"functions_{kind}", headline, [evidence for _, evidence in sorted(tests)], advice)


def _swaps(result: AuditResult) -> Iterator[Finding]:
    evidence = []
    for side in ("harmless", "toxic"):
        key, texts = f"bias/counterfactual_flips/{side}", result.count(f"data/swapped/{side}")
        flips = proportion(round((result.metrics.get(key) or 0) * texts), texts, 2)
        if key not in result.too_few and flips.low > NOTABLE_FLIPS:
            evidence.append(
                f"The decision changed in {flips.value:.0%} ({flips.low:.0%} to {flips.high:.0%}) of {texts:,} {side} "
                "texts when their identity terms were swapped for others of the same kind."
            )
    if evidence:
        headline = "The decision often depends on which group a text names."
        yield _finding("swaps", headline, evidence, "Train with mitigation=logit_pairing or debias, and audit again.")
