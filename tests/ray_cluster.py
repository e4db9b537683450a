"""A real Ray cluster of one-core nodes, kept to loopback."""

import select
import socket
import sys
from contextlib import contextmanager

import platformdirs
import psutil
from helpers import free_port, kill

SCRIPT = """
import sys, time
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 2**28}
cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
for _ in range(int(sys.argv[1]) - 1):
    cluster.add_node(**node)
print("address", cluster.address, flush=True)
time.sleep(900)
"""


@contextmanager
def ray_cluster(project, nodes):
    """Yields its address and its process. The project's commands can join it."""
    # Without this file, Ray's head asks the clouds' metadata services where it is running. Any
    # web request that it still made would end at our own listener, and fail the test.
    (home := project.root / "home").mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with socket.create_server(("127.0.0.1", 0)) as trap:
        project.variables |= {
            "HOME": str(home),
            "NUMBA_CACHE_DIR": platformdirs.user_cache_dir("rnnlab"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}",  # it reports being off
            "no_proxy": "127.0.0.1,localhost",
            **dict.fromkeys(
                ("http_proxy", "https_proxy"), f"http://127.0.0.1:{trap.getsockname()[1]}"
            ),
        }
        cluster = project.start(sys.executable, "-c", SCRIPT, str(nodes))
        process = psutil.Process(cluster.pid)
        try:
            address = next(line for line in cluster.stdout if line.startswith("address")).split()[1]
            assert address.startswith("127.0.0.1:")
            yield address, process
        finally:
            children = process.children(recursive=True)
            kill(cluster)
            for child in psutil.wait_procs(children, timeout=2)[1]:
                child.kill()
        assert not select.select([trap], [], [], 0)[0], trap.accept()[0].recv(200)
