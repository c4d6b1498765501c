"""Work on several frames at once. The kernels release the interpreter lock, so threads suffice."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from chordae.core.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
MOST_THREADS = 4
"""Each thread may hold a full-resolution frame."""


def usable_cores() -> int:
    """Those that this process may run on, up to OMP_NUM_THREADS, by which a cohort gives each study its share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit) if limit.isdigit() and int(limit) else 8)


def each_frame(step: str, work: Callable[[int], Outcome], count: int) -> list[Outcome]:
    """`work(n)` for every frame, in order."""
    return each_of(step, work, range(count))


def each_of(step: str, work: Callable[[Item], Outcome], items: Collection[Item]) -> list[Outcome]:
    """`work(item)` for every item, in order."""
    pool = ThreadPoolExecutor(min(usable_cores(), MOST_THREADS))
    try:
        # The matrices are small, and BLAS threads would only fight these for the cores.
        with threadpool_limits(1):
            return list(track(step, pool.map(work, items), len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
