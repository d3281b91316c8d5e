"""Repairing a model that is already trained."""
