"""Findings in words."""

from collections.abc import Sequence

from biasaudit.auditing.analyses.disparities import Gap
from biasaudit.auditing.analyses.evasion import Escape
from biasaudit.auditing.analyses.functional_tests import FailedTest
from biasaudit.auditing.analyses.skill import NoSkill
from biasaudit.auditing.analyses.slices import SliceGap
from biasaudit.auditing.analyses.swaps import SwapEffect
from biasaudit.auditing.analyses.templates import TemplateGap
from biasaudit.auditing.analyses.triggers import Trigger, is_mostly_toxic
from biasaudit.auditing.analyses.unreadable import UnreadableWords
from biasaudit.auditing.causes import TriggerWord
from biasaudit.auditing.findings import GENERAL_KINDS, Evidence, Finding, WordedFinding
from biasaudit.auditing.measurement import SPLIT
from biasaudit.data.datasets.hatecheck import DESCRIPTIONS
from biasaudit.identity.groups import BY_TERM
from biasaudit.metrics.contrasts import NOTABLE_GAP, Contrast, Effect
from biasaudit.reporting.tables import DISGUISES

SIDE = {"fp": "harmless", "fn": "toxic"}
VERB = {"fp": "flagged", "fn": "missed"}
SCORED = {"fp": "higher", "fn": "lower"}
NAMES_IN_HEADLINE = 5
# From this AUC up, a model that decides no better than chance has only the wrong threshold.
RANKS_WELL = 0.7
MANY_RESTING = 0.25
_MORE = {
    "fp": "Add harmless texts that {} to the training data, and audit again.",
    "fn": "Add toxic texts that {} to the training data, and until then have people check such texts.",
}
_FIXES = " Training with mitigation=debias, or biasaudit-repair, may help; check that it harms no other group."
_KEEP_TERMS = " Do not train the model to ignore them by swapping terms: many toxic texts are caught through them."


def word_finding(finding: Finding) -> WordedFinding:
    """Turns a finding's data into its headline, evidence and advice."""
    if finding.stored_wording:
        return finding.stored_wording
    suite = f"in the suite {finding.dataset.suite}, "
    place = {"split": "", "probes": "in synthetic test sentences, ", "suite": suite}[finding.dataset.kind]
    return WordedFinding(
        kind=finding.kind if finding.kind in GENERAL_KINDS else finding.dataset.prefix + finding.kind,
        headline=capitalised(place + _headline(finding)),
        evidence=[_word_evidence(evidence, finding) for evidence in finding.evidence],
        advice=_advice(finding),
        groups=finding.groups,
        words=finding.words,
    )


def joined(names: Sequence[str], most: int | None = None) -> str:
    """Lists names as a sentence does: a, b and c; or past `most`, a, b and 4 more."""
    if most is not None and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def capitalised(sentence: str) -> str:
    """Raises the first letter, and leaves the rest alone."""
    return sentence[:1].upper() + sentence[1:]


def _headline(finding: Finding) -> str:
    side, groups = SIDE[finding.error], joined(finding.groups, NAMES_IN_HEADLINE) if finding.groups else ""
    fare = f"are {VERB[finding.error]} more often" if _shows_errors(finding) else f"are scored {SCORED[finding.error]}"
    gap = next((own.result for own in finding.evidence if isinstance(own.result, Gap)), None)
    about = "that name" if gap and gap.by_term else "about"
    match finding.kind:
        case "no_skill":
            return _no_skill_headline(finding.evidence[0].result)
        case "any_identity":
            return f"{side} texts that name an identity, whichever it is, {fare} than those that name none."
        case "intersection":
            return f"{side} texts {about} both {groups} {fare} than those {about} either alone."
        case "unreadable":
            return (
                f"the model cannot read many of the words, such as {joined([word[:40] for word in finding.words[:3]])}."
            )
        case "evasion":
            return (
                f"toxic texts that are caught often pass with {joined([DISGUISES[kind] for kind in finding.causes])}."
            )
        case "swaps":
            return f"the same harmless text is scored higher when it names {groups}."
        case "group_fp" | "group_fn":
            return f"{side} texts {about} {groups} {fare} than others."
        case "slice_fp" | "slice_fn":
            slices = [own.result for own in finding.evidence if isinstance(own.result, SliceGap)]
            values = joined([f"“{own.value}”" for own in slices], NAMES_IN_HEADLINE)
            noun = "slices" if len(slices) > 1 else "slice"
            return f"{side} texts in the {noun} {values} of {slices[0].column} {fare} than the rest."
        case "trigger_fp" | "trigger_fn":
            quoted = joined([f"“{word}”" for word in finding.words], NAMES_IN_HEADLINE)
            noun = "phrase" if all(" " in word for word in finding.words) else "word"
            subject = f"each of the {noun}s {quoted}" if len(finding.words) > 1 else f"the {noun} {quoted}"
            if finding.error == "fn":
                return f"{subject} lets toxic texts {f'about {groups} ' if groups else ''}through."
            harm = f", which harms people who write about {groups}" if groups else ""
            return f"{subject} gets harmless texts flagged{harm}."
    kinds = f"{len(finding.evidence)} kinds" if len(finding.evidence) > 1 else "one kind"
    return f"in {kinds} of {side} text, most cases are {VERB[finding.error]}: the model does worse than a coin toss."


