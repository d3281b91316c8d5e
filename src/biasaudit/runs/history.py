"""What a training run's epochs add to its closing audit."""

from biasaudit.auditing.result import AuditResult, Epoch
from biasaudit.runs.folder import RunFolder


def read_history(folder: RunFolder) -> list[Epoch]:
    """A digest of each epoch's audit, in order."""
    return sorted((_digest(AuditResult.load(path)) for path in folder.epoch_audits()), key=lambda own: own["epoch"])


def _digest(result: AuditResult) -> Epoch:
    trends = [own for own in result.measured if own.metric.trend]
    return Epoch(
        epoch=result.provenance["epoch"],
        split=result.settings["split"],
        trends={own.key: [own.value, *(own.interval or (None, None))] for own in trends},
        triggers={
            kind: {trigger["word"]: trigger["driven"] for trigger in triggers}
            for kind, triggers in result.words.get("triggers", {}).items()
        },
    )
