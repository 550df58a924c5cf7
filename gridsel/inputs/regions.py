"""Boxes and masks."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.geography import ROUNDING, area_weights, east_of, is_stations, outlines, positions
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import origin

Box = str | Mapping[str, Sequence[float] | None]
NAMED_BOXES: dict[str, Mapping[str, Sequence[float]]] = {
    "nino12": {"lat": (-10, 0), "lon": (270, 280)},
    "nino3": {"lat": (-5, 5), "lon": (210, 270)},
    "nino34": {"lat": (-5, 5), "lon": (190, 240)},
    "nino4": {"lat": (-5, 5), "lon": (160, 210)},
}


def _limits(box: Box) -> tuple[float, float, float, float]:
    """South, north, west, and the width eastward."""
    if isinstance(box, str):
        name = "".join(filter(str.isalnum, box.lower().replace("ñ", "n")))
        if name not in NAMED_BOXES:
            raise unknown("box", box, NAMED_BOXES)
        box = NAMED_BOXES[name]
    try:
        (south, north), (west, east) = sorted(box.get("lat") or (-90, 90)), box.get("lon") or (0, 360)
        if set(box) <= {"lat", "lon"} and -90 <= south <= north <= 90:
            return south, north, west, 360 if east - west >= 360 else (east - west) % 360
    except (AttributeError, TypeError, ValueError):
        pass
    raise GridselError(f"A box is a name or {{lat: [south, north], lon: [west, east]}} in degrees, not {box!r}.")


def region(data: xr.DataArray, box: Box) -> xr.DataArray:
    """The cells whose centres lie in a box: {"lat": [south, north], "lon": [west, east]}, or a NINO box's name.

    The box runs east from `west`, across Greenwich or the date line if need be, in either convention.
    """
    south, north, west, width = _limits(box)
    lat, lon = positions(data)
    east = east_of(west, lon)
    in_lat, in_lon = (lat >= south - ROUNDING) & (lat <= north + ROUNDING), east <= width + ROUNDING
    inside = in_lat & in_lon
    if not inside.any():
        raise GridselError(
            f"The region {box} holds no cell of {origin(data)}, which covers latitudes {float(lat.min()):g} to "
            f"{float(lat.max()):g} and longitudes {float(lon.min()):g} to {float(lon.max()):g}."
        )
    if is_stations(data):
        return data.isel({lat.dims[0]: inside.values})
    if lat.ndim == 2:
        rows, columns = (np.flatnonzero(inside.any([other])) for other in reversed(lat.dims))
        spans = {dim: slice(at[0], at[-1] + 1) for dim, at in zip(lat.dims, (rows, columns), strict=True)}
        return data.isel(spans).where(inside.isel(spans).variable)
    columns = np.flatnonzero(in_lon)
    data = data.isel({lat.dims[0]: np.flatnonzero(in_lat)})
    if width == 360:
        return data
    # A meridian that the file holds twice, as 0 and 360, is kept once.
    columns = columns[np.unique(east.values[columns].round(4), return_index=True)[1]]
    kept = lon[columns]
    # Across the file's seam, the labels are continued so that they stay in order.
    labels = kept if (np.diff(kept) > 0).all() else kept + 360 * np.round((west + east[columns] - kept) / 360)
    return data.isel({lon.dims[0]: columns}).assign_coords({lon.name: (lon.dims, labels.values, lon.attrs)})


def box_mean(data: xr.DataArray, box: Box) -> xr.DataArray:
    """An index: the area-weighted mean of the cells of a box that have data."""
    inside = region(data, box)
    lat, lon = positions(inside)
    return inside.weighted(area_weights(inside)).mean({*lat.dims, *lon.dims}, keep_attrs=True)


def mask(data: xr.DataArray, keep: str | xr.DataArray) -> xr.DataArray:
    """The data where `keep` holds, and missing elsewhere.

    `keep` is "land" or "sea", judged at each cell's centre on Natural Earth's 1:110m coasts; or a field on the
    same grid, which keeps the cells where it is neither zero nor missing.
    """
    if isinstance(keep, str):
        import shapely

        if keep.lower() not in ("land", "sea"):
            raise unknown("mask", keep, ("land", "sea"))
        lat, lon = xr.broadcast(*positions(data))
        land = shapely.intersects_xy(outlines()[0], (lon.values + 180) % 360 - 180, lat.values)
        wanted = xr.Variable(lat.dims, land == (keep.lower() == "land"))
    else:
        wanted = (on_cells_of(keep, data, None, f"The mask {origin(keep)}").fillna(0) != 0).variable.compute()
    if not wanted.any():
        raise GridselError(f"The mask leaves no cell of {origin(data)}.")
    return data.where(wanted)
