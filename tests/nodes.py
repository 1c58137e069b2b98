"""A real Ray cluster on loopback: a head with no CPUs, as in cluster.yaml, and worker nodes with one each."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from bucket import PATIENCE_SECONDS
from conftest import start_cli

RAY = Path(sys.executable).with_name("ray")

# `ray start`, kept on loopback: left alone, it swaps 127.0.0.1 for the machine's outer address.
_START = """
import os, signal, sys, threading
from ray._private import node, ray_constants, services
from ray.scripts.scripts import main

ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
node.Node.start_ray_client_server = lambda self: None
threading.Thread(target=lambda: (os.read(0, 1), os.killpg(0, signal.SIGKILL)), daemon=True).start()
main()
"""


class Cluster:
    def __init__(self, environment):
        self.home = Path(tempfile.mkdtemp())  # pytest's folders are too long for a socket's path
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # or the head asks which cloud it is on
        self.token = secrets.token_hex()
        self.environment = {
            **os.environ,
            **environment,
            "HOME": str(self.home),
            "RAY_TMPDIR": str(self.home),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # a head reports even that its statistics are off
            "RAY_enable_metrics_collection": "0",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "300",
            "RAY_health_check_timeout_ms": "60000",
            "HF_HUB_OFFLINE": "1",
        }
        self.address, self.api = f"127.0.0.1:{_free_port()}", f"http://127.0.0.1:{_free_port()}"
        self.workers, self._started = [], []

    def start_head(self):
        ports = (address.rpartition(":")[2] for address in (self.address, self.api))
        options = "--head --num-cpus=0 --no-monitor --port={} --dashboard-port={}".format(*ports)
        self._start_node(*options.split())

    def start_workers(self, count, *options):
        """As many as it takes to have `count`. One at a time, or they would pick the same socket names."""
        while len(self.workers) < count:
            self.workers.append(self._start_node(f"--address={self.address}", "--num-cpus=1", *options))

    def _start_node(self, *options):
        log = self.home / f"{len(self._started)}.log"
        common = [
            "--block",
            "--node-ip-address=127.0.0.1",
            "--disable-usage-stats",
            "--include-log-monitor=false",
            "--object-store-memory=100000000",
            f"--dashboard-agent-listen-port={_free_port()}",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        with log.open("w") as output:
            node = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, "start", *common, *options],
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.PIPE,  # it closes if the tests are killed, and the node goes too
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._started.append(node)
        wait_until(lambda: node.poll() is not None or "Ray runtime started" in log.read_text())
        assert node.poll() is None, log.read_text()
        return node

    def kill_node_of(self, process):
        ancestors = {parent.pid for parent in process.parents()}
        (node,) = [node for node in self.workers if node.pid in ancestors]
        self.workers.remove(node)
        kill_group(node)

    def drive(self, *arguments, **options):
        """A command whose driver is on the head, as a job's is, and can be sent signals."""
        driver = start_cli(*arguments, env=self.driver_environment, start_new_session=True, **options)
        self._started.append(driver)
        return driver

    @property
    def driver_environment(self):
        return {**self.environment, "RAY_ADDRESS": self.address}

    def submit(self, checkout, *arguments, **environment):
        """The real job CLI, from a machine that has the token and no other secret."""
        command = ["job", "submit", "--address", self.api, "--working-dir", "."]
        names = ("PATH", "HOME", "RAY_AUTH_TOKEN", "RAY_TMPDIR", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
        return subprocess.run(
            [RAY, *command, "--", sys.executable, "-m", "ray_jobs", *map(str, arguments)],
            cwd=checkout,
            env={name: self.environment[name] for name in names} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=2 * PATIENCE_SECONDS,
        )

    def stop(self):
        for process in reversed(self._started):
            kill_group(process)
        shutil.rmtree(self.home)


def kill_group(leader):
    """All that the process started, and nothing else. Ray gives each worker a group of its own."""
    if leader.poll() is not None:
        return
    os.killpg(leader.pid, signal.SIGSTOP)  # so that it starts nothing more
    family = psutil.Process(leader.pid).children(recursive=True)
    os.killpg(leader.pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    leader.wait()
    wait_until(lambda: all(map(is_gone, family)))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
