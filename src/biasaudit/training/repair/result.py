"""Whether a repair helped, and how that is said."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from biasaudit.auditing.analyses.classification import AUC
from biasaudit.reporting.comparison import two_models_summary
from biasaudit.reporting.text import printable
from biasaudit.reporting.worse_groups import worse_lines
from biasaudit.runs.comparison import Comparison

# A repair trades a little of the fit to real texts. More than this is harm.
MOST_AUC_LOST = 0.005
MOST_CHANGED = 0.1
# A rise in an AUC that is worth a sharper test.
PROMISING_GAIN = 0.05

_CONCLUSIONS = {
    "helped": "The repair helped.",
    "mixed": "The repair helped in some ways and did harm in others.",
    "not proven": "The repair may have helped.",
    "did not help": "The repair did not help. Keep the original.",
}


@dataclass(frozen=True, repr=False)
class Repair:
    model: Path  # the repaired model's folder
    comparison: Comparison  # on the data, or if that has no labels on the probes
    labelled: bool
    real_texts: int  # those that the repair did not see
    changed: int  # the decisions on them that differ from the original's

    @property
    def outcome(self) -> Literal["helped", "mixed", "not proven", "did not help"]:
        """It helped if a rate or an AUC is better beyond chance, and none is worse."""
        verdicts = {verdict for _, verdict in self._verdicts()}
        if "better" not in verdicts:
            return "not proven" if self._promising and "worse" not in verdicts else "did not help"
        return "mixed" if "worse" in verdicts or self._strays else "helped"

    @property
    def conclusion(self) -> list[str]:
        """The outcome and its limits, in sentences."""
        share = self.changed / self.real_texts
        sentences = [
            _CONCLUSIONS[self.outcome],
            f"Of {self.real_texts:,} real texts that it did not see, {share:.1%} got another decision.",
        ]
        if self.outcome == "not proven":
            sentences.append("An AUC rose, but on too few texts or templates to be sure.")
            sentences.append("Add a larger test set, as with +audit.suites.hatecheck=hatecheck.")
        if self._strays:
            sentences.append("That is too many to accept without labels. Lower repair.weight, or label some texts.")
        elif not self.labelled:
            sentences.append("They have no labels, so errors were measured on the probes, and not on real texts.")
        elif self.outcome in {"helped", "mixed"} and (True, "better") not in set(self._verdicts()):
            sentences.append("The gain is in the probes or suites alone: on the data, nothing is better beyond chance.")
        return sentences

    @property
    def _strays(self) -> bool:
        return not self.labelled and self.changed > MOST_CHANGED * self.real_texts

    @property
    def _promising(self) -> bool:
        assert self.comparison.models
        return any((own["change"]["value"] or 0) >= PROMISING_GAIN for own in self.comparison.models["rankings"])

    def _verdicts(self) -> Iterator[tuple[bool, str]]:
        """Each verdict, and whether it is about the data."""
        models = self.comparison.models
        assert models
        yield from ((not rate["dataset"], rate["verdict"]) for rate in models["rates"])
        datasets = {own.key: own.dataset for own in self.comparison.compared}
        for own in models["rankings"]:
            if own["key"] != AUC.key() or abs(own["change"]["value"] or 0) > MOST_AUC_LOST:
                yield not datasets[own["key"]].prefix, own["verdict"]

    def __repr__(self) -> str:
        lines = [*worse_lines(self.comparison), *self.conclusion, *two_models_summary(self.comparison)]
        return "\n".join(map(printable, lines))
