"""Where trials run: on this machine's cores, or on a Ray cluster."""

import multiprocessing
import os
import socket
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any

from pipeline.classify.data.encoded import Encoded
from pipeline.errors import UserError
from pipeline.runtime import cores, numerics
from pipeline.study.workers import follow_parent
from pipeline.sweep.trial import Outcome, TrialSpec, run_trial


class Local:
    """A pool for each core, so that a trial that takes its process down takes no other with it."""

    def __init__(self, data: Mapping[str, Encoded]) -> None:
        numerics.pin()  # for the workers, which import NumPy before they run any code of ours
        self.data = data
        self.pools: list[tuple[ProcessPoolExecutor, Future[Outcome]]] = []

    def slots(self) -> int:
        return cores.available()

    def submit(self, order: TrialSpec) -> Future[Outcome]:
        pool = None
        if idle := next((pair for pair in self.pools if pair[1].done()), None):
            self.pools.remove(idle)
            pool = None if isinstance(idle[1].exception(), BrokenExecutor) else idle[0]
        pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), follow_parent)
        future = pool.submit(run_trial, order, self.data[order.settings.input])
        self.pools.append((pool, future))
        return future

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        for pool, _ in self.pools:
            pool.shutdown()


class Cluster:
    """Ray ships the data, places each trial, and runs it again if its worker dies."""

    def __init__(self, data: Mapping[str, Encoded], address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        host, _, port = address.removeprefix("ray://").rpartition(":")
        try:  # Ray itself would go on trying for many minutes
            if address != "auto":
                socket.create_connection((host, int(port)), timeout=5).close()
            # Each worker pins itself, since the nodes' processors may not be like this one.
            setup = {"worker_process_setup_hook": "pipeline.runtime.numerics.pin"}
            ray.init(address, log_to_driver=False, logging_level="ERROR", runtime_env=setup)
        except (OSError, ValueError, OverflowError) as error:
            raise UserError(
                f"cannot join a Ray cluster at {address} ({error}). Start one, with this machine "
                "as one of its nodes, and give its HOST:PORT."
            ) from None
        self.ray: Any = ray
        self.data = {name: ray.put(encoded) for name, encoded in data.items()}
        self.task = ray.remote(num_cpus=1, max_retries=5)(run_trial)

    def slots(self) -> int:
        return max(1, int(self.ray.cluster_resources().get("CPU", 1)))

    def submit(self, order: TrialSpec) -> Future[Outcome]:
        return self.task.remote(order, self.data[order.settings.input]).future()

    def close(self) -> None:
        self.ray.shutdown()
