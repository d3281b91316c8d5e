"""What a training run's epochs add to its closing audit."""

from pathlib import Path
from typing import Any

from biasaudit.auditing.result import AuditResult

TRENDS = {
    "classification/macro_f1": "Macro F1",
    "classification/fpr": "False positive rate",
    "classification/fnr": "False negative rate",
    "bias/mean_fped": "Mean FPR gap of the groups",
    "bias/power_mean/bpsn_auc": "BPSN AUC, power mean",
    "bias/counterfactual_gap/harmless": "Counterfactual gap, harmless",
    "probes/bias/mean_fped": "Mean FPR gap in the probes",
    "vertical/rate/all": "Vertical rate",
}


def epoch_path(folder: Path, epoch: int) -> Path:
    return folder / f"epoch_{epoch}.json"


def read_history(folder: Path) -> list[dict[str, Any]]:
    """From a folder of epoch audits, in order."""
    return sorted((_digest(AuditResult.load(p)) for p in folder.glob("epoch_*.json")), key=lambda entry: entry["epoch"])


def _digest(result: AuditResult) -> dict[str, Any]:
    return {
        "epoch": result.provenance["epoch"],
        "split": result.settings["split"],
        "trends": {
            key: [result.metrics[key], *result.intervals.get(key, [None, None])]
            for key in TRENDS
            if key in result.metrics
        },
        "triggers": {
            kind: {trigger["word"]: trigger["driven"] for trigger in triggers}
            for kind, triggers in result.words.get("triggers", {}).items()
        },
    }
