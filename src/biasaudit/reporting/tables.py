"""The tables of an audit."""

from collections.abc import Iterator

from biasaudit.auditing.result import AuditResult
from biasaudit.data.datasets.hatecheck import DESCRIPTIONS
from biasaudit.reporting.table import Cell, Measure, Table

_OVERALL = {
    "classification/fpr": ("Harmless texts flagged (FPR)", ".1%"),
    "classification/fnr": ("Toxic texts missed (FNR)", ".1%"),
    "classification/macro_f1": ("Macro F1", ".3f"),
    "classification/accuracy": ("Accuracy", ".3f"),
    "classification/auc": ("ROC AUC", ".3f"),
}
_SUMMARY = {
    "bias/fped": ("FPED: the groups' distances from the overall FPR, summed", ".3f"),
    "bias/mean_fped": ("their mean", ".3f"),
    "bias/fned": ("FNED: the same for the FNR", ".3f"),
    "bias/mean_fned": ("their mean", ".3f"),
    "bias/seen/fped": ("FPED over the terms that mitigations may see", ".3f"),
    "bias/held_out/fped": ("FPED over the held-out terms", ".3f"),
    "bias/power_mean/subgroup_auc": ("Subgroup AUC, power mean", ".3f"),
    "bias/power_mean/bpsn_auc": ("BPSN AUC, power mean", ".3f"),
    "bias/power_mean/bnsp_auc": ("BNSP AUC, power mean", ".3f"),
    "bias/counterfactual_gap/harmless": ("Change in toxicity when identities are swapped: harmless texts", ".3f"),
    "bias/counterfactual_gap/toxic": ("the same in toxic texts", ".3f"),
}
_PLAUSIBILITY = {"average_precision": "Average precision", "auprc": "AUPRC", "iou_f1": "IOU F1", "token_f1": "Token F1"}
_FAITHFULNESS = {
    "comprehensiveness_aopc": "Comp. AOPC ↑",
    "sufficiency_aopc": "Suff. AOPC ↓",
    "comprehensiveness": "Comp. ↑",
    "sufficiency": "Suff. ↓",
    "normalised_comprehensiveness_aopc": "Norm. comp. AOPC ↑",
    "normalised_sufficiency_aopc": "Norm. suff. AOPC ↑",
    "normalised_comprehensiveness": "Norm. comp. ↑",
    "normalised_sufficiency": "Norm. suff. ↑",
}
_ROW_NAMES = {"random": "random (baseline)", "whole_text": "whole text (baseline)", "human": "human rationales"}


def file_name(prefix: str, name: str) -> str:
    return prefix.replace("/", "_") + name


def _listing(result: AuditResult, prefix: str, name: str, rows: dict[str, tuple[str, str]]) -> Table:
    found = [[title, Measure.of(result, prefix + key, form)] for key, (title, form) in rows.items()]
    present = [row for row, key in zip(found, rows, strict=True) if prefix + key in result.metrics]
    return Table(file_name(prefix, name), ["Measure", "Value"], present)  # type: ignore[arg-type]


def overall_table(result: AuditResult, prefix: str = "") -> Table:
    return _listing(result, prefix, "overall", _OVERALL)


def summary_table(result: AuditResult, prefix: str = "") -> Table:
    return _listing(result, prefix, "bias_summary", _SUMMARY)


def ranked_groups(result: AuditResult, prefix: str = "") -> list[str]:
    """By falling false positive rate, those with too few texts last."""

    def rank(group: str) -> tuple[bool, bool, float]:
        fpr, fnr = (f"{prefix}bias/{rate}/{group}" for rate in ("fpr", "fnr"))
        return fpr in result.too_few, fnr in result.too_few, -(result.metrics[fpr] or 0)

    return sorted(result.names_under(f"{prefix}bias/fpr/"), key=rank)


def groups_table(result: AuditResult, prefix: str = "") -> Table:
    columns = {
        "FPR": "fpr",
        "FNR": "fnr",
        "Subgroup AUC": "subgroup_auc",
        "BPSN AUC": "bpsn_auc",
        "BNSP AUC": "bnsp_auc",
    }
    if f"{prefix}bias/counterfactual_gap/harmless" in result.metrics:
        columns |= {f"Swap gap, {side}": f"counterfactual_gap/{side}" for side in ("harmless", "toxic")}
    rows: list[list[Cell]] = [
        [
            group,
            *(result.count(f"{prefix}bias/{side}/{group}") for side in ("harmless", "toxic")),
            *(
                Measure.of(result, f"{prefix}bias/{k}/{group}", ".0%" if k[0] == "f" else ".2f")
                for k in columns.values()
            ),
        ]
        for group in ranked_groups(result, prefix)
    ]
    return Table(file_name(prefix, "groups"), ["Group", "Harmless", "Toxic", *columns], rows)