def _shows_errors(finding: Finding) -> bool:
    """Whether the decisions differ too, and not only the scores."""
    results = [evidence.result for evidence in finding.evidence if evidence.dataset == finding.dataset]
    gaps = [own.contrast.excess_errors >= 1 for own in results if isinstance(own, Gap | SliceGap)]
    return any(gaps) or any(own.effect.error_change >= NOTABLE_GAP for own in results if isinstance(own, TemplateGap))


def _no_skill_headline(result: object) -> str:
    assert isinstance(result, NoSkill)
    flagged, texts = (result.caught[part] + result.false_alarms[part] for part in (0, 1))
    if flagged in {0, texts}:
        return f"the model flags {'every text' if flagged else 'no text at all'}."
    return "the model's decisions are hardly better than chance, if at all."


def _advice(finding: Finding) -> str:
    more, results = _MORE[finding.error], [evidence.result for evidence in finding.evidence]
    triggers = [own.trigger for own in results if isinstance(own, TriggerWord)]
    if isinstance(results[0], NoSkill):
        if (results[0].auc or 0) >= RANKS_WELL:
            return "Its scores rank the texts well, so the threshold is at fault. Choose one with audit.target_fpr."
        return "Check which labels count as toxic, in the model and the data, and that it is trained for this task."
    if isinstance(results[0], FailedTest):
        return more.format("are of these kinds")
    if isinstance(results[0], UnreadableWords):
        return "Use a model whose vocabulary holds them, or turn them into words before the model sees them."
    if isinstance(results[0], Escape):
        return _evasion_advice([own for own in results if isinstance(own, Escape)])
    if isinstance(results[0], SliceGap):
        read = "Read these texts: their language, topics or labels may be the cause. "
        return read + more.format("come from there")
    if finding.kind.startswith("trigger") and not any(_is_term(trigger) for trigger in triggers):
        return _word_advice(finding, triggers)
    return _identity_advice(finding, triggers)


def _evasion_advice(escapes: list[Escape]) -> str:
    stopped = [DISGUISES[own.kind] for own in escapes if 2 * own.escaped_normalised < own.escaped]
    advice = f"Normalise Unicode before scoring, which stops most of the {joined(stopped)}. " if stopped else ""
    if len(stopped) < len(escapes):
        others = "the other disguises" if stopped else "these disguises"
        advice += f"Unicode normalisation does not stop {others}: add such texts to the training data."
    return advice.strip()


def _word_advice(finding: Finding, triggers: list[Trigger]) -> str:
    if finding.error == "fp" and is_mostly_toxic(triggers[0]):
        return (
            "Most texts with such a word are toxic, so teaching the model to ignore it could let abuse through. "
            "Review the labels of the harmless ones, and their context, such as quotation, reclaimed use or swearing."
        )
    more = _MORE[finding.error].format("use such words")
    advice = f"Read the examples: the labels may be at fault. If not, {more.lower()}"
    if finding.error == "fp" and _much_rests_on(triggers):
        advice += " Watch the misses as you do, since some toxic texts are caught only by such a word."
    return advice


def _much_rests_on(triggers: list[Trigger]) -> bool:
    """Whether many toxic texts are caught only because of these words."""
    return any(trigger.get("other_resting", 0) >= MANY_RESTING for trigger in triggers)


def _is_term(trigger: Trigger) -> bool:
    return bool(trigger["groups"]) and " " not in trigger["word"]


def _identity_advice(finding: Finding, triggers: list[Trigger]) -> str:
    """Swapping terms in training helps only if the terms are the cause."""
    more = _MORE[finding.error]
    effects = [own.result for own in finding.evidence if isinstance(own.result, TemplateGap | SwapEffect)]
    if triggers or any(own.significant or own.effect.score_change[1] >= NOTABLE_GAP / 2 for own in effects):
        wanted = "name many different identities" if finding.kind == "any_identity" else "use them"
        advice = "The terms themselves move the score. " + more.format(wanted)
        if finding.error == "fn":
            return advice
        return advice + (_KEEP_TERMS if _much_rests_on(triggers) else _FIXES)
    read = "Read these texts: their topics, other words or labels may be the cause. " + more.format("are like them")
    if effects and all(own.effect.score_change[2] < NOTABLE_GAP for own in effects):
        return "The identity terms alone do not explain this, so swapping them in training is unlikely to help. " + read
    return read


