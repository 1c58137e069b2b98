"""Whole-process time and peak memory of a command, with every process that it starts."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

EMBODIED = [sys.executable, "-m", "ray_jobs"]
_SAMPLE_SECONDS = 1.0  # sampling more often would take CPU from the command


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gb: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


def measure(*command: object, cores: set[int] | None = None) -> Measurement:
    """Memory is the sum of proportional set sizes, which counts shared pages once. It needs Linux."""
    pinned = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([*pinned, *map(str, command)], stdout=output, stderr=errors)
        while not _ends_soon(process):
            peak = max(peak, _memory(process.pid))
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Measurement(seconds, peak / 1e9, output.read())


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    deadline = time.perf_counter() + _SAMPLE_SECONDS
    while process.poll() is None and time.perf_counter() < deadline:
        time.sleep(0.005)
    return process.returncode is not None


def _memory(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def compare(title: str, ours: float, peer: float, target: float) -> None:
    """Prints one line of the results, from two times in seconds."""
    verdict = "met" if peer / ours >= target else "MISSED"
    print(
        f"{title}: {ours:.1f} s against {peer:.1f} s, {peer / ours:.1f} times as fast (target {target:g}: {verdict})"
    )
