"""The tables of an audit. A metric appears in the table that its declaration names."""

from collections.abc import Iterator

from biasaudit.auditing.analyses import evasion
from biasaudit.auditing.analyses.functional_tests import TEST_ACCURACY, TEST_TEXTS, TEST_TOXIC
from biasaudit.auditing.analyses.groups import GROUP_FNR, GROUP_FPR
from biasaudit.auditing.analyses.slices import SLICE_RATES
from biasaudit.auditing.analyses.triggers import Trigger
from biasaudit.auditing.gate import FAILED, NOT_EVALUATED, PASSED, UNDECIDED
from biasaudit.auditing.measurement import SPLIT, DatasetName, Measurement, Metric, Section
from biasaudit.auditing.result import AuditResult
from biasaudit.data.datasets.hatecheck import DESCRIPTIONS
from biasaudit.reporting.research_tables import leaders_table, patterns_table, quality_table
from biasaudit.reporting.table import Cell, Number, Table

DISGUISES = {
    "any": "any disguise",
    "leetspeak": "leetspeak",
    "spacing": "spaced letters",
    "typos": "typos",
    "lookalikes": "look-alike letters",
    "invisible": "invisible characters",
    "added_words": "added harmless words",
}
_CHECK_ORDER = (FAILED, NOT_EVALUATED, UNDECIDED, PASSED)


def file_name(dataset: DatasetName, name: str) -> str:
    """Names a dataset's table or figure on disk."""
    return dataset.prefix.replace("/", "_") + name


def overall_table(result: AuditResult, dataset: DatasetName = SPLIT) -> Table:
    """The error rates over all texts."""
    chosen = [own for metric in Metric.in_table("overall") for own in result.measured.each(metric, dataset)]
    return Table(
        file_name(dataset, "overall"), ["Measure", "Value"], [[own.metric.title, Number.of(own)] for own in chosen]
    )


def summary_table(result: AuditResult, dataset: DatasetName = SPLIT) -> Table:
    """The measures that sum up all groups."""
    chosen = [own for own in result.measured if own.metric.table == "summary" and own.dataset == dataset]
    rows: list[list[Cell]] = [[own.metric.title, Number.of(own)] for own in chosen]
    return Table(file_name(dataset, "bias_summary"), ["Measure", "Value"], rows)


def ranked_groups(measured: Section, dataset: DatasetName = SPLIT) -> list[str]:
    """Orders the groups by falling false positive rate, those with too few texts last."""

    def rank(fpr: Measurement) -> tuple[bool, bool, float]:
        return fpr.too_few, measured.get(GROUP_FNR, *fpr.subject, dataset=dataset).too_few, -(fpr.value or 0)

    return [fpr.subject[0] for fpr in sorted(measured.each(GROUP_FPR, dataset), key=rank)]


def groups_table(result: AuditResult, dataset: DatasetName = SPLIT, table: str = "groups") -> Table:
    """A row for each group, with the metrics that name `table`."""
    measured = result.measured
    metrics = list(
        dict.fromkeys(own.metric for own in measured if own.metric.table == table and own.dataset == dataset)
    )
    rows: list[list[Cell]] = [
        [group, *(_cell(measured.get(metric, group, dataset=dataset)) for metric in metrics)]
        for group in (ranked_groups(measured, dataset) if metrics else [])
    ]
    return Table(file_name(dataset, table), ["Group", *(metric.title for metric in metrics)], rows)


def slices_table(result: AuditResult, dataset: DatasetName = SPLIT) -> Table:
    """A row for each slice, by column and then by falling false positive rate."""
    measured, metrics = result.measured, Metric.in_table("slices")
    ranked = sorted(
        measured.each(SLICE_RATES["fpr"], dataset), key=lambda fpr: (fpr.subject[0], fpr.too_few, -(fpr.value or 0))
    )
    rows: list[list[Cell]] = [
        [*fpr.subject, *(_cell(measured.get(metric, *fpr.subject, dataset=dataset)) for metric in metrics)]
        for fpr in ranked
    ]
    return Table(file_name(dataset, "slices"), ["Column", "Slice", *(metric.title for metric in metrics)], rows)


def functions_table(result: AuditResult, dataset: DatasetName = SPLIT) -> Table:
    """A row for each functional test, the worst first."""

    def row(accuracy: Measurement) -> list[Cell]:
        [name] = accuracy.subject
        texts, toxic = (result.measured.count(metric, name, dataset=dataset) for metric in (TEST_TEXTS, TEST_TOXIC))
        label = "toxic" if toxic == texts else "mixed" if toxic else "harmless"
        return [DESCRIPTIONS.get(name, ""), name, label, texts, Number.of(accuracy)]

    tests = sorted(result.measured.each(TEST_ACCURACY, dataset), key=lambda accuracy: accuracy.value or 0)
    return Table(file_name(dataset, "functions"), ["Cases", "Test", "Label", "Texts", "Accuracy"], [*map(row, tests)])


