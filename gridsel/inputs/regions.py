"""Boxes and masks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import shapely
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.geography import ROUNDING, area_weights, east_of, is_stations, outlines, positions
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import origin
from gridsel.polygons import is_inside, is_polygon_file, read_zones

Box = str | Mapping[str, Sequence[float] | None]
NAMED_BOXES: dict[str, Mapping[str, Sequence[float]]] = {
    "nino12": {"lat": (-10, 0), "lon": (270, 280)},
    "nino3": {"lat": (-5, 5), "lon": (210, 270)},
    "nino34": {"lat": (-5, 5), "lon": (190, 240)},
    "nino4": {"lat": (-5, 5), "lon": (160, 210)},
}
# The Indian Ocean Dipole is the west of that ocean less its south-east (Saji and others, 1999).
_DIPOLE = {"lat": (-10, 10), "lon": (50, 70)}, {"lat": (-10, 0), "lon": (90, 110)}
_DIPOLE_NAMES = ("iod", "dmi")


class _Limits(NamedTuple):
    """A box, in degrees."""

    south: float
    north: float
    west: float
    width: float  # eastward, up to 360


def _limits(box: Box) -> _Limits:
    if isinstance(box, str):
        name = "".join(filter(str.isalnum, box.lower().replace("ñ", "n")))
        if name not in NAMED_BOXES:
            raise unknown("box", box, NAMED_BOXES if name in _DIPOLE_NAMES else [*NAMED_BOXES, "iod"])
        box = NAMED_BOXES[name]
    with suppress(AttributeError, TypeError, ValueError):
        south, north = sorted(box.get("lat") or (-90, 90))
        west, east = box.get("lon") or (0, 360)
        if set(box) <= {"lat", "lon"} and -90 <= south <= north <= 90:
            width = 360 if east - west >= 360 else (east - west) % 360
            return _Limits(south, north, west, width)
    raise GridselError(f"A box is a name or {{lat: [south, north], lon: [west, east]}} in degrees, not {box!r}.")


def region(data: xr.DataArray, box: Box) -> xr.DataArray:
    """Keep the cells whose centres lie in a box.

    Parameters
    ----------
    data : xarray.DataArray
        A grid or stations, with `lat` and `lon`.
    box : mapping or str
        {"lat": [south, north], "lon": [west, east]} in degrees, of which either may be left out; or "nino12",
        "nino3", "nino34" or "nino4". The box runs east from `west`, across Greenwich or the date line if need be, in
        either convention.

    Returns
    -------
    xarray.DataArray
        The cells in the box. Where it crosses the seam of a grid, the longitudes run on without a jump. Of a
        curvilinear grid, the rows and columns that touch the box are kept, with NaN outside it.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc")
    >>> gridsel.region(sst, {"lat": [-5, 5], "lon": [170, -170]}).lon.values.tolist()
    [172.5, 177.5, 182.5, 187.5]
    """
    limits = _limits(box)
    lat, lon = positions(data)
    is_in_lat = (lat >= limits.south - ROUNDING) & (lat <= limits.north + ROUNDING)
    is_in_lon = east_of(limits.west, lon) <= limits.width + ROUNDING
    is_in_box = is_in_lat & is_in_lon
    if not is_in_box.any():
        raise GridselError(
            f"The region {box} holds no cell of {origin(data)}, which covers latitudes {float(lat.min()):g} to "
            f"{float(lat.max()):g} and longitudes {float(lon.min()):g} to {float(lon.max()):g}."
        )
    if is_stations(data):
        return data.isel({lat.dims[0]: is_in_box.values})
    if lat.ndim == 2:
        return _cropped_curvilinear(data, is_in_box)
    data = data.isel({lat.dims[0]: np.flatnonzero(is_in_lat)})
    if limits.width == 360:
        return data
    return _columns_running_east(data, lon, np.flatnonzero(is_in_lon), limits.west)


def _cropped_curvilinear(data: xr.DataArray, is_in_box: xr.DataArray) -> xr.DataArray:
    row_dim, column_dim = is_in_box.dims
    rows = np.flatnonzero(is_in_box.any([column_dim]))
    columns = np.flatnonzero(is_in_box.any([row_dim]))
    spans = {row_dim: slice(rows[0], rows[-1] + 1), column_dim: slice(columns[0], columns[-1] + 1)}
    return data.isel(spans).where(is_in_box.isel(spans).variable)


def _columns_running_east(data: xr.DataArray, lon: xr.DataArray, columns: np.ndarray, west: float) -> xr.DataArray:
    """Keep some columns of a grid, in their order east of `west`."""
    degrees_east = east_of(west, lon.values)
    # A meridian that the file holds twice, as 0 and 360, is kept once.
    _, order = np.unique(degrees_east[columns].round(4), return_index=True)
    columns = columns[order]
    labels = lon.values[columns]
    is_ascending = (np.diff(labels) > 0).all()
    if not is_ascending:
        # Across the file's seam, the labels are continued so that they stay in order.
        whole_turns = np.round((west + degrees_east[columns] - labels) / 360)
        labels = labels + 360 * whole_turns
    return data.isel({lon.dims[0]: columns}).assign_coords({lon.name: (lon.dims, labels, lon.attrs)})


def boxes_of_index(box: Box, minus: Box | None = None) -> list[Box]:
    """The box whose mean makes an index, and then any whose mean is taken from that."""
    if not isinstance(box, str) or box.strip().lower() not in _DIPOLE_NAMES:
        return [box] if minus is None else [box, minus]
    if minus is not None:
        raise GridselError(f"{box} is a difference of two boxes already, so it takes no minus.")
    return list(_DIPOLE)


def box_mean(data: xr.DataArray, box: Box, minus: Box | None = None) -> xr.DataArray:
    """Make an index from a field: the area-weighted mean over a box, or the difference of two.

    Parameters
    ----------
    data : xarray.DataArray
        A grid, or stations, which all weigh the same; with `lat` and `lon`.
    box : mapping or str
        {"lat": [south, north], "lon": [west, east]} in degrees, of which either may be left out; or "nino12",
        "nino3", "nino34" or "nino4". The box runs east from `west`, across Greenwich or the date line if need be.
        "iod" is the Indian Ocean Dipole: 50-70°E, 10°S-10°N, less 90-110°E, 10°S-0°.
    minus : mapping or str, default None
        A second box, whose mean is subtracted.

    Returns
    -------
    xarray.DataArray
        At each step, the mean of the cells that have a value and whose centres lie in the box. It keeps the other
        dimensions and the attributes of `data`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc")
    >>> nino34 = gridsel.box_mean(sst, "nino34")
    >>> nino34.dims
    ('time',)
    >>> nino34.values[:3].round(1)
    array([-0.3,  0.7, -0.7])
    """
    first, *second = (_mean_in(data, one) for one in boxes_of_index(box, minus))
    return first.copy(data=first.data - second[0].data) if second else first


def _mean_in(data: xr.DataArray, box: Box) -> xr.DataArray:
    inside = region(data, box)
    lat, lon = positions(inside)
    cell_dims = {*lat.dims, *lon.dims}
    return inside.weighted(area_weights(inside)).mean(cell_dims, keep_attrs=True)


def mask(data: xr.DataArray, keep: str | os.PathLike[str] | xr.DataArray) -> xr.DataArray:
    """Keep the land, the sea, or the cells of your own polygons or mask, and make the others missing.

    Parameters
    ----------
    data : xarray.DataArray
        A grid or stations, with `lat` and `lon`.
    keep : {"land", "sea"}, path or xarray.DataArray
        Land and sea are judged at each cell's centre, on Natural Earth's 1:110m coasts. So are the polygons of
        GeoJSON, a shapefile or a GeoPackage. A field on the same grid keeps the cells where it is neither zero nor
        missing.

    Returns
    -------
    xarray.DataArray
        Shaped as `data` is, with NaN in the cells that are not kept.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc").isel(time=0, drop=True)
    >>> int(sst.count()), int(gridsel.mask(sst, "sea").count())
    (450, 420)
    >>> int(gridsel.mask(sst, sst.lat > 0).count())
    308
    """
    if isinstance(keep, os.PathLike) or (isinstance(keep, str) and is_polygon_file(keep)):
        is_kept = _is_in_polygons(data, keep)
    elif isinstance(keep, str):
        is_kept = _is_land_or_sea(data, keep)
    else:
        on_same_cells = on_cells_of(keep, data, None, f"The mask {origin(keep)}")
        is_kept = (on_same_cells.fillna(0) != 0).variable.compute()
    if not is_kept.any():
        raise GridselError(f"The mask leaves no cell of {origin(data)}.")
    return data.where(is_kept)


def _is_in_polygons(data: xr.DataArray, path: str | os.PathLike[str]) -> xr.Variable:
    lat, lon = xr.broadcast(*positions(data))
    is_kept = np.zeros(lat.shape, bool)
    for shape in read_zones(path).values():
        is_kept |= is_inside(shape, lat.values, lon.values)
    return xr.Variable(lat.dims, is_kept)


def _is_land_or_sea(data: xr.DataArray, surface: str) -> xr.Variable:
    if surface.lower() not in ("land", "sea"):
        raise unknown("mask", surface, ("land", "sea"))
    lat, lon = xr.broadcast(*positions(data))
    is_land = xr.Variable(lat.dims, is_on_land(lat.values, lon.values))
    return is_land if surface.lower() == "land" else ~is_land


def is_on_land(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    land, _ = outlines()
    lon_within_180 = (lon + 180) % 360 - 180
    return shapely.intersects_xy(land, lon_within_180, lat)
