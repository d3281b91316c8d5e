"""The loss that moves sentences from templates to their own side of the threshold."""

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

# In log-odds: how far a sentence should be on its own side of the threshold. Further earns nothing.
MARGIN = 2.0


def shortfall(log_odds: Tensor, toxic: Tensor, threshold: float = 0.5) -> Tensor:
    """The mean Huber loss of how far each sentence falls short of its margin. They are the last of the rows."""
    beyond = log_odds[len(log_odds) - len(toxic) :] - float(logit(np.clip(threshold, 1e-6, 1 - 1e-6)))
    short = (MARGIN - torch.where(toxic, beyond, -beyond)).relu()
    return functional.huber_loss(short, torch.zeros_like(short), reduction="sum") / max(1, len(short))
