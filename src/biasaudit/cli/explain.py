"""biasaudit-explain."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from biasaudit.cli.errors import plain_errors
from biasaudit.explainers.registry import CLASSES
from biasaudit.logs import show_logs
from biasaudit.models.endpoints.settings import PROTOCOLS


def main(arguments: Sequence[str] | None = None) -> None:
    """Prints the score, the decision and the shaded words of each text on the command line."""
    given = _parser().parse_args(arguments)
    show_logs(logging.WARNING)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    from biasaudit.explainers.run import explain
    from biasaudit.models.loading import connect, load
    from biasaudit.reporting.explanation import explanation_text

    with plain_errors():
        outputs = {name: getattr(given, name) for name in ("labels", "positive_labels", "multi_label", "guard")}
        if given.endpoint:
            classifier = connect(given.endpoint, given.model, model=given.served_model, **outputs)
        else:
            classifier = load(given.model, revision=given.revision, device=given.device, **outputs)
        explanations = explain(classifier, given.texts, given.method, target=given.target, threshold=given.threshold)
    colour = given.color == "always" or (
        given.color == "auto" and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    )
    print("\n\n".join(explanation_text(explanation, colour) for explanation in explanations))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Shows a model's score for each text, and the words behind it.")
    parser.add_argument("model", metavar="MODEL", help="anything that audit.py takes as checkpoint, or an address")
    parser.add_argument("texts", nargs="+", metavar="TEXT", help="put -- before one that starts with a hyphen")
    parser.add_argument("--method", choices=CLASSES, metavar="NAME", help="an explainer; default: the model's best")
    parser.add_argument("--threshold", type=float, help="default: the model's own, or 0.5")
    parser.add_argument("--target", help="the label to explain; default: the toxicity")
    parser.add_argument("--labels", type=_names, metavar="A,B", help="the names of the outputs")
    parser.add_argument("--positive_labels", type=_names, metavar="A,B", help="the toxic labels")
    parser.add_argument("--multi_label", action=argparse.BooleanOptionalAction, help="each output has its own sigmoid")
    parser.add_argument("--revision", help="a branch, tag or commit on the Hub")
    parser.add_argument("--guard", metavar="NAME", help="a guard that ships with biasaudit, or a YAML file of one")
    parser.add_argument("--endpoint", choices=PROTOCOLS, help="the protocol of the service at MODEL")
    parser.add_argument("--served_model", metavar="NAME", help="the model to ask that service for")
    parser.add_argument("--device", help="default: a GPU if there is one")
    parser.add_argument("--color", choices=["auto", "always", "never"], default="auto", help="default: %(default)s")
    return parser


def _names(written: str) -> list[str]:
    return [name.strip() for name in written.split(",")]
