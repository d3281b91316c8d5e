"""Showing biasaudit's messages in the terminal."""

import io
import logging
import os
import sys

from biasaudit.progress import is_watched


def show_logs(level: int = logging.INFO) -> None:
    """Prints messages from `level` up, with no prefix."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # The summary quotes words that the terminal's encoding may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("biasaudit")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(level)
    # Its report on a new head's weights is expected in training, and an error of ours elsewhere.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not is_watched():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
