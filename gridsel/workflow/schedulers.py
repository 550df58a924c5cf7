"""Choosing where dask runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
import dask.system
import dask.threaded

from gridsel.errors import GridselError, unknown
from gridsel.tiles import one_blas_thread
from gridsel.workflow.schema import Compute


@contextmanager
def scheduler(compute: Compute) -> Iterator[None]:
    """Run dask within the block on threads, on a new local cluster, or on the scheduler at an address."""
    name = compute.scheduler.strip()
    if name.lower() == "threads":
        # Given its name, dask would import the whole of distributed, which takes a quarter of a second.
        with dask.config.set(scheduler=dask.threaded.get, num_workers=compute.workers), one_blas_thread():
            yield
        return
    if name.lower() != "distributed" and ":" not in name:
        raise unknown("compute.scheduler", name, ("threads", "distributed", "tcp://HOST:PORT"))
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise GridselError(
            "A cluster needs dask.distributed. Install gridsel's extra: pip install '.[cluster]'."
        ) from None
    with ExitStack() as stack:
        address = name
        if name.lower() == "distributed":
            cluster = LocalCluster(
                host="127.0.0.1",
                n_workers=compute.workers or dask.system.CPU_COUNT,
                threads_per_worker=1,
                # The scheduler opens a web port even without a dashboard, so that is bound to loopback too.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
            address = stack.enter_context(cluster).scheduler_address
        try:
            stack.enter_context(Client(address, timeout=10))
        except (OSError, ValueError):
            raise GridselError(
                f"No dask scheduler answers at {address}. Start one, or set compute.scheduler: threads."
            ) from None
        yield
