"""Opening NetCDF, Zarr and GRIB, with nothing decoded and nothing read yet."""

import atexit
import codecs
import locale
import mmap
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from gridsel.errors import GridselError
from gridsel.io.system_numbers import grib_system


def netcdf_store(path: Path, mode: str = "r") -> xr.backends.NetCDF4DataStore:
    """Make a store for xarray to read or write. The file is opened again whenever it is needed, on any worker."""
    manager: Any = xr.backends.CachingFileManager(_NetCDF, str(path.absolute()), mode=mode)
    return xr.backends.NetCDF4DataStore(manager, mode=mode)


@contextmanager
def opened_to_write(path: Path) -> Iterator[netCDF4.Dataset]:
    """An existing file, whose values are written as they are. No other thread may use the library meanwhile."""
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    with NETCDF4_PYTHON_LOCK, _NetCDF(str(path), "r+") as file:
        file.set_auto_maskandscale(False)
        yield file


def _path_encoding() -> tuple[str, str]:
    """netcdf-c reads a path on Windows in the ANSI code page, though Python's own paths there are in UTF-8."""
    if sys.platform == "win32":
        return locale.getencoding(), "strict"
    return sys.getfilesystemencoding(), "surrogateescape"


# netCDF4 takes only a codec's name, and no built-in one keeps the bytes of a path that the locale cannot spell. Nor can
# the path be respelt beforehand: netCDF4 would not find it, and would make a new file in place of one to be written to.
_PATH_CODEC = codecs.CodecInfo(
    lambda path, errors="": (path.encode(*_path_encoding()), len(path)),
    lambda path, errors="": (bytes(path).decode(*_path_encoding()), len(path)),
)
_find_codec = {"netcdf_path": _PATH_CODEC}.get
codecs.register(_find_codec)
# Otherwise the registry keeps this module until too late in Python's exit, when closing a file prints an error.
atexit.register(codecs.unregister, _find_codec)


class _NetCDF(netCDF4.Dataset):
    """A file that is opened by its path, whatever letters that has."""

    def __init__(self, path: str, mode: Any) -> None:
        try:
            super().__init__(path, mode, encoding="netcdf_path")
        except UnicodeEncodeError as error:
            raise GridselError(
                f"The NetCDF library cannot open {path}, as this computer's code page lacks '{path[error.start]}'. "
                "Use a file and a folder without that letter. For downloads, name such a folder in GRIDSEL_CACHE."
            ) from None
        except UnicodeDecodeError:
            # netCDF4 failed to open the file, and then to put its path, as UTF-8, into the error.
            raise OSError("the NetCDF library could not open it") from None

    def filepath(self, encoding: str | None = None) -> str:
        return super().filepath("netcdf_path")


def open_raw(path: Path, kind: str) -> list[xr.Dataset]:
    """Open a file as one Dataset or, for GRIB, as one for each set of variables that share their axes."""
    try:
        if kind == "GRIB":
            return _open_grib(path)
        if kind == "Zarr":
            return [xr.open_dataset(path, engine="zarr", decode_cf=False, cache=False, consolidated=False)]
        _check_not_cut_short(path)
        return [xr.open_dataset(netcdf_store(path), engine="store", decode_cf=False, cache=False)]
    except ImportError:
        extra = kind.lower()
        raise GridselError(f"{path} is {kind}. Install gridsel with its extra: pip install '.[{extra}]'.") from None
    except (OSError, ValueError, IndexError, TypeError, KeyError, RuntimeError, EOFError):
        raise GridselError(f"{path} is cut short, damaged, or not {kind}.") from None


def _check_not_cut_short(path: Path) -> None:
    if _is_classic(path):
        with opened_to_read(path) as file:
            for variable in file.variables.values():
                if variable.size:
                    last_element = (-1,) * variable.ndim
                    variable[last_element]


def _is_classic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"CDF"


@contextmanager
def opened_to_read(path: Path) -> Iterator[netCDF4.Dataset]:
    """A file whose values are read as they are stored. No other thread may use the library meanwhile."""
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    with NETCDF4_PYTHON_LOCK, _opened_whole(path) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        yield file


def _opened_whole(path: Path) -> netCDF4.Dataset:
    if not _is_classic(path):
        return _NetCDF(str(path), "r")
    # From disk, netCDF4 reads what a classic file has lost as zeros. From memory, it raises an error.
    with path.open("rb") as file:
        return netCDF4.Dataset("in memory", memory=mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _open_grib(path: Path) -> list[xr.Dataset]:
    import cfgrib
    from eccodes import GribInternalError

    # Without an empty indexpath, cfgrib writes an index beside the user's file.
    settings = {"indexpath": "", "errors": "raise"}
    try:
        system = grib_system(path)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            datasets = cfgrib.open_datasets(
                str(path), backend_kwargs=settings, decode_times=False, decode_timedelta=False
            )
    except GribInternalError as error:
        raise ValueError(str(error)) from None
    return [dataset.reset_coords().assign_attrs(system) for dataset in datasets]
