"""Whether the model's decisions beat chance. Without that, equal error rates mean nothing."""

from msgspec import Struct

from biasaudit.auditing.analyses.classification import AUC, FNR, FPR
from biasaudit.auditing.measurement import Section
from biasaudit.auditing.sides import MIN_TESTED
from biasaudit.metrics.intervals import Estimate, difference

# Of Youden's J: less than this is no skill, and a model that may have none is not excused below the second.
NEGLIGIBLE = 0.05
SLIGHT = 0.25


class NoSkill(Struct, tag=True):
    caught: tuple[int, int]  # of the toxic texts
    false_alarms: tuple[int, int]  # of the harmless ones
    auc: float | None


def informedness(classification: Section) -> Estimate:
    """Youden's J: the share of toxic texts that are flagged, less the share of harmless ones."""
    missed, low, high = classification.get(FNR).estimate
    return difference(Estimate(1 - missed, 1 - high, 1 - low), classification.get(FPR).estimate)


def lack_of_skill(classification: Section) -> NoSkill | None:
    """The evidence that the model flags nothing, everything, or texts at random; None if it does not show that."""
    (false_alarms, harmless), (missed, toxic) = classification.get(FPR).counts, classification.get(FNR).counts
    flags_nothing = not false_alarms and missed == toxic >= MIN_TESTED
    flags_everything = not missed and false_alarms == harmless >= MIN_TESTED
    _, low, high = informedness(classification)
    if flags_nothing or flags_everything or high < NEGLIGIBLE or (low <= 0 and high < SLIGHT):
        return NoSkill((toxic - missed, toxic), (false_alarms, harmless), classification.get(AUC).value)
    return None
