"""How every kernel is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Full fastmath would assume that no value is NaN, and NaN is how gaps and refused models travel.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile at first use, and cache on disk. Kernels are serial: dask supplies the threads."""
    # Numba watches only the kernel's own file, but compiles in the steps and constants of others. It names each
    # cache after the function, so this gives every version of the kernels a cache of its own.
    function.__qualname__ += f"_{_VERSION}"
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # numba found no writable folder for its cache
        return numba.njit(function, **_OPTIONS)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel. It may not allocate, which spares hot loops all reference counting."""
    return numba.njit(
        function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )
