"""What the report's browser of texts holds: every error, with the explained ones first."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from biasaudit.auditing.analyses.groups import GROUP_FPR
from biasaudit.auditing.measurement import SPLIT
from biasaudit.auditing.result import AuditResult
from biasaudit.reporting.wording import KIND_NAMES

# These keep the page to a size that can be mailed. audit.json has every error, whole.
MOST_TEXTS = 20_000
MOST_CHARACTERS = 2000


@dataclass(frozen=True)
class BrowsedTexts:
    explained: list[dict[str, Any]]  # what the filters need to know of each sample
    others: list[dict[str, Any]]  # the same, with what their cards show
    left_out: int
    kinds: list[str]
    groups: dict[str, int]  # every group, with its texts here
    findings: Counter[int]  # by place, from 1


def browsed_texts(result: AuditResult) -> BrowsedTexts:
    """Past the limit, those behind a finding are kept first."""
    table, findings_of = result.predictions, defaultdict[int | None, list[int]](list)
    for place, finding in enumerate(result.finding_data, 1):
        for row in finding.rows if finding.dataset == SPLIT else ():
            findings_of[row].append(place)

    def describe(row: int) -> dict[str, Any]:
        text, toxic = table["text"][row] or "", table["toxic"][row]
        if toxic is None:
            kind = "flagged" if table["toxicity"][row] >= result.settings["threshold"] else "unflagged"
        else:
            kind = "fn" if toxic else "fp"
        return {
            "id": table["id"][row],
            "kind": kind,
            "groups": table["groups"][row],
            "findings": findings_of.get(row, []),
            "text": text[:MOST_CHARACTERS] + "…" * (len(text) > MOST_CHARACTERS),
            "label": table["label"][row],
            "prediction": table["prediction"][row],
            "toxicity": f"{table['toxicity'][row]:.2f}",
        }

    explained = [
        {"kind": own["kind"], "groups": own["groups"], "findings": findings_of.get(own.get("row"), [])}
        for own in result.samples
    ]
    # An audit of format 1 knows its samples by id alone.
    shown = {own.get("row", own["id"]) for own in result.samples}
    rows = [row for row, text in enumerate(table["text"]) if text is not None and not shown & {row, table["id"][row]}]
    rows.sort(key=lambda row: row not in findings_of)
    others = [*map(describe, sorted(rows[:MOST_TEXTS]))]
    everything: list[dict[str, Any]] = [*explained, *others]
    groups = Counter({own.subject[0]: 0 for own in result.measured.each(GROUP_FPR)})
    groups.update(group for own in everything for group in own["groups"])
    kinds = {own["kind"] for own in everything}
    return BrowsedTexts(
        explained,
        others,
        left_out=len(rows) - len(others),
        kinds=[kind for kind in KIND_NAMES if kind in kinds],
        groups=dict(sorted(groups.items(), key=lambda item: item[0].casefold())),
        findings=Counter(place for own in everything for place in own["findings"]),
    )
