"""Errors that a user can fix, and how a program reports them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input. The message names the cause and the fix."""


@contextmanager
def reported() -> Iterator[None]:
    """Turn bad input, a failing disk and Ctrl-C into one line and an exit code."""
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        sys.exit(141)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        sys.exit(f"error: {error.strerror or error}{where}. Fix that and run the command again.")
    except MemoryError:
        sys.exit("error: memory ran out. Use fewer rows, or set RNNLAB_CORES=1.")
    except KeyboardInterrupt:
        print("Interrupted. Run the command again to resume.", file=sys.stderr)
        sys.exit(130)


def run_stage(main: Callable[[], None]) -> None:
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    with reported():
        main()


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """For imports that only one feature needs."""
    try:
        yield
    except ModuleNotFoundError as missing:
        raise UserError(
            f"{missing.name} is not installed. Install rnnlab with its extra [{extra}]."
        ) from None
