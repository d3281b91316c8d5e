"""The tables of docs/explainers.md, from an audit made with audit=full."""

import argparse

import numpy as np
from common import comprehensiveness, print_table, rms, with_interval

import biasaudit
from biasaudit.data.text import Text

THESIS = ("attention", "effective_attention", "hta", "deep_shap", "kernel_shap", "mice", "soc")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audit", help="an audit.json from audit.py")
    result = biasaudit.AuditResult.load(parser.parse_args().audit)
    classifier = biasaudit.load(result.provenance["model"], positive_labels=result.provenance["model_positive_labels"])
    samples = [sample for sample in result.samples if not sample["truncated"]]
    texts = [Text(sample["text"], tuple(map(tuple, sample["spans"]))) for sample in samples]
    print(f"{len(texts)} texts of {np.mean([len(text.spans) for text in texts]):.0f} words on average\n")

    explained = len({sample["id"] for sample in [*result.samples, *result.rationales]})

    def scores(name):
        return [sample["explanations"][name]["scores"] for sample in samples]

    print_table(
        ["Explainer", "Seconds a text", "Comprehensiveness"],
        [
            [
                f"`{name}`",
                f"{result.timings[name] / explained:.2f}",
                with_interval(comprehensiveness(classifier, texts, scores(name)), ".2f"),
            ]
            for name in result.settings["explainers"]
        ],
    )

    def correlation(a, b):
        key = "correlation/" + "~".join(sorted([a, b]))
        return "" if a == b else f"{result.metrics[key]:.2f}"

    print_table(["", *THESIS], [[a, *(correlation(a, b) for b in THESIS)] for a in THESIS])

    deep = [sample["explanations"]["deep_shap"] for sample in samples]
    sizes = [(np.abs(own["scores"]).sum(), abs(own["value"] - own["base_value"])) for own in deep]
    sizes.sort(key=lambda size: size[1] / size[0])
    rows = [
        ("most cancelling", sizes[0]),
        ("next", sizes[1]),
        ("median", np.median(sizes, 0)),
        ("most", np.max(sizes, 0)),
    ]
    print_table(["deep_shap", "Summed magnitudes", "Change"], [[name, *np.round(size, 3)] for name, size in rows])

    # Reduced precision is a default only because it moves scores much less than another seed does.
    few, rows = texts[:4], []
    for name, options in [("kernel_shap", {}), ("lime", {}), ("hta", {}), ("soc", {"hierarchy": False})]:
        rough, exact, reseeded = (
            [e.scores for e in biasaudit.explain(classifier, few, name, **options, **settings)]
            for settings in ({}, {"reduced_precision": False}, {"seed": 1})
        )
        rows.append([f"`{name}`", *(f"{rms(rough, other):.4f}" for other in (exact, reseeded))])
    print_table(["Explainer", "RMS change from float32", "RMS change from another seed"], rows)


if __name__ == "__main__":
    main()
