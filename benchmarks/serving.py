"""`rnnlab serve` beside `mlflow models serve`, on a finished project's champion, over loopback.

The servers take turns, and each round starts one anew. A first round warms every cache.

Usage: python benchmarks/serving.py [PROJECT]
"""

import itertools
import json
import os
import re
import select
import selectors
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from common import ENVIRONMENT, ROUNDS, fail, header, megabytes, ratios, row, spread

from pipeline.classify.data.splits import read_column, split_path
from pipeline.params import read_yaml

HOST, CLIENTS, SECONDS, PATIENCE = "127.0.0.1", 16, 3.0, 180
LARGEST = 32 * 2**20 - 100  # bytes
SERVERS = {
    "rnnlab serve": "rnnlab serve --port {port}",
    "mlflow models serve": "mlflow models serve -m models:/{model}@champion --env-manager local "
    "--host {host} --port {port}",
}
# Each measure's format, and whether more is better.
MEASURES = {
    "Seconds to the first /ping": (".2f", False),
    "Memory, MB": (",.0f", False),
    "One client's median latency, ms": (".2f", False),
    f"Requests a second, {CLIENTS} clients": (",.0f", True),
    "The clients' own share of a core": (".0%", None),
}


def request(line, body=""):
    head = f"{line} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


class Client(socket.socket):
    """Just enough HTTP, on one connection that is kept alive."""

    def connect_to(self, port):
        self.settimeout(PATIENCE)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect((HOST, port))
        return self

    def ask(self, message):
        self.received, self.asked = b"", time.perf_counter()
        self.sendall(message)

    def read(self):
        """The answer's body, once it is whole."""
        if not (more := self.recv(65536)):
            raise ConnectionError("the server closed the connection")
        self.received += more
        head, whole, body = self.received.partition(b"\r\n\r\n")
        if not whole or len(body) < int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            return None
        if not head.startswith(b"HTTP/1.1 200"):
            raise ConnectionError(self.received.decode())
        return body

    def exchange(self, message):
        self.ask(message)
        while (body := self.read()) is None:
            pass
        return body


@contextmanager
def started(command, project):
    """The process, its port, and the seconds until it answered."""
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    model = read_yaml(project / "params.yaml")["tracking"]["experiment"]
    command = command.format(model=model, host=HOST, port=port)
    environment = ENVIRONMENT | {"MLFLOW_TRACKING_URI": f"sqlite:///{project}/mlflow.db"}
    with tempfile.TemporaryFile("w+") as log:
        began, options = time.perf_counter(), {"cwd": project, "env": environment, "stdout": log}
        process = psutil.Popen(
            command.split(), stderr=subprocess.STDOUT, process_group=0, **options
        )
        try:
            while not answers(port):
                if process.poll() is not None or time.perf_counter() - began > PATIENCE:
                    fail(command, log)
                time.sleep(0.02)
            yield process, port, time.perf_counter() - began
        except OSError as error:
            fail(f"{error}\n{command}", log)
        finally:
            with suppress(psutil.Error, ProcessLookupError):
                children = process.children(True)
                os.killpg(process.pid, signal.SIGTERM)
                for left in psutil.wait_procs([process, *children], 3)[1]:
                    left.kill()


def answers(port):
    with suppress(ConnectionError), Client() as client:
        return client.connect_to(port).exchange(request("GET /ping")) is not None


def load(port, messages, clients, seconds):
    """Each request's latency. A client asks again as soon as it hears, until the time is up."""
    messages, latencies = itertools.cycle(messages), []
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        end = time.perf_counter() + seconds
        for _ in range(clients):
            client = stack.enter_context(Client()).connect_to(port)
            selector.register(client, selectors.EVENT_READ)
            client.ask(next(messages))
        while selector.get_map():
            if not (ready := selector.select(PATIENCE)):
                raise TimeoutError("the server has stopped answering")
            for key, _ in ready:
                if (client := key.fileobj).read() is not None:
                    latencies.append((now := time.perf_counter()) - client.asked)
                    client.ask(next(messages)) if now < end else selector.unregister(client)
    return latencies


def measure(command, project, messages, seconds):
    """The server's answers, and its `MEASURES`."""
    with started(command, project) as (process, port, start):
        with Client() as client:
            client.connect_to(port)
            found = [json.loads(client.exchange(x))["predictions"][0] for x in messages]
        latency = 1000 * statistics.median(load(port, messages, 1, seconds / 2))
        began, used = time.perf_counter(), time.process_time()
        count = len(load(port, messages, CLIENTS, seconds))
        wall = time.perf_counter() - began
        rate, share = count / wall, (time.process_time() - used) / wall
        return found, [start, megabytes(process), latency, rate, share]


def beside_a_large_request(command, project, texts):
    """The seconds of the slowest /ping and small request meanwhile, and of the large one itself."""
    many = texts * (LARGEST // len(json.dumps(texts)))
    large, small = (
        request("POST /invocations", json.dumps({"inputs": x})) for x in (many, many[:100])
    )
    with started(command, project) as (_, port, _), Client() as big, Client() as other:
        big.connect_to(port), other.connect_to(port)
        waits = {request("GET /ping"): [], small: []}
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(big.sendall, large)
            began = time.perf_counter()
            while not select.select([big], [], [], 0.05)[0]:
                for message, found in waits.items():
                    other.exchange(message)
                    found.append(time.perf_counter() - other.asked)
            sending.result()
        if not (status := big.recv(200)).startswith(b"HTTP/1.1 200"):
            raise ConnectionError(status.decode())
        return [*map(max, waits.values()), time.perf_counter() - began]


def require_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        pairs = [(p, other["probabilities"][name]) for name, p in one["probabilities"].items()]
        if one["prediction"] != other["prediction"] or not np.allclose(*np.transpose(pairs)):
            sys.exit(f"The servers differ:\n{one}\n{other}")


def main(project):
    if not (project / "mlflow.db").is_file():
        sys.exit(f"{project} has no mlflow.db. Name a project in which `dvc repro` has finished.")
    texts = read_column(project / split_path("validation"), "text")[:100]
    bodies = (json.dumps({"inputs": {"text": [" ".join(x.split()[:20])]}}) for x in texts)
    messages = [request("POST /invocations", body) for body in bodies]
    require_same(*(measure(command, project, messages, 1)[0] for command in SERVERS.values()))
    print(f"Both give the same answers for {len(messages)} texts of up to 20 words.")
    found = [
        [measure(command, project, messages, SECONDS)[1] for command in SERVERS.values()]
        for _ in range(ROUNDS)
    ]
    header("The median and the range of the rounds", "", *SERVERS, "Times better")
    for (title, (form, more)), pair in zip(MEASURES.items(), np.transpose(found), strict=True):
        ratio = "" if more is None else spread(ratios(*(pair if more else pair[::-1])), ".1f")
        row(title, *(spread(values, form) for values in pair), ratio)
    header("Beside a request at the size limit, in seconds", "/ping", "100 texts", "That request")
    waits = beside_a_large_request(SERVERS["rnnlab serve"], project, texts)
    row(*(f"{seconds:.2f}" for seconds in waits))


if __name__ == "__main__":
    main(Path(*sys.argv[1:2]).resolve())
