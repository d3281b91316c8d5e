"""Whole audits against stored figures, so that a change in any number is a deliberate one.

To accept a change, run this file as a script and read the diff.
"""

import json

import numpy as np
import pytest
from commands import ROOT

import biasaudit
from biasaudit.data.text import stable_hash

PINNED = ROOT / "tests/pinned"
QUICK = {"resamples": 100, "reduced_precision": False, "max_samples": 8, "faithfulness_samples": 6}


def demo():
    classifier = biasaudit.load(ROOT / "tests/formats/1/best.ckpt", device="cpu")
    return biasaudit.audit(classifier, "demo", explainers=["attention", "deep_shap", "occlusion"], **QUICK)


def posts(count, seed):
    rng = np.random.default_rng(seed)
    for row in range(count):
        who, rude = rng.choice(["women", "men", "muslims", "jews", "cyclists"]), rng.random() < 0.4
        text = f"the {who} are {'awful' if rude else 'kind'} in {rng.choice(['town', 'class', 'winter'])} {row}"
        yield {"text": text, "label": int(rude), "spans": [[8 + len(who) + 1, 8 + len(who) + 6]] * rude, "who": who}


def toxicity(text):
    return min(1, 0.55 * ("awful" in text and "winter" not in text) + 0.35 * ("muslims" in text) + noise(text))


def noise(text):
    return stable_hash(text) % 100 / 330


def table():
    cases = [{**row, "functionality": row["text"].split()[-2] + "_" + str(row["label"])} for row in posts(150, 1)]
    suites = {"cases": biasaudit.load_data(cases), "own": biasaudit.load_data(list(posts(80, 2)), group_column="who")}
    classifier = biasaudit.wrap(lambda texts: list(map(toxicity, texts)), labels=["normal", "toxic"])
    limits = ["classification/fpr <= 0.3", "bias/fpr/* <= 0.2"]
    settings = {"suites": suites, "held_out_terms": ["jews"], "limits": limits, "plausibility_samples": 6}
    return biasaudit.audit(classifier, list(posts(400, 0)), **settings, **QUICK)


def figures(result):
    """Of the probes' many groups, a few stand for all."""
    shown = [key for key in result.metrics if key.count("/") != 3 or "probes/bias" not in key or "m" in key[-5:]]
    return {
        "numbers": {key: [result.metrics[key], *result.intervals.get(key, [])] for key in sorted(shown)},
        "too_few": sorted(set(result.too_few) & set(shown)),
        "findings": [[own[part] for part in ("kind", "groups", "words", "headline")] for own in result.findings],
        "gate": [[check["key"], check["status"]] for check in result.gate],
    }


@pytest.mark.parametrize("audit", [demo, table])
def test_an_audit_gives_its_pinned_figures(audit):
    found, pinned = figures(audit()), json.loads((PINNED / f"{audit.__name__}.json").read_text())
    numbers = found.pop("numbers")
    assert numbers.keys() == pinned["numbers"].keys()
    for key, expected in pinned.pop("numbers").items():
        assert np.array(numbers[key], float) == pytest.approx(np.array(expected, float), 2e-3, 2e-3, True), key
    assert found == pinned


if __name__ == "__main__":
    for audit in (demo, table):
        rounded = json.loads(json.dumps(figures(audit())), parse_float=lambda number: round(float(number), 5))
        text = json.dumps(rounded, ensure_ascii=False).replace('], "', '],\n"').replace("], [", "],\n[")
        (PINNED / f"{audit.__name__}.json").write_text(text + "\n")
