"""Choosing where dask runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
import dask.system

from gridsel.errors import GridselError, unknown
from gridsel.workflow.schema import Compute


@contextmanager
def scheduler(compute: Compute) -> Iterator[None]:
    name = compute.scheduler.strip()
    if name.lower() == "threads":
        with dask.config.set(scheduler="threads", num_workers=compute.workers):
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
        if name.lower() == "distributed":
            workers = {"n_workers": compute.workers or dask.system.CPU_COUNT, "threads_per_worker": 1}
            # The scheduler opens a web port even without a dashboard, so that is bound to loopback too.
            web = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
            name = stack.enter_context(LocalCluster(host="127.0.0.1", **workers, **web)).scheduler_address
        try:
            stack.enter_context(Client(name, timeout=10))
        except (OSError, ValueError):
            raise GridselError(
                f"No dask scheduler answers at {name}. Start one, or set compute.scheduler: threads."
            ) from None
        yield
