"""What a call or a command costs, measured in one way by every speed benchmark."""

import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import psutil

CHORDAE = (sys.executable, "-m", "chordae")
REPEATS = 3
SAMPLE_SECONDS = 0.02
SAMPLES_PER_CENSUS = 25
"""Looking for new child processes is slow enough to disturb the command."""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Seconds, with those of child processes."""
    gigabytes: float = 0.0
    """For a command, the peak of the resident memory of all its processes together."""


def timed(work: Callable[[], object]) -> Cost:
    def clocks() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime

    before = clocks()
    work()
    return Cost(*(end - start for start, end in zip(before, clocks(), strict=True)))


def best_time(work: Callable[[], object], repeats: int = REPEATS) -> Cost:
    """The quickest of a few runs, so that every contender finds the files in the cache."""
    return min(timed(work) for _ in range(repeats))


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def run(*command: object, env: Mapping[str, str] | None = None) -> tuple[Cost, subprocess.CompletedProcess]:
    """A command's cost and what it printed. It must succeed."""
    arguments, peak, ended, printed = list(map(str, command)), [0], threading.Event(), []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(arguments, env=os.environ | dict(env or {}), **pipes)

    # The kernel's own figure would not do: it starts from the memory of the process that ran the command.
    def watch() -> None:
        family, samples = [process], 0
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                if (samples := samples + 1) % SAMPLES_PER_CENSUS == 0:
                    family = [process, *process.children(recursive=True)]
                peak[0] = max(peak[0], sum(map(_resident_bytes, family)))

    threading.Thread(target=watch, daemon=True).start()
    cost = timed(lambda: printed.extend(process.communicate()))
    ended.set()
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} ended with status {process.returncode}:\n{printed[1]}")
    return cost._replace(gigabytes=peak[0] / 1e9), subprocess.CompletedProcess(arguments, 0, *printed)


def command_cost(*command: object, repeats: int = 1) -> Cost:
    """The quickest of `repeats` runs."""
    return min(run(*command)[0] for _ in range(repeats))
