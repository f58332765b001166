"""Running as a program, as the command line and the workflow's jobs do."""

import gc
import logging
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

from reale.errors import RealeError


def guarded(action: Callable[[], None]) -> int:
    """Run an action as a program: notices go to standard error, and a user's mistake gives no traceback."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("reale").setLevel(logging.INFO)
    try:
        action()
    except BrokenPipeError:  # as when the output goes to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RealeError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        if not re.search("can't allocate memory|out of memory|bad_alloc|can't start new thread", str(error)):
            raise  # PyTorch has no class for a failed allocation on the CPU
        print(
            f"error: out of memory. Lower dim, negatives or batch_size. {str(error).splitlines()[0]}", file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def exit_with(program: Callable[[], int]) -> NoReturn:
    # The libraries' million long-lived objects are not garbage, and looking them over takes most of a second.
    gc.set_threshold(1_000_000)
    status = program()
    gc.freeze()
    sys.exit(status)


def run_job(jobs: ModuleType) -> NoReturn:
    """Call the function that the first argument names with the other arguments, as the workflow's rules do."""
    exit_with(lambda: guarded(lambda: getattr(jobs, sys.argv[1])(*sys.argv[2:])))