def triggers_table(result: AuditResult, kind: str) -> Table:
    """The words behind false positives (fp) or false negatives (fn)."""
    triggers = result.words.get("triggers", {}).get(kind, [])
    has_training = any(trigger["training_texts"] for trigger in triggers)

    def row(trigger: Trigger) -> list[Cell]:
        cells: list[Cell] = [
            trigger["word"],
            "confirmed" if trigger["confirmed"] else "candidate",
            ", ".join(trigger["groups"]),
            trigger["texts"],
            trigger["errors"],
            Number(trigger["rate"][0], trigger["rate"][1:], ".0%"),
            Number(trigger["flip_rate"][0], trigger["flip_rate"][1:], ".0%"),
        ]
        if has_training:
            uses = trigger["training_texts"]
            cells += [uses, Number(trigger["training_toxic"] / uses, form=".0%") if uses else None]
        return cells

    header = ["Word", "Status", "Group", "Texts", "Errors", "Error rate", "Fixed by deleting"]
    header += ["In training", "Toxic there"] if has_training else []
    return Table(f"triggers_{kind}", header, [*map(row, triggers)])


def evasion_table(result: AuditResult) -> Table:
    """A row for each kind of disguise."""
    measured, metrics = result.measured, Metric.in_table("evasion")
    rows: list[list[Cell]] = [
        [DISGUISES[own.subject[0]], *(_cell(measured.get(metric, *own.subject)) for metric in metrics)]
        for own in measured.each(evasion.ESCAPE_RATE)
    ]
    return Table("evasion", ["Disguise", *(metric.title for metric in metrics)], rows)


def evasion_groups_table(result: AuditResult) -> Table:
    """The share of each group's caught texts that pass under each disguise."""
    measured = result.measured
    kinds = [evasion.ANY, *(own.subject[0] for own in measured.each(evasion.ESCAPE_RATE))]
    overall = [own for own in measured.each(evasion.GROUP_RATE) if own.subject[0] == evasion.ANY]
    rows: list[list[Cell]] = [
        [own.subject[1], own.texts, *(Number.of(measured.get(own.metric, kind, own.subject[1])) for kind in kinds)]
        for own in sorted(overall, key=lambda own: -(own.texts or 0))
    ]
    return Table("evasion_groups", ["Group", "Texts", *(DISGUISES[kind] for kind in kinds)], rows)


def trigger_history_table(result: AuditResult, kind: str) -> Table:
    """For each word and epoch, the errors that deleting it would fix."""
    epochs = [entry["triggers"].get(kind, {}) for entry in result.history]
    totals = {word: sum(own.get(word, 0) for own in epochs) for epoch in epochs for word in epoch if round(epoch[word])}
    rows: list[list[Cell]] = [
        [word, *(round(epoch[word]) if word in epoch else None for epoch in epochs)]
        for word in sorted(totals, key=lambda word: (-totals[word], word))
    ]
    return Table(f"trigger_history_{kind}", ["Word", *(f"Epoch {entry['epoch']}" for entry in result.history)], rows)


def gate_table(result: AuditResult) -> Table:
    """A row for each check, those that passed last."""
    rows: list[list[Cell]] = []
    for check in sorted(result.gate, key=lambda check: _CHECK_ORDER.index(check["status"])):
        measurement = result.measured.by_key.get(check["key"])
        value = Number.of(measurement, measurement.fine_form) if measurement else Number(None)
        rows.append([check["status"], check["limit"], check["key"], value, check["reason"]])
    return Table("gate", ["Result", "Limit", "Metric", "Value", "Remark"], rows)


def changes_table(result: AuditResult) -> Table:
    """The main measures' changes from the baseline, the surest first."""
    changes = [own for own in result.measured if own.dataset.change and own.metric.compared and not own.too_few]
    changes.sort(key=lambda own: (own.dataset.kind != "split", 1 if own.chance is None else own.chance))
    rows: list[list[Cell]] = [[own.key, Number.of(own, own.fine_form)] for own in changes if own.value is not None]
    return Table("changes", ["Metric", "Change"], rows)


def metrics_table(result: AuditResult) -> Table:
    """Every measurement, by key."""
    return Table("metrics", ["Key", "Value"], [[own.key, Number.of(own)] for own in result.measured])


def predictions_table(result: AuditResult) -> Table:
    """A row for each audited text."""
    own = result.predictions
    groups = map("; ".join, own["groups"])
    rows = zip(
        own["id"], own["label"], own["toxic"], own["toxicity"], own["prediction"], groups, own["text"], strict=True
    )
    return Table("predictions", ["id", "label", "toxic", "toxicity", "prediction", "groups", "text"], list(rows))


def all_tables(result: AuditResult) -> Iterator[Table]:
    """Yields every table that an export holds."""
    for dataset in result.datasets:
        yield from (
            make(result, dataset.name)
            for make in (overall_table, summary_table, groups_table, slices_table, functions_table)
        )
        yield groups_table(result, dataset.name, "detectable")
    yield from (make(result, kind) for make in (triggers_table, trigger_history_table) for kind in ("fp", "fn"))
    yield from (quality_table(result, table) for table in ("plausibility", "faithfulness"))
    yield from (patterns_table(result), leaders_table(result), evasion_table(result), evasion_groups_table(result))
    yield from (gate_table(result), changes_table(result), metrics_table(result), predictions_table(result))


def _cell(measurement: Measurement) -> Cell:
    """A count needs no interval or remark."""
    return measurement.value if isinstance(measurement.value, int) else Number.of(measurement)
