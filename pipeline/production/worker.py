"""A second process for the largest requests.

In a thread, parsing and tokenising megabytes would hold Python's lock for seconds at a time.
"""

import multiprocessing
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from pipeline.production.predictor import Predictor
from pipeline.production.protocol import Reply, Responder, refusal
from pipeline.training.bundle import Bundle


class Worker:
    """It starts with the first such request, and answers one at a time."""

    def __init__(self, model: Predictor, version: str) -> None:
        self.arguments = type(model), model.bundle, version
        self.process: BaseProcess | None = None
        self.stopped = False

    def __call__(self, body: bytes, is_csv: bool) -> Reply:
        if self.stopped:
            return refusal("the server is stopping. Send the request again.", 503)
        try:
            if not (self.process and self.process.is_alive()):
                self._start()
            self.pipe.send((body, is_csv))
            reply: Reply = self.pipe.recv()
        except (EOFError, OSError):
            return refusal("the request failed, perhaps for lack of memory. Split it.", 500)
        return reply

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        self.pipe, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs,), daemon=True)
        process.start()
        self.process = process
        theirs.close()
        self.pipe.send(self.arguments)

    def stop(self) -> None:
        self.stopped = True
        if self.process:
            self.process.kill()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this
    with suppress(EOFError, ConnectionError):  # the server has gone
        arguments: tuple[type[Predictor], Bundle, str] = pipe.recv()
        predictor, bundle, version = arguments
        respond = Responder(predictor.of(bundle), version)
        while True:
            pipe.send(respond(*pipe.recv()))
