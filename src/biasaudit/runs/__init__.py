"""Runs on disk: their folders, what defines them, and comparing them."""
