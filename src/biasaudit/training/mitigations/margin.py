"""The loss on sentences from templates: each belongs on its own side of the threshold, whichever identity it names."""

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

# In log-odds: how far a sentence should be on its own side of the threshold. Further earns nothing.
MARGIN = 2.0
# The weight of the gap within a pair, beside 1 for the shortfall.
PAIRING = 1.0


def sentence_loss(log_odds: Tensor, toxic: Tensor, interchangeable: bool, threshold: float = 0.5) -> Tensor:
    """The mean Huber loss of how far each sentence falls short of its margin, and the mean gap within a pair.

    The sentences are the last of the rows, with each pair side by side. The gap counts only if the identities
    are interchangeable.
    """
    beyond = log_odds[len(log_odds) - len(toxic) :] - float(logit(np.clip(threshold, 1e-6, 1 - 1e-6)))
    short = (MARGIN - torch.where(toxic, beyond, -beyond)).relu()
    shortfall = functional.huber_loss(short, torch.zeros_like(short), reduction="sum") / max(1, len(short))
    if not interchangeable:
        return shortfall
    # The margin alone lets a term shift the score anywhere beyond it, which carries over badly to unseen terms.
    gaps = (beyond[::2] - beyond[1::2]).abs()
    return shortfall + PAIRING * gaps.sum() / max(1, len(gaps))
