"""A short summary for the terminal."""

from collections.abc import Iterator

from biasaudit.auditing.result import AuditResult
from biasaudit.reporting import wording
from biasaudit.reporting.tables import judged_names
from biasaudit.reporting.text import printable
from biasaudit.reporting.wording import measured

CHECKS_SHOWN = 10


def summary(result: AuditResult) -> str:
    source = result.provenance
    lines = [
        f"Audit of {source['model']} on {source['data']} ({result.settings['split']}, "
        f"{result.count('data/rows'):,} texts), with 95% intervals",
        *wording.readings(result),
        *(f"  {name:<29}{value}" for name, value in _headlines(result)),
        *_explainers(result),
        "Findings" if result.findings else wording.NO_FINDINGS,
        *(f"  {place}. {finding['headline']}" for place, finding in enumerate(result.findings, 1)),
        wording.unjudged(result),
        *result.notes,
        *_gate(result),
    ]
    return "\n".join(map(printable, filter(None, lines)))


def _headlines(result: AuditResult) -> Iterator[tuple[str, str]]:
    if not result.provenance["data_labels"]:
        yield "flagged", f"{result.count('data/flagged'):,}"
        return
    yield "macro F1", measured(result, "classification/macro_f1")
    yield "accuracy", measured(result, "classification/accuracy")
    for kind in ("fp", "fn"):
        rate = measured(result, f"classification/{kind}r", ".1%")
        yield wording.OUTCOME_NAMES[kind], f"{result.count(f'classification/count/{kind}'):,}, {rate}"
    yield "groups' mean gap in FPR", measured(result, "bias/mean_fped", ".1%")
    yield "BPSN AUC, power mean", measured(result, "bias/power_mean/bpsn_auc")
    if result.curves:
        yield "vertical rate", measured(result, "vertical/rate/all", ".2%")
        yield "  in raw maps", measured(result, "vertical/raw_rate/all", ".2%")
        for other in ("fn", "tn"):
            value = measured(result, f"vertical/ratio/fp_over_{other}", ".2f")
            yield f"  FP over {other.upper()}", f"{value}: {wording.pattern_verdict(result, other)}"
        yield "attention on special tokens", measured(result, "attention/special_share", ".1%")


def _explainers(result: AuditResult) -> Iterator[str]:
    if any(result.words["leading"].values()):
        yield f"Words ranked first in the {wording.blamed(result)}"
        for name, leaders in result.words["leading"].items():
            words = ", ".join(f'"{leader["word"][:24]}" {leader["texts"]}' for leader in leaders[:3])
            yield f"  {name:<21}{result.timings.get(name, 0):>5.1f} s {words or 'none'}"
    if "mice/flip_rate" in result.metrics:
        names = ("flip_rate", "minimality", "fluency")
        yield "MiCE: " + ", ".join(f"{n.replace('_', ' ')} {measured(result, f'mice/{n}', '.2f')}" for n in names)
    for kind, measure, title in [
        ("faithfulness", "comprehensiveness_aopc", "comprehensiveness AOPC"),
        ("plausibility", "average_precision", "average precision"),
    ]:
        if texts := result.count(f"data/{kind}_texts"):
            yield f"{kind.capitalize()} on {texts:,} texts: {title}"
            for name in judged_names(result, kind):
                yield f"  {name:<29}{measured(result, f'{kind}/{name}/{measure}', '.2f')}"


def _gate(result: AuditResult) -> Iterator[str]:
    if result.gate:
        yield wording.gate_verdict(result)
    for check in [check for check in result.gate if check["status"] != "passed"][:CHECKS_SHOWN]:
        value = f"{check['key']} is {measured(result, check['key'], '.4g')}" * (check["key"] in result.metrics)
        yield f"  {check['status']}, {check['limit']}: {'; '.join(filter(None, [value, check['reason']]))}"


def epoch_line(result: AuditResult, epoch: int) -> str:
    parts = [
        f"macro F1 {measured(result, 'classification/macro_f1')}",
        f"{result.count('classification/count/fp'):,} false positives",
        f"{result.count('classification/count/fn'):,} false negatives",
        f"groups' mean gap in FPR {measured(result, 'bias/mean_fped', '.1%')}",
    ]
    if result.curves:
        parts.append(f"vertical rate {measured(result, 'vertical/rate/all', '.2%')}")
    parts += [f"{name} failed" for name in result.failures]
    first = f" First finding: {result.findings[0]['headline']}" if result.findings else ""
    return printable(f"Epoch {epoch} audit ({result.timings['total']:.0f} s): {', '.join(parts)}.{first}")
