"""Runs jobs on a Dask cluster, and gives each of them one last word."""

import logging
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any
from uuid import uuid4

import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.comm import inproc
from distributed.comm.addressing import get_address_host_port
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from chordae.cohorts.job import Job, Limits, Outcome
from chordae.cohorts.supervisor import close_idle_runners, supervise
from chordae.core.errors import Refusal

Outcomes = Generator[tuple[Job, Outcome], None, None]

BACKLOG = 64
"""Studies queued beyond two for each thread: enough for an adaptive cluster to grow, and few for the memory."""
USUAL_STUDY_BYTES = 1.5e9
"""Twice what a 4D CT takes."""
SCHEDULER_GONE = "The scheduler went away. Run the same command again to finish what is missing."
LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 15
LOCAL_CONFIGURATION: dict[str, object] = {
    # Dask starts its HTTP servers even without a dashboard.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A laptop that slept has not lost its worker.
    "distributed.scheduler.worker-ttl": None,
    # These would watch the calling program, which may be a large notebook, and not the studies.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.target": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.tick.interval": "1s",
}


@contextmanager
def running(jobs: Sequence[Job], limits: Limits, scheduler: Any, workers: int | None) -> Iterator[Outcomes]:
    """Start or join a cluster. Jobs run as their outcomes are taken, and are cancelled on leaving."""
    with ExitStack() as stack:
        if scheduler is None:
            memory = min(MEMORY_LIMIT, max(psutil.virtual_memory().available, MEMORY_LIMIT // 2))
            count, threads = local_size(CPU_COUNT, memory, limits.memory_bytes, len(jobs), workers)
            scheduler = stack.enter_context(_local_cluster(count, memory))
            limits = replace(limits, threads=threads)
        client = stack.enter_context(_connection(scheduler))
        if not client.nthreads():
            logging.getLogger("chordae").warning("The scheduler has no workers yet. Waiting for them.")
        yield stack.enter_context(closing(_with_retries(client, jobs, limits)))


def local_size(cores: int, memory: float, each: float | None, studies: int, asked: int | None) -> tuple[int, int]:
    """How many studies run at once, and the threads of each."""
    count = min(studies, asked or max(1, min(cores, int(memory / (each or USUAL_STUDY_BYTES)))))
    return count, 1 if asked else max(1, cores // count)


@contextmanager
def _local_cluster(count: int, memory: int) -> Iterator[LocalCluster]:
    """Scheduler and worker only direct the runners, so they live in this process and talk through its memory.

    Other users of the machine thus find no port that runs code, and a calling script is not imported a second time.
    """
    # The address is only a name here, but Dask would look up the route to a public host for it, and has no setting
    # against that. Its other transports open ports that run code, and to lock those it needs `cryptography`.
    inproc.global_manager._ip = getattr(inproc.global_manager, "_ip", None) or LOOPBACK
    with (
        dask.config.set(LOCAL_CONFIGURATION),
        LocalCluster(
            n_workers=1,
            threads_per_worker=count,
            processes=False,
            memory_limit=memory,
            dashboard_address=None,
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _connection(scheduler: Any) -> Iterator[Client]:
    """`scheduler` is an address, a cluster, or a client, which stays open."""
    is_given = isinstance(scheduler, Client)
    try:
        if isinstance(scheduler, str):
            # A client that is given a malformed address takes half a minute to close.
            get_address_host_port(scheduler, strict=False)
        client = scheduler if is_given else Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise Refusal(
            f"No Dask scheduler answers at {scheduler}: {error}. Give the address that it printed, as tcp://HOST:PORT."
        ) from error
    try:
        yield client
    finally:
        with suppress(Exception):  # The scheduler may be what went wrong.
            if client.status == "running":
                client.run(close_idle_runners, on_error="ignore")
        if not is_given:
            with silence_logging_cmgr(logging.CRITICAL):
                client.close()


def _with_retries(client: Client, jobs: Sequence[Job], limits: Limits) -> Outcomes:
    """Each job once, as it ends. One that is lost runs again beside others, and is blamed only if then lost alone."""
    for _ in range(2):
        lost = []
        with closing(_round(client, jobs, limits)) as outcomes:
            for job, outcome in outcomes:
                if outcome.verdict == "lost":
                    lost.append(job)
                else:
                    yield job, outcome
        jobs = lost
    for job in jobs:
        yield from _round(client, [job], replace(limits, alone=True))


def _round(client: Client, jobs: Sequence[Job], limits: Limits) -> Outcomes:
    unsent = iter(jobs)
    sent: dict[Any, Job] = {}
    ending = as_completed(loop=client.loop)

    def top_up() -> None:
        threads = sum(client.nthreads().values())
        for job in islice(unsent, max(0, BACKLOG + 2 * threads - len(sent))):
            # The keys show in the cluster's logs, so they do not name the studies.
            future = client.submit(supervise, job, limits, key=f"study-{uuid4().hex}")
            sent[future] = job
            ending.add(future)

    try:
        top_up()
        for ended in ending.batches():
            for future in ended:
                yield sent[future], _outcome(future)
                del sent[future]
                future.release()
            top_up()
    except Exception as error:
        if isinstance(error, OSError) or client.status != "running":
            raise Refusal(SCHEDULER_GONE) from error
        raise
    finally:
        for future in sent:
            future.release()


def _outcome(future: Any) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        return Outcome("lost", "Every worker that took it was killed. See the cluster's logs.")
    except Refusal:
        raise
    except CancelledError as error:
        raise Refusal(SCHEDULER_GONE) from error
    except Exception as error:
        raise Refusal(
            f"The cluster cannot run a study ({type(error).__name__}: {error}). "
            "Its scheduler and workers need the same Python and chordae as this command."
        ) from error
