"""Texts, labels and the readers that produce them. Nothing here needs torch."""
