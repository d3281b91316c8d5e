"""Leaves figures blank. As a script, it runs another script so."""

import runpy
import sys
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def undrawn():
    with patch("biasaudit.reporting.figures.picture", return_value=b""), patch("wandb.Image", return_value=None):
        yield


if __name__ == "__main__":
    del sys.argv[0]
    with undrawn():
        runpy.run_path(sys.argv[0], run_name="__main__")
