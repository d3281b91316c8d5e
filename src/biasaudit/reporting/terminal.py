"""A short summary for the terminal."""

from biasaudit.auditing.result import AuditResult
from biasaudit.reporting.wording import explained_count, measured, pattern_verdict, printable


def summary(result: AuditResult) -> str:
    metrics, source = result.metrics, result.provenance
    rows = [
        ("macro F1", measured(result, "classification/macro_f1")),
        ("accuracy", measured(result, "classification/accuracy")),
        ("false positives", f"{metrics['classification/count/fp']:,}, {measured(result, 'classification/fpr', '.1%')}"),
        ("false negatives", f"{metrics['classification/count/fn']:,}, {measured(result, 'classification/fnr', '.1%')}"),
    ]
    if result.curves:
        rows.append(("vertical rate", measured(result, "vertical/rate/all", ".2%")))
        rows.append(("  in raw maps", measured(result, "vertical/raw_rate/all", ".2%")))
        for other in ("fn", "tn"):
            value = measured(result, f"vertical/ratio/fp_over_{other}", ".2f")
            rows.append((f"  FP over {other.upper()}", f"{value}: {pattern_verdict(result, other)}"))
        rows.append(("attention on special tokens", measured(result, "attention/special_share", ".1%")))
    lines = [
        f"Audit of {source['model']} on {source['data']} ({result.settings['split']}, {metrics['data/rows']:,} texts), "
        "with 95% intervals",
        *(f"  {name:<29}{value}" for name, value in rows),
    ]
    if result.words["leading"] and (false_positives := explained_count(result, "fp")):
        lines.append(f"Words ranked first in the {false_positives} explained false positives")
        for name, leaders in result.words["leading"].items():
            words = ", ".join(f'"{leader["word"][:24]}" {leader["texts"]}' for leader in leaders[:3])
            lines.append(f"  {name:<21}{result.timings[name]:>5.1f} s {words or 'none'}")
    if "mice/flip_rate" in metrics:
        parts = [
            f"{name.replace('_', ' ')} {measured(result, f'mice/{name}', '.2f')}"
            for name in ("flip_rate", "minimality", "fluency")
        ]
        lines.append(f"MiCE: {', '.join(parts)}")
    return "\n".join(map(printable, [*lines, *result.notes]))


def epoch_line(result: AuditResult, epoch: int) -> str:
    parts = [
        f"macro F1 {measured(result, 'classification/macro_f1')}",
        f"{result.metrics['classification/count/fp']:,} false positives",
        f"{result.metrics['classification/count/fn']:,} false negatives",
    ]
    if result.curves:
        parts.append(f"vertical rate {measured(result, 'vertical/rate/all', '.2%')}")
        parts.append(f"{result.metrics['attention/special_share']:.0%} of attention on special tokens")
    return f"Epoch {epoch} audit ({result.timings['total']:.0f} s): {', '.join(parts)}"
