"""Results on their way into an output folder."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xarray as xr

from gridsel.geography import names_dim
from gridsel.io.cpt_export import suits_cpt, write_cpt_probabilities
from gridsel.io.results import SlabFile, opened_result, station_table, write_csv, write_netcdf
from gridsel.report.outlooks import outlook_table
from gridsel.report.records import record_table
from gridsel.results.kinds import TITLES, Kind
from gridsel.results.record import Record
from gridsel.tiles import in_memory
from gridsel.verification.slabs import Keep

# A larger result waits on disk for the end of its season.
_HELD_BYTES = 30e6

# From the name of a file to the path at which to write it.
Draft = Callable[[str], Path]


def _give_back_memory() -> None:
    """Linux's allocator keeps what threads have freed, which on a large map is nearly half of all that a run holds."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def within(prefix: str, draft: Draft) -> Draft:
    return lambda name: draft(f"{prefix}{name}")


class Shelf:
    """One season's results by their kind. Close it before the drafts take their places."""

    def __init__(self, draft: Draft, stamped: Callable[[xr.Dataset], xr.Dataset]) -> None:
        self.results: dict[str, xr.Dataset] = {}
        self._draft = draft
        self._stamped = stamped
        self._paths: dict[str, Path] = {}
        self._hindcast: SlabFile | None = None

    def put(self, result: xr.Dataset) -> None:
        """It replaces any earlier result of its kind, from which it may have been made."""
        kind = Record.of(result).kind
        _give_back_memory()
        result = in_memory(result).load()
        if kind in self.results:
            self.results.pop(kind).close()
        if result.nbytes > _HELD_BYTES or kind in self._paths:
            self._write(result)
            result = opened_result(self._paths[kind], cache=False)
        self.results[kind] = result
        _give_back_memory()

    def hindcast_keeper(self, outline: xr.Dataset) -> Keep:
        path = self._draft(f"{Kind.HINDCAST}.nc")
        self._hindcast = SlabFile.create(self._stamped(outline), path, TITLES[Kind.HINDCAST])
        return self._hindcast.write

    def save(self) -> None:
        for kind, result in self.results.items():
            if kind not in self._paths:
                self._write(result)
            _save_as_text(result, self._draft)
        if self._hindcast:
            with opened_result(self._hindcast.path, cache=False) as past:
                _save_as_text(past, self._draft)

    def close(self) -> None:
        for result in self.results.values():
            result.close()
        _give_back_memory()

    def _write(self, result: xr.Dataset) -> None:
        kind = Record.of(result).kind
        if kind not in self._paths:
            self._paths[kind] = self._draft(f"{kind}.nc")
        write_netcdf(self._stamped(result), self._paths[kind], TITLES[kind])


def save(result: xr.Dataset, draft: Draft) -> None:
    """One result under the name of its kind, in every format that suits it."""
    kind = Record.of(result).kind
    write_netcdf(result, draft(f"{kind}.nc"), TITLES[kind])
    _save_as_text(result, draft)


def _save_as_text(result: xr.Dataset, draft: Draft) -> None:
    kind = Record.of(result).kind
    table = station_table(result)
    if table is not None:
        write_csv(table, draft(f"{kind}.csv"))
    if kind == Kind.FORECAST and names_dim(result):
        write_csv(outlook_table(result), draft("outlook.csv"))
    if kind == Kind.LEADS:
        write_csv(result.to_dataframe(["season", "lead"]).reset_index(), draft("leads.csv"))
    if kind == Kind.RECORD:
        write_csv(record_table(result), draft("record.csv"))
    if kind in (Kind.FORECAST, Kind.HINDCAST) and suits_cpt(result):
        write_cpt_probabilities(result, draft(f"{kind}_cpt.tsv"))
