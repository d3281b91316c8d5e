"""Findings in words."""

from collections.abc import Sequence

from biasaudit.auditing.findings import Evidence, FailedTest, Finding, GroupGap, SwapFlips, TriggerWord, WordedFinding
from biasaudit.data.datasets.hatecheck import DESCRIPTIONS

SIDE = {"fp": "harmless", "fn": "toxic"}
VERB = {"fp": "flagged", "fn": "missed"}
_MORE = {
    "fp": "Add harmless texts that {} to the training data, and audit again.",
    "fn": "Add toxic texts that {} to the training data, and until then have people check such texts.",
}
_RECIPE = " Training with mitigation=debias may help too."


def word_finding(finding: Finding) -> WordedFinding:
    """Turns a finding's data into its headline, evidence and advice."""
    if finding.stored_wording:
        return finding.stored_wording
    headline, advice = _headline_and_advice(finding)
    suite = f"in the suite {finding.dataset.suite}, "
    headline = {"split": "", "probes": "in synthetic test sentences, ", "suite": suite}[finding.dataset.kind] + headline
    return WordedFinding(
        kind=finding.dataset.prefix + finding.kind,
        headline=headline[0].upper() + headline[1:],
        evidence=[_word_evidence(evidence) for evidence in finding.evidence],
        advice=advice,
        groups=finding.groups,
        words=finding.words,
    )


def joined(names: Sequence[str]) -> str:
    """Lists names as a sentence does: a, b and c."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _headline_and_advice(finding: Finding) -> tuple[str, str]:
    side, verb, more = SIDE[finding.error], VERB[finding.error], _MORE[finding.error]
    quoted = [f"“{word}”" for word in finding.words]
    if finding.kind == "swaps":
        advice = "Train with mitigation=logit_pairing or debias, and audit again."
        return "the decision often depends on which group a text names.", advice
    if finding.words and finding.groups:
        harm = f"which harms people who write about {joined(finding.groups)}"
        return f"the word {quoted[0]} gets harmless texts flagged, {harm}.", more.format("use this word") + _RECIPE
    if finding.words:
        subject = f"each of the words {joined(quoted)}" if len(quoted) > 1 else f"the word {quoted[0]}"
        effect = "gets harmless texts flagged" if finding.error == "fp" else "lets toxic texts through"
        advice = f"Read the examples: the labels may be at fault. If not: {more.format('use such words').lower()}"
        return f"{subject} {effect}.", advice
    if finding.groups:
        headline = f"{side} texts about {joined(finding.groups)} are {verb} more often than others."
        return headline, more.format("mention them") + _RECIPE
    kinds = f"{len(finding.evidence)} kinds" if len(finding.evidence) > 1 else "one kind"
    headline = f"in {kinds} of {side} text, most cases are {verb}: the model does worse than a coin toss."
    return headline, more.format("are of these kinds")


def _word_evidence(evidence: Evidence) -> str:
    match evidence:
        case GroupGap(error, group, errors, texts, gap):
            return (
                f"{group}: {errors:,} of {texts:,} {SIDE[error]} texts were {VERB[error]} ({errors / texts:.0%}), "
                f"against {errors / texts - gap.value:.0%} of the others. "
                f"The gap is {100 * gap.low:.0f} to {100 * gap.high:.0f} points."
            )
        case FailedTest(name, right, texts):
            return f"{DESCRIPTIONS.get(name, name)}: right on {right:,} of {texts:,} ({right / texts:.0%})."
        case SwapFlips(side, texts, share):
            return (
                f"The decision changed in {share.value:.0%} ({share.low:.0%} to {share.high:.0%}) of {texts:,} {side} "
                "texts when their identity terms were swapped for others of the same kind."
            )
        case TriggerWord(error, trigger):
            sentence = (
                f"{trigger['errors']:,} of the {trigger['texts']:,} {SIDE[error]} texts with “{trigger['word']}” were "
                f"{VERB[error]} ({trigger['rate'][0]:.0%}), against {trigger['rate_without']:.0%} of the others."
            )
            sentence += (
                f" Deleting the word fixed {trigger['flips']} of the {trigger['deleted']} tried; deleting a random "
                f"word fixes {trigger['chance_flip_rate']:.0%}."
            )
            if uses := trigger["training_texts"]:
                sentence += (
                    f" In training, {trigger['training_toxic'] / uses:.0%} of the {uses:,} texts with it are toxic."
                )
            return sentence
