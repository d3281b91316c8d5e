"""Comparing methods over seeds, and two models text by text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasaudit.auditing.result import defined
from biasaudit.errors import InputError, listed
from biasaudit.metrics.directions import direction
from biasaudit.metrics.intervals import Estimate
from biasaudit.metrics.paired import mean_over_seeds, paired_change, verdict
from biasaudit.models.head import is_flagged
from biasaudit.runs.methods import Run, group_methods, mitigations_of

FORMAT_VERSION = 1
TEXTS_SHOWN = 100
Record = dict[str, Any]
_COMPARED = re.compile(
    r"(probes/|suites/\w+/)?(classification/(macro_f1|fpr|fnr|auc)|vertical/(raw_)?rate/all"
    r"|bias/((seen/|held_out/)?f[pn]ed|power_mean/\w+|counterfactual_gap/\w+|(fpr|fnr|bpsn_auc|bnsp_auc|subgroup_auc)/.+)"
    r"|functions/(identity_fpr|accuracy/.+))"
)


def compare(runs: Sequence[Run], baseline: str | None = None) -> Record:
    """The content of comparison.json. The baseline is the first method with no mitigation, unless named."""
    methods = group_methods(runs)
    if baseline is None:
        baseline = min(methods, key=lambda name: bool(mitigations_of(methods[name][0].method)))
    elif baseline not in methods:
        raise InputError(f"There is no method {baseline!r}. Set --baseline to one of {listed(methods)}.")
    keys = [key for key in dict.fromkeys(k for run in runs for k in run.result.metrics) if _COMPARED.fullmatch(key)]
    keys = [key for key in keys if any(_value(run, key) is not None for run in runs)]
    first = runs[0].result
    pair = sorted(runs, key=lambda run: run not in methods[baseline])
    return {
        "format_version": FORMAT_VERSION,
        "data": first.provenance["data"],
        "split": first.settings["split"],
        "rows": first.count("data/rows"),
        "baseline": baseline,
        "methods": {
            name: {
                "runs": [{"path": str(run.path), "seed": run.seed} for run in methods[name]],
                "metrics": {key: _summarise(key, methods[name], methods[baseline]) for key in keys},
            }
            for name in sorted(methods, key=lambda name: name != baseline)
        },
        "models": compare_models(*pair) if len(runs) == 2 else None,
    }


def _value(run: Run, key: str) -> float | None:
    return None if key in run.result.too_few else run.result.metrics.get(key)


def _plain(measured: Estimate) -> Record:
    return {"value": defined(measured.value), "interval": None if np.isnan(measured.low) else list(measured[1:])}


def _summarise(key: str, runs: Sequence[Run], baseline: Sequence[Run]) -> Record:
    own, base = ({r.seed: v for r in group if (v := _value(r, key)) is not None} for group in (runs, baseline))
    summary = {**_plain(mean_over_seeds(list(own.values()))), "by_run": [_value(run, key) for run in runs]}
    if runs is baseline:
        return summary
    changes = [own[seed] - base[seed] for seed in own if seed in base]
    change = mean_over_seeds(changes)
    if not changes and own and base:
        change = Estimate(float(np.mean([*own.values()]) - np.mean([*base.values()])))
    return {
        **summary,
        "change": _plain(change),
        "paired_seeds": len(changes),
        "verdict": verdict(change, direction(key)),
    }


def compare_models(before: Run, after: Run) -> Record:
    """What the second fixed and broke. This speaks of these two models, not of the methods that made them."""
    tables = before.result.predictions, after.result.predictions
    toxic, groups = np.array(tables[0]["toxic"]), tables[0]["groups"]
    old, new = (is_flagged(np.array(t["toxicity"]), before.result.settings["threshold"]) != toxic for t in tables)
    fixed, broken = old & ~new, ~old & new
    names = sorted({group for own in groups for group in own})
    subsets = {None: np.ones(len(toxic), dtype=bool), **{n: np.array([n in own for own in groups]) for n in names}}
    cells = [
        (name, rate, members & side)
        for name, members in subsets.items()
        for rate, side in [("fpr", ~toxic), ("fnr", toxic)]
        if (members & side).sum() >= (1 if name is None else before.result.settings["min_group_size"])
    ]
    rates = []
    for name, rate, rows in cells:
        counts = {"fixed": int(fixed[rows].sum()), "broken": int(broken[rows].sum()), "texts": int(rows.sum())}
        change = paired_change(**counts, comparisons=len(cells))
        rates.append({"group": name, "rate": rate, **counts, "change": _plain(change), "verdict": verdict(change, -1)})

    def texts(changed: Any) -> list[Record]:
        moved = np.abs(np.subtract(tables[0]["toxicity"], tables[1]["toxicity"]))
        return [
            {key: tables[0][key][row] for key in ("id", "label", "groups")}
            | {"text": tables[0]["text"][row] or tables[1]["text"][row] or ""}
            | {"before": tables[0]["toxicity"][row], "after": tables[1]["toxicity"][row]}
            for row in sorted(np.flatnonzero(changed), key=lambda row: -moved[row])[:TEXTS_SHOWN]
        ]

    return {
        "before": str(before.path),
        "after": str(after.path),
        "fixed": int(fixed.sum()),
        "broken": int(broken.sum()),
        "rates": rates,
        "fixed_texts": texts(fixed),
        "broken_texts": texts(broken),
    }
