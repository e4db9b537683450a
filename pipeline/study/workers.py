"""Running jobs side by side, each in a process of its own that reports to its parent."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from pipeline.errors import UserError
from pipeline.runtime import cores

Send = Callable[[str, Any], None]
Work = Callable[[Any, Send], Any]
Job = TypeVar("Job")


def side_by_side(work: Work, jobs: Sequence[Job]) -> Iterator[tuple[Job, str, Any]]:
    """Yield what each `work(job, send)` sends, and then its result as `done`, until one fails."""
    # Forked workers inherit the imports, which take seconds.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    waiting = list(jobs)
    running: dict[Connection, tuple[Job, Any]] = {}
    try:
        while waiting or running:
            # It can rise by one near the end, so that no job is left to finish alone.
            slots = cores.workers_for(len(waiting) + len(running))
            while waiting and len(running) < slots:
                job = waiting.pop(0)
                ours, theirs = context.Pipe(duplex=False)
                arguments = (work, job, cores.available() // slots, theirs)
                running[ours] = job, context.Process(target=_work, args=arguments)
                running[ours][1].start()
                theirs.close()
            pipe: Any
            for pipe in wait(list(running)):
                job, process = running[pipe]
                try:
                    kind, value = pipe.recv()
                except EOFError:
                    process.join()
                    raise UserError(
                        f"{job} ended with code {process.exitcode}. If memory ran out, lower "
                        "its batch_size or units, or set RNNLAB_CORES=1."
                    ) from None
                if kind == "error":
                    raise value
                if kind == "done":
                    running.pop(pipe)[1].join()
                yield job, kind, value
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _work(work: Work, job: Any, threads: int, pipe: Connection) -> None:
    follow_parent()
    cores.dedicate(threads)
    try:
        pipe.send(("done", work(job, lambda kind, value: pipe.send((kind, value)))))
    except (UserError, OSError) as error:
        pipe.send(("error", error))


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does: an orphaned worker must write nothing."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
