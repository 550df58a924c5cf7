"""Matrix products keep to one thread while gridsel's tasks run, and get their threads back afterwards."""

import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

from gridsel.tiles import CellJob, in_memory, map_cells
from gridsel.workflow.schedulers import scheduler
from gridsel.workflow.schema import Compute


def blas_threads():
    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=0)


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, user_api="blas"):
        if blas_threads() != 2:
            pytest.skip("the threads of this NumPy's matrix library cannot be set")
        yield


@pytest.mark.parametrize("is_chunked", [False, True])
def test_tasks_get_one_thread_each(is_chunked):
    def fill(tile, out):
        out["threads"][:] = blas_threads()

    predictand = xr.DataArray(np.zeros((10, 256)), dims=("year", "cell"))
    job = CellJob(fill, {"threads": int}, cost=1e6)
    maps = in_memory(map_cells(job, predictand.chunk() if is_chunked else predictand, []))
    assert (maps["threads"] == 1).all()
    assert blas_threads() == 2


def test_a_run_with_one_worker_has_one_thread():
    with scheduler(Compute(workers=1)):
        assert blas_threads() == 1
    assert blas_threads() == 2
