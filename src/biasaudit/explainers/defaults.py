"""Values that both the explainers and the audit's settings need, kept apart from torch."""

# A column is vertical when more than a share BETA of its entries exceed ALPHA / n.
ALPHA = 2.0
BETA = 0.5
THRESHOLD = 0.5
UNITS = ("word", "token")