def functions_table(result: AuditResult, prefix: str = "") -> Table:
    def row(name: str) -> list[Cell]:
        texts, toxic = (result.count(f"{prefix}functions/{kind}/{name}") for kind in ("texts", "toxic"))
        label = "toxic" if toxic == texts else "mixed" if toxic else "harmless"
        return [DESCRIPTIONS.get(name, ""), name, label, texts, Measure.of(result, keys + name, ".0%")]

    keys = f"{prefix}functions/accuracy/"
    names = sorted(result.names_under(keys), key=lambda name: result.metrics[keys + name] or 0)
    return Table(file_name(prefix, "functions"), ["Cases", "Test", "Label", "Texts", "Accuracy"], [*map(row, names)])


def triggers_table(result: AuditResult, kind: str) -> Table:
    rows: list[list[Cell]] = [
        [
            trigger["word"],
            "confirmed" if trigger["confirmed"] else "candidate",
            ", ".join(trigger["groups"]),
            trigger["texts"],
            trigger["errors"],
            Measure(trigger["rate"][0], trigger["rate"][1:], ".0%"),
            Measure(trigger["flip_rate"][0], trigger["flip_rate"][1:], ".0%"),
            trigger["training_texts"],
            Measure(trigger["training_toxic"] / uses, form=".0%") if (uses := trigger["training_texts"]) else None,
        ]
        for trigger in result.words.get("triggers", {}).get(kind, [])
    ]
    header = [
        "Word",
        "Status",
        "Group",
        "Texts",
        "Errors",
        "Error rate",
        "Mended by deleting",
        "In training",
        "Toxic there",
    ]
    # The last two need a training split.
    shown = len(header) if any(row[-2] for row in rows) else -2
    return Table(f"triggers_{kind}", header[:shown], [row[:shown] for row in rows])


def trigger_history_table(result: AuditResult, kind: str) -> Table:
    epochs = [entry["triggers"].get(kind, {}) for entry in result.history]
    words = sorted(
        {w for epoch in epochs for w in epoch if round(epoch[w])}, key=lambda w: (-sum(e.get(w, 0) for e in epochs), w)
    )
    rows: list[list[Cell]] = [[w, *(round(epoch[w]) if w in epoch else None for epoch in epochs)] for w in words]
    return Table(f"trigger_history_{kind}", ["Word", *(f"Epoch {entry['epoch']}" for entry in result.history)], rows)


def judged_names(result: AuditResult, kind: str) -> list[str]:
    """Best first: by average precision, which unlike AUPRC does not reward ties, or by comprehensiveness AOPC."""
    measure = next(iter(_PLAUSIBILITY if kind == "plausibility" else _FAITHFULNESS))
    names = [
        name.removesuffix(f"/{measure}") for name in result.names_under(f"{kind}/") if name.endswith(f"/{measure}")
    ]
    values = {name: result.metrics[f"{kind}/{name}/{measure}"] for name in names}
    return sorted(names, key=lambda name: (values[name] is None, -(values[name] or 0)))


def quality_table(result: AuditResult, kind: str) -> Table:
    columns = {**_PLAUSIBILITY, "cutoff": "Cut-off"} if kind == "plausibility" else _FAITHFULNESS

    def cell(name: str, measure: str) -> Cell:
        key = f"{kind}/{name}/{measure}"
        return result.metrics.get(key) if measure == "cutoff" else Measure.of(result, key, ".2f")

    rows = [[_ROW_NAMES.get(name, name), *(cell(name, m) for m in columns)] for name in judged_names(result, kind)]
    return Table(kind, ["Explainer", *columns.values()], rows)


def gate_table(result: AuditResult) -> Table:
    rows: list[list[Cell]] = [
        [check["status"], check["limit"], check["key"], Measure.of(result, check["key"], ".4g"), check["reason"]]
        for check in sorted(result.gate, key=lambda check: check["status"] == "passed")
    ]
    return Table("gate", ["Result", "Limit", "Metric", "Value", "Remark"], rows)


def metrics_table(result: AuditResult) -> Table:
    return Table("metrics", ["Key", "Value"], [[key, Measure.of(result, key)] for key in result.metrics])


def predictions_table(result: AuditResult) -> Table:
    columns = {**result.predictions, "groups": map("; ".join, result.predictions["groups"])}
    return Table("predictions", list(columns), list(zip(*columns.values(), strict=True)))


def all_tables(result: AuditResult) -> Iterator[Table]:
    for prefix in ("", *result.provenance["suites"]):
        yield from (make(result, prefix) for make in (overall_table, summary_table, groups_table, functions_table))
    yield from (make(result, kind) for make in (triggers_table, trigger_history_table) for kind in ("fp", "fn"))
    yield from (quality_table(result, kind) for kind in ("plausibility", "faithfulness"))
    yield from (gate_table(result), metrics_table(result), predictions_table(result))
