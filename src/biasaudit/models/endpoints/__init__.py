"""Classifiers behind an HTTP service."""
