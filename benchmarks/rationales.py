"""A HateXplain run's explanations against the human rationales, under the paper's protocol and under ours."""

import argparse

from common import print_table

import biasaudit
from biasaudit.reporting.wording import with_interval

EVERY_POST = 10_000
ONLY_QUALITY = {"max_samples": 0, "patterns": False, "probes": False, "swap_samples": 0, "trigger_words": 0}
PAPER = ["iou_f1", "token_f1", "auprc"], ["comprehensiveness", "sufficiency"]
OURS = ["iou_f1", "token_f1", "auprc", "average_precision"], ["comprehensiveness_aopc", "sufficiency_aopc"]
# Each audit: its settings, then the posts for plausibility and for faithfulness.
TABLES = {
    "choice": [({"split": "validation"}, 100, 0)],
    "ours": [({"split": "test", "explainers": ["attention", "deep_shap"]}, EVERY_POST, 200)],
    "paper": [
        ({"split": "test", "protocol": "paper", "explainers": ["attention"]}, EVERY_POST, 200),
        ({"split": "test", "protocol": "paper", "explainers": ["lime"]}, 100, 100),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a model trained on HateXplain")
    parser.add_argument("--data", help="HateXplain's folder; downloaded if left out")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    given = parser.parse_args()
    classifier, data = biasaudit.load(given.run), biasaudit.load_data("hatexplain", path=given.data)
    for table in given.tables:
        for settings, plausible, faithful in TABLES[table]:
            sizes = {"plausibility_samples": plausible, "faithfulness_samples": faithful}
            result = biasaudit.audit(classifier, data, **settings, **sizes, **ONLY_QUALITY)
            show(table, result, *(PAPER if table == "paper" else OURS))


def measured(result, key):
    return with_interval(result.measured.by_key[key], ".3f") if key in result.metrics else "undefined"


def show(table, result, plausibility, faithfulness):
    posts = {key: result.metrics[key] for key in result.metrics if key.startswith("data/") and key.endswith("_texts")}
    print(table, posts, *(f"{key} {measured(result, f'classification/{key}')}" for key in ("accuracy", "macro_f1")))
    keys = [f"plausibility/{{}}/{name}" for name in plausibility] + [
        f"faithfulness/{{}}/{name}" for name in faithfulness
    ]
    names = [*result.settings["explainers"], "random", "whole_text", "human"]
    rows = [[name, *(measured(result, key.format(name)) for key in keys)] for name in names]
    print_table(["Explainer", *plausibility, *faithfulness], rows)


if __name__ == "__main__":
    main()