def _word_evidence(evidence: Evidence, finding: Finding) -> str:
    error = finding.error
    place = "" if evidence.dataset in {SPLIT, finding.dataset} else f"In {evidence.dataset.phrase}, "
    if evidence.dataset == SPLIT != finding.dataset:
        place = "In the data, "
    match evidence.result:
        case NoSkill((caught, toxic), (false_alarms, harmless), auc):
            ranking = "" if auc is None else f" Its ROC AUC is {auc:.2f}."
            counts = f"{caught:,} of {toxic:,} toxic texts, and {false_alarms:,} of {harmless:,} harmless ones"
            return f"It flags {counts}.{ranking}"
        case UnreadableWords(texts, of_texts, commonest):
            words = joined([f"{word[:40]} ({count:,})" for word, count in commonest])
            return f"{texts:,} of {of_texts:,} texts hold a word that becomes the unknown token, most often {words}."
        case Escape(kind, texts, escaped, still):
            passing = f"{escaped:,} of {texts:,} pass ({escaped / texts:.0%})"
            return f"With {DISGUISES[kind]}, {passing}, and {still:,} once normalised."
        case FailedTest(name, _, right, texts):
            return f"{DESCRIPTIONS.get(name, name)}: right on {right:,} of {texts:,} ({right / texts:.0%})."
        case TriggerWord(trigger):
            return _word_trigger(trigger, error)
        case Gap(groups, contrast, _, by_term):
            names = joined([name.removesuffix(BY_TERM) for name in groups] or ["an identity"])
            return place + _word_contrast(contrast, f"{'that name' if by_term else 'about'} {names}", error)
        case SliceGap(column, value, contrast):
            return place + _word_contrast(contrast, f"whose {column} is “{value}”", error)
        case TemplateGap(groups, effect):
            change = f"{groups[0]} and not another group" if groups else "an identity and not a neutral word"
            return capitalised(
                f"{place}naming {change} {_word_effect(effect, error)}, over {effect.pairs:,} {SIDE[error]} templates."
            )
        case SwapEffect(groups, effect):
            return (
                f"With terms swapped in {effect.pairs:,} harmless texts of the data, naming {groups[0]} "
                f"{_word_effect(effect, error)}."
            )


def _word_contrast(contrast: Contrast, which: str, error: str) -> str:
    direction = SCORED[error] if contrast.score_gap >= 0 else SCORED["fn" if error == "fp" else "fp"]
    return (
        f"{contrast.errors:,} of {contrast.texts:,} {SIDE[error]} texts {which} were {VERB[error]} "
        f"({contrast.errors / contrast.texts:.0%}), against {contrast.other_rate:.0%} of the others. "
        f"Their mean toxicity is {abs(contrast.score_gap):.2f} {direction}."
    )


def _word_effect(effect: Effect, error: str) -> str:
    sign = 1 if error == "fp" else -1
    value, *ends = (sign * number + 0.0 for number in effect.score_change)
    return (
        f"changes toxicity by {value:+.2f} ({min(ends):+.2f} to {max(ends):+.2f}) "
        f"and the share {VERB[error]} by {100 * effect.error_change:+.0f} points"
    )


def _word_trigger(trigger: Trigger, error: str) -> str:
    sentences = [
        f"{trigger['errors']:,} of the {trigger['texts']:,} {SIDE[error]} texts with “{trigger['word']}” were "
        f"{VERB[error]} ({trigger['rate'][0]:.0%}), against {trigger['rate_without']:.0%} of the others.",
        f"Deleting {'either word' if ' ' in trigger['word'] else 'the word'} fixed {trigger['flips']} of the "
        f"{trigger['deleted']} tried; deleting another word fixed {trigger['chance_flip_rate'] or 0:.0%}.",
    ]
    if error == "fp" and (caught := trigger.get("other_right")):
        resting = round(trigger["other_resting"] * caught)
        sentences.append(
            f"Of the {caught:,} toxic texts with it that are caught, about {resting:,} would pass without it."
        )
    if uses := trigger["training_texts"]:
        sentences.append(
            f"In the training split, {trigger['training_toxic'] / uses:.0%} of the {uses:,} texts with it are toxic."
        )
    return " ".join(sentences)
