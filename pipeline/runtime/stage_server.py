"""Importing each library once in a `dvc repro`, and not once in each of its thirty stages.

The first stage that does real work leaves a server behind. For each stage, that imports what the
stage needs and forks; the child takes over the stage's terminal, folder and environment. The server
itself computes nothing, so a stage's results are those of a fresh process. It ends with the run.
"""

import gc
import json
import os
import select
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

Stage = Callable[..., None]
# What to import for a library that a stage's fingerprint lists.
IMPORTS = {
    "keras": "pipeline.nets.backend",
    "numba": "pipeline.nets.inference",
    "scikit-learn": "sklearn.metrics",
}
FINGERPRINTS = Path("artifacts/fingerprints")  # as in `files`, whose import would load NumPy
IDLE = 120  # seconds; a program that calls DVC's API may live on after a failed run


def run_warm(run: Stage, arguments: list[str]) -> None:
    """Run a stage in the server of this DVC process, or here if there is to be none."""
    name = arguments[0].rpartition(".")[2]
    if sys.platform != "linux" or "DVC_STAGE" not in os.environ:
        return run(*arguments)
    address = f"\0rnnlab {os.getuid()} {os.getppid()}"
    server = _connect(address)
    if not server and name not in ("check", "track"):  # these two run even with nothing to do
        with suppress(OSError):
            _start(address, run)
        server = _connect(address)
    if server:
        request = {"arguments": arguments, "folder": str(Path.cwd()), "variables": dict(os.environ)}
        socket.send_fds(server, [json.dumps(request).encode()], [0, 1, 2])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the stage itself too
        if code := server.recv(8):
            sys.exit(int(code))
        if name != "check":  # which ends an earlier run's server, and gets no answer
            sys.exit("error: the stage was killed. If memory ran out, set RNNLAB_CORES=1.")
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return run(*arguments)


def _is_ours(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.getuid())


def _connect(address: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if not connection.connect_ex(address) and _is_ours(connection):
        return connection
    connection.close()
    return None


def _start(address: str, run: Stage) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        dvc = os.pidfd_open(os.getppid())
        listener.bind(address)
        listener.listen()
        if not os.fork():
            try:
                _serve(listener, dvc, run)
            finally:
                os._exit(0)


def _serve(listener: socket.socket, dvc: int, run: Stage) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):  # or whoever reads DVC's output would wait for this process
        os.dup2(nowhere, stream)
    gc.disable()  # it would scan the modules again and again as they load
    _exit_after(lambda: select.select([dvc], [], []))  # also in the middle of an import
    while select.select([listener], [], [], IDLE)[0]:
        with listener.accept()[0] as connection:
            if not _is_ours(connection):
                continue
            message, streams, _, _ = socket.recv_fds(connection, 2**20, 3)
            request = json.loads(message)
            stage = request["arguments"][0].rpartition(".")[2]
            if stage == "check":  # a new run, perhaps of new code
                return
            os.chdir(request["folder"])
            os.environ.update(request["variables"])
            with suppress(Exception):  # the stage meets the same fault, and reports it
                _import_for(*request["arguments"])
            gc.freeze()
            if not (child := os.fork()):
                listener.close()
                _become_stage(run, request["arguments"], streams, connection)
            for stream in streams:
                os.close(stream)
        if stage == "encode":  # it leaves a core idle, and training follows
            with suppress(Exception):
                _import_libraries(*FINGERPRINTS.glob("train-*"))
        os.waitpid(child, 0)
        if stage == "track":  # the last stage
            return


def _exit_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _import_for(stage: str, *key: str) -> None:
    import_module(f"pipeline.{stage}")
    _import_libraries(FINGERPRINTS / "-".join([stage.rpartition(".")[2], *key]))


def _import_libraries(*fingerprints: Path) -> None:
    for fingerprint in fingerprints:
        stage = fingerprint.name.partition("-")[0]
        if stage in ("train", "track"):
            import_module("pipeline.tracking.store").import_mlflow()
        for library in json.loads(fingerprint.read_bytes())["libraries"].keys() & IMPORTS.keys():
            if library != "keras" or stage == "train":  # few models need it to predict
                import_module(IMPORTS[library])


def _become_stage(
    run: Stage, arguments: list[str], streams: list[int], client: socket.socket
) -> NoReturn:
    code: Any = 1
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        _exit_after(lambda: client.recv(1))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gc.enable()
        run(*arguments)
        code = 0
    except SystemExit as ending:
        code = ending.code or 0
        if isinstance(code, str):
            print(code, file=sys.stderr)
            code = 1
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            client.send(str(code).encode())
        os._exit(code)
