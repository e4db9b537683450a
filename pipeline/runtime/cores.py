"""Using the processor: how many cores there are, and spreading one step's work over spare ones."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pipeline.errors import UserError

T = TypeVar("T")
WORTH_A_THREAD = 512  # rows of work below which waking a thread costs more than it saves

_helpers: ThreadPoolExecutor | None = None


def available() -> int:
    """The cores that this process may use, within a container's quota and `RNNLAB_CORES`."""
    from joblib import cpu_count

    return min(cpu_count(), _limit() or sys.maxsize)


def _limit() -> int | None:
    if not (limit := os.environ.get("RNNLAB_CORES")):
        return None
    if not limit.isdecimal() or not int(limit):
        raise UserError(f"RNNLAB_CORES is {limit!r}. Set it to a whole number above zero.")
    return int(limit)


def workers_for(jobs: int) -> int:
    """Three jobs share two cores, since taking turns would leave one idle for the third."""
    count = available()
    return jobs if jobs <= count + (_limit() is None and count > 1) else count


def use(count: int) -> None:
    """Let the kernels of this process use `count` cores. No result depends on the number."""
    global _helpers
    _helpers = ThreadPoolExecutor(count, "helper") if count > 1 else None


def dedicate(count: int) -> None:
    """Set a process up for heavy work on `count` cores."""
    from threadpoolctl import threadpool_limits

    use(count)
    threadpool_limits(1)  # a threaded BLAS sums in an order that depends on the number of cores
    if sys.platform == "linux":
        # Every step frees megabytes that the next one wants back. Have glibc keep them.
        mmap_max, trim_threshold, arena_max = -4, -1, -8
        for option, value in ((mmap_max, 0), (trim_threshold, 2**30), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def spread(jobs: Sequence[Callable[[], T]], rows: int) -> list[T]:
    """Run independent jobs, side by side if there are spare cores and enough `rows` of work."""
    if _helpers is None or len(jobs) == 1 or rows < WORTH_A_THREAD or _is_helper():
        return [job() for job in jobs]
    return [future.result() for future in [_helpers.submit(job) for job in jobs]]


def _is_helper() -> bool:
    """Helpers that waited for each other could wait for ever."""
    return threading.current_thread().name.startswith("helper")
