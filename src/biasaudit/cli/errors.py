"""How commands end."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from biasaudit.errors import InputError, first_line

ERROR = 1
# 2 is what a mistyped flag gets from argparse.
LIMIT_NOT_MET = 3
INTERRUPTED = 130


@contextmanager
def plain_errors(*also: type[Exception]) -> Iterator[None]:
    """Errors that users can mend end the command with a message and no traceback."""
    mendable: tuple[type[Exception], ...] = (InputError, *also)
    try:
        yield
    except mendable as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {first_line(error)}. Check the path, its permissions and the free space.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
