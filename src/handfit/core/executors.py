"""Running jobs on every core, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context

from handfit.core.errors import HandfitError, require


@contextmanager
def executor_for(cluster: str | None) -> Iterator[Executor]:
    if cluster is None:
        pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
        try:
            yield pool
        except BrokenProcessPool as error:
            raise HandfitError("A job's process was killed, perhaps for memory. Run it again to resume.") from error
        finally:
            pool.shutdown(cancel_futures=True)
        return
    require("cluster", "distributed")
    from distributed import Client

    try:
        client = Client(cluster, timeout=20)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise HandfitError(f"No Dask scheduler answers at {cluster} ({error}).") from error
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
