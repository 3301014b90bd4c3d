"""Running jobs on every core, or on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor, as_completed, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any

from handfit.core.errors import HandfitError, require

WORKER_WAIT = 60.0  # seconds for which a cluster may have no worker
_POLL_SECONDS = 0.5
Calls = Mapping[Any, Callable[[], Any]]


class JobDiedError(HandfitError):
    """The process that ran a job has died. Other jobs may go on."""


def _locally(calls: Calls) -> Generator[tuple[Any, Any]]:
    pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
    try:
        running = {pool.submit(call): key for key, call in calls.items()}
        for future in as_completed(running):
            has_died = isinstance(future.exception(), BrokenProcessPool)
            death = JobDiedError("Its process died, or that of another job beside it, perhaps for lack of memory.")
            yield running[future], death if has_died else future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster(calls: Calls, address: str) -> Generator[tuple[Any, Any]]:
    require("cluster", "distributed")
    from distributed import Client, KilledWorker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs a traceback for each fault told below
    try:
        client: Any = Client(address, timeout=20)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise HandfitError(f"No Dask scheduler answers at {address} ({error}).") from error
    lost = HandfitError(f"The Dask scheduler at {address} was lost. Start it, and run the same command again.")
    with client:
        executor, staffed_at = client.get_executor(pure=False), time.monotonic()
        running: dict[Future[Any], Any] = {executor.submit(call): key for key, call in calls.items()}
        while running:
            for future in wait(running, _POLL_SECONDS).done:
                if future.cancelled():
                    raise lost
                has_died = isinstance(future.exception(), KilledWorker)
                death = JobDiedError("It killed each worker that ran it, perhaps for lack of memory.")
                yield running.pop(future), death if has_died else future.result()
            if client.status != "running":
                raise lost
            try:
                staffed_at = time.monotonic() if client.nthreads() else staffed_at
            except (OSError, RuntimeError) as error:
                raise lost from error
            if running and time.monotonic() - staffed_at > WORKER_WAIT:
                raise HandfitError(
                    f"The cluster has had no worker for {WORKER_WAIT:g} s. Start one with `dask worker {address}`, "
                    "and run the same command again."
                )


def results_of(calls: Calls, cluster: str | None) -> Generator[tuple[Any, Any]]:
    """Each call's key with its result or a `JobDiedError`, as they finish. `cluster` is a Dask scheduler's address."""
    return _locally(calls) if cluster is None or not calls else _on_cluster(calls, cluster)
