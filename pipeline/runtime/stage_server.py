"""Importing each library once in a `dvc repro`, and not once in each of its thirty stages.

The first stage leaves a server behind. For each stage, that imports what the stage needs and forks;
the child takes over the stage's terminal and folder. While a stage leaves a core idle, the server
imports for those that follow. It computes nothing itself, so a stage's results are those of a
fresh process. It ends with the run.

DVC starts the client, and learns of Ctrl-C only from the client's exit code. So the child says
READY once it can be interrupted itself, and begins only when the client answers GO. Until then,
Ctrl-C ends the client, and a server that goes away has run nothing.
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
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

Stage = Callable[..., None]
# What to import for a library that a stage's fingerprint lists.
IMPORTS = {
    "keras": "pipeline.nets.backend",
    "matplotlib": "pipeline.reporting.charts",
    "numba": "pipeline.nets.inference",
    "scikit-learn": "sklearn.metrics",
}
TRAINING = ("train", "learning_curve")  # of the other stages, few need Keras
FINGERPRINTS = Path("artifacts/fingerprints")  # as in `files`, whose import would load NumPy
IDLE = 120  # seconds; a program that calls DVC's API may live on after a failed run
PER_STAGE = ("DVC_STAGE", "PWD", "OLDPWD", "SHLVL", "_")  # DVC and the shell set these
READY, GO = b"ready", b"go"


def run_warm(run: Stage, arguments: list[str]) -> None:
    """Run a stage in the server of this DVC process, or here if there is to be none."""
    if sys.platform != "linux" or "DVC_STAGE" not in os.environ:
        return run(*arguments)
    address = f"\0rnnlab {os.getuid()} {os.getppid()}"
    if not (child := _request(address, arguments)):
        with suppress(OSError):
            _start(address, run)
        child = _request(address, arguments)
    return _wait_for(child) if child else run(*arguments)


def _name(arguments: list[str]) -> str:
    return arguments[0].rpartition(".")[2]


def _shared(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in PER_STAGE}


def _is_ours(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.getuid())


def _request(address: str, arguments: list[str]) -> socket.socket | None:
    """A connection to a child that is ready, or None if there is no server or it has ended."""
    request = {"arguments": arguments, "folder": str(Path.cwd()), "variables": dict(os.environ)}
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with suppress(OSError):
        connection.connect(address)
        if _is_ours(connection):
            socket.send_fds(connection, [json.dumps(request).encode()], [0, 1, 2])
            if connection.recv(8) == READY:
                return connection
    connection.close()
    return None


def _wait_for(child: socket.socket) -> NoReturn:
    # Ctrl-C now reaches the child, which needs time to clean up. Here it is kept for later.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    code = b""
    with suppress(OSError):
        child.send(GO)
        code = child.recv(8)
    if signal.SIGINT in signal.sigpending() and code != b"130":
        raise KeyboardInterrupt  # a library swallowed it, or it came as the stage ended
    if not code:
        sys.exit("error: the stage was killed. If memory ran out, set RNNLAB_CORES=1.")
    sys.exit(int(code))


def _start(address: str, run: Stage) -> None:
    dvc = os.getppid()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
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
    _exit_after(partial(_wait_for_end, dvc))  # also in the middle of an import
    variables, previous = _shared(dict(os.environ)), ""
    while select.select([listener], [], [], IDLE)[0]:
        with listener.accept()[0] as connection:
            if not _is_ours(connection):
                continue
            message, streams, _, _ = socket.recv_fds(connection, 2**20, 3)
            request = json.loads(message)
            stage = _name(request["arguments"])
            # A new run may have new code. And libraries read their variables as they load, so a
            # stage with other variables needs another server.
            if (previous and stage == "check") or _shared(request["variables"]) != variables:
                listener.close()  # before the client is let go, since it wants the address
                return
            os.chdir(request["folder"])
            with suppress(Exception):  # the stage meets the same fault, and reports it
                _import_for(previous, *request["arguments"])
            gc.freeze()
            if not (child := os.fork()):
                listener.close()
                _become_stage(run, request, streams, connection)
            for stream in streams:
                os.close(stream)
        with suppress(Exception):
            _import_during(stage)
        os.waitpid(child, 0)
        if stage == "track":  # the last stage
            return
        previous = stage


def _wait_for_end(pid: int) -> None:
    """Of a process that is not our child. Conda's Python has no `os.pidfd_open` to do that."""
    with suppress(OSError):
        while Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z":
            time.sleep(0.2)


def _exit_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        try:
            wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _import_for(previous: str, module: str, *key: str) -> None:
    import_module(f"pipeline.{module}")
    stage = _name([module])
    # One training alone may be too short to be logged live, and then needs no MLflow.
    if stage == "track" or stage == previous == "train":
        _import_mlflow()
    _import_libraries(FINGERPRINTS / "-".join([stage, *key]))


def _import_during(stage: str) -> None:
    """For the stages that are likely to follow. A wrong guess costs only time."""
    if stage == "check" and _parameters_are_new():
        for library in ("numba", "scikit-learn", "matplotlib"):
            import_module(IMPORTS[library])
    elif stage in ("check", "encode", "report"):
        _import_mlflow()
    if stage == "encode":
        _import_libraries(*FINGERPRINTS.glob("train-*"))


def _parameters_are_new() -> bool:
    lock = Path("dvc.lock")
    return not lock.is_file() or Path("params.yaml").stat().st_mtime > lock.stat().st_mtime


def _import_mlflow() -> None:
    import_module("pipeline.tracking.store").import_mlflow()
    gc.disable()  # which that has turned on


def _import_libraries(*fingerprints: Path) -> None:
    for fingerprint in fingerprints:
        stage = fingerprint.name.partition("-")[0]
        for library in json.loads(fingerprint.read_bytes())["libraries"].keys() & IMPORTS.keys():
            if library != "keras" or stage in TRAINING:
                import_module(IMPORTS[library])


def _become_stage(
    run: Stage, request: dict[str, Any], streams: list[int], client: socket.socket
) -> NoReturn:
    code: Any = 1
    try:
        for name in PER_STAGE:
            os.environ.pop(name, None)
            if name in request["variables"]:
                os.environ[name] = request["variables"][name]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client.send(READY)
        if client.recv(8) != GO:
            sys.exit(1)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        _exit_after(lambda: client.recv(1))
        gc.enable()
        run(*request["arguments"])
        code = 0
    except SystemExit as ending:
        code = ending.code or 0
        if isinstance(code, str):
            print(code, file=sys.stderr)
            code = 1
    except KeyboardInterrupt:
        pass  # the client has it too, and reports it
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        with suppress(OSError):
            client.send(str(code).encode())
        os._exit(code)
