import json

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gridsel
from gridsel.io.boundaries import read_boundaries


def geojson(path, shapes, **columns):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shape),
            "properties": {name: values[place] for name, values in columns.items()},
        }
        for place, shape in enumerate(shapes)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def globe(west=0):
    lat, lon = np.arange(87.5, -90, -5), west + np.arange(0, 360, 5.0)
    return xr.DataArray(np.random.default_rng(0).normal(size=(36, 72)), {"lat": lat, "lon": lon}, attrs={"units": "K"})


def finely_sampled(field, shape):
    west, south, east, north = shape.bounds
    steps = (np.arange(700) + 0.5) / 700
    lon, lat = np.meshgrid(west + steps * (east - west), south + steps * (north - south))
    inside = shapely.contains_xy(shape, lon, lat)
    rows = np.floor((90 - lat[inside]) / 5).astype(int)
    columns = np.round((lon[inside] - float(field.lon[0])) / 5).astype(int) % 72
    return np.average(field.values[rows, columns], weights=np.cos(np.deg2rad(lat[inside])))


def ring(lon, lat, size):
    """A lopsided polygon with a hole."""
    outer = np.array([[-1, -0.8], [0.9, -1], [0.3, 0.1], [1, 1], [-0.7, 0.6]])
    hole = np.array([[-0.5, -0.4], [0, -0.5], [-0.2, 0.2]])
    return shapely.Polygon(outer * size + [lon, lat], [hole * size + [lon, lat]])


def wrapped(shape):
    return shapely.transform(shape, lambda points: np.column_stack([(points[:, 0] + 180) % 360 - 180, points[:, 1]]))


@given(
    lon=st.sampled_from([0, 2.5, 180, 177.5, -100]),
    lat=st.sampled_from([0, -42, 65]),
    size=st.sampled_from([0.001, 1, 20]),
    west=st.sampled_from([0, -180]),
    is_wrapped=st.booleans(),
)
def test_means_are_those_of_a_fine_sampling(lon, lat, size, west, is_wrapped, tmp_path):
    shape, field = ring(lon, lat, size), globe(west)
    path = geojson(tmp_path / "zone.geojson", [wrapped(shape) if is_wrapped else shape])
    assert gridsel.zone_means(field, path).item() == pytest.approx(finely_sampled(field, shape), abs=0.005)


def test_a_zone_cut_at_the_date_line_a_whole_band_and_a_curvilinear_grid(tmp_path):
    field = globe()
    halves = shapely.MultiPolygon([shapely.box(171, 1, 180, 13), shapely.box(-180, 1, -168, 13)])
    path = geojson(tmp_path / "zones.json", [halves, shapely.box(-180, -10, 180, 10)])
    expected = [finely_sampled(field, shapely.box(171, 1, 192, 13)), field.sel(lat=slice(10, -10)).mean()]
    np.testing.assert_allclose(gridsel.zone_means(field.T.chunk(), path), expected, atol=0.002)
    np.testing.assert_allclose(gridsel.zone_means(curvilinear(field), path), expected, atol=0.02)


@pytest.mark.parametrize(("suffix", "crs", "lon"), [("shp", 32735, 27), ("gpkg", 3832, 180), ("geojson", 3857, 0)])
def test_any_format_and_projection(suffix, crs, lon, tmp_path):
    shapes = [ring(lon, -20, 4), ring(lon, -10, 3)]
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    projected = shapely.transform(shapely.segmentize(shapes, 0.05), lambda points: np.column_stack(project(*points.T)))
    path, names = tmp_path / f"zones.{suffix}", np.array(["Süd", "North"], object)
    options = {"fields": ["Label"], "crs": f"EPSG:{crs}", "geometry_type": "Polygon", "encoding": "UTF-8"}
    pyogrio.raw.write(str(path), shapely.to_wkb(projected), [names], **options)
    means = gridsel.zone_means(globe(), path)
    assert means.zone.values.tolist() == ["Süd", "North"]
    np.testing.assert_allclose(means, [finely_sampled(globe(), shape) for shape in shapes], atol=0.005)
    kept = gridsel.mask(globe(), path).stack(cell=["lat", "lon"]).dropna("cell")
    centres = [(x, y) for y in globe().lat.values for x in np.arange(-90, 270, 5)]
    assert len(kept) == shapely.intersects_xy(shapely.union_all(shapes), centres).sum() > 0


@pytest.mark.parametrize("units", ["mm", "K"])
def test_a_missing_station_does_not_move_its_zone(units, tmp_path):
    time = xr.date_range("2000", periods=120, freq="MS")
    weather = np.random.default_rng(0).gamma(4, 1, (120, 1))
    usual = np.array([10, 50, 300, 7]) * np.where(time.month.values[:, None] > 6, [1, 1, 1, 1], [3, 1, 0.1, 1])
    coords = {"time": time, "lat": ("station", [1, 2, 3, 50]), "lon": ("station", [359, 1, 2, 2])}
    values = usual * weather if units == "mm" else usual + weather
    whole = xr.DataArray(values, coords, ("time", "station"), attrs={"units": units})
    with_gaps = whole.copy()
    with_gaps[70:, 2] = with_gaps[:30, 0] = with_gaps[100] = np.nan
    means = gridsel.zone_means(with_gaps, geojson(tmp_path / "zone.json", [shapely.box(-5, 0, 5, 5)]))
    np.testing.assert_allclose(means[:, 0], whole[:, :3].mean("station").where(time != time[100]), rtol=1e-7)


def test_features_that_share_a_name_are_one_zone(tmp_path):
    boxes = [shapely.box(2.5, 0, 7.5, 5), shapely.box(22.5, 0, 27.5, 5), shapely.box(12.5, 0, 17.5, 5)]
    path = geojson(tmp_path / "zones.json", boxes, group=["b", "a", "b"], ID=[7, 8, 9])
    row = globe().sel(lat=2.5)
    means = gridsel.zone_means(globe(), path, "GROUP").to_series().to_dict()
    assert means == pytest.approx({"b": row.sel(lon=[5, 15]).mean().item(), "a": row.sel(lon=25).item()})
    assert gridsel.zone_means(globe(), path).zone.values.tolist() == ["7", "8", "9"]


def test_bad_polygons_and_empty_zones_are_named(tmp_path):
    north = globe()[:10]
    (tmp_path / "cut.geojson").write_text('{"type": "FeatureCollection", "features": [{"ty')
    (tmp_path / "text.shp").write_text("no shapefile")
    cases = {
        "There is no file": tmp_path / "absent.gpkg",
        "cut.geojson is not a whole": tmp_path / "cut.geojson",
        "text.shp is not a whole": tmp_path / "text.shp",
        "holds no polygons": geojson(tmp_path / "none.json", []),
        "a point or a line": geojson(tmp_path / "point.json", [shapely.Point(0, 60)]),
        "not in degrees": geojson(tmp_path / "metres.json", [shapely.box(5e5, 7e6, 6e5, 8e6)]),
        "Zone 2 of .* holds no cell": geojson(tmp_path / "far.json", [ring(0, 60, 3), ring(0, -60, 3)]),
    }
    for message, path in cases.items():
        with pytest.raises(gridsel.GridselError, match=message):
            gridsel.zone_means(north, path)
    with pytest.raises(gridsel.GridselError, match=r"Zone 2 of .* has no value"):
        gridsel.zone_means(globe().where(globe().lat > 0), tmp_path / "far.json")


def test_the_dipole_is_a_difference_of_two_boxes():
    west, east = {"lat": [-10, 10], "lon": [50, 70]}, {"lat": [-10, 0], "lon": [90, 110]}
    expected = gridsel.box_mean(globe(), west) - gridsel.box_mean(globe(), east)
    assert gridsel.box_mean(globe(), "IOD") == gridsel.box_mean(globe(), west, minus=east) == expected


YEARS = np.arange(1981, 2021)


def gauges(values, units="mm"):
    """Yearly values at stations that all lie in `one_zone`."""
    position = ("station", np.linspace(1, 2, values.shape[1]))
    coords = {"year": YEARS, "lat": position, "lon": position}
    return xr.DataArray(values, coords, ("year", "station"), attrs={"units": units})


@pytest.fixture
def one_zone(tmp_path):
    return geojson(tmp_path / "zone.json", [shapely.box(0, 0, 5, 5)])


@pytest.mark.parametrize("units", ["mm", "K"])
@pytest.mark.parametrize("factor", [3, -1, np.nan])
def test_years_after_a_station_s_first_ten_change_no_earlier_value(units, factor, one_zone):
    values = np.random.default_rng(0).gamma(4, [20, 50, 90], (40, 3))
    values[:12, 0] = values[[3, 17, 23], 1] = values[20:26, 2] = np.nan
    before = gridsel.zone_means(gauges(values, units), one_zone)
    values[25:, 0] *= factor
    after = gridsel.zone_means(gauges(values, units), one_zone)
    np.testing.assert_allclose(after[:25], before[:25], rtol=1e-12)


def test_a_zone_has_the_level_of_all_its_stations_and_not_of_the_first(one_zone):
    values = np.random.default_rng(0).gamma(4, [20, 50, 90], (40, 3))
    values[:12, 1:] = np.nan
    means = gridsel.zone_means(gauges(values), one_zone)
    np.testing.assert_allclose(means[12:, 0], values[12:].mean(axis=1))


def test_stations_that_open_during_a_long_gap_are_linked_to_the_old_one_later(one_zone):
    whole = np.random.default_rng(0).gamma(4, 1, (40, 1)) * [20, 50, 90]
    values = whole.copy()
    values[12:27, 0] = values[:12, 1:] = np.nan
    np.testing.assert_allclose(gridsel.zone_means(gauges(values), one_zone)[:, 0], whole.mean(axis=1), rtol=1e-6)


@pytest.mark.parametrize("shower", [0, 2])
def test_a_station_that_is_seldom_wet_is_not_scaled_up_when_left_alone(shower, one_zone):
    values = np.random.default_rng(0).gamma(4, [0, 5], (40, 2))
    values[30] = shower, np.nan
    assert gridsel.zone_means(gauges(values), one_zone).sel(year=2011).item() == pytest.approx(shower)


def test_a_desert_station_that_is_left_alone_does_not_dry_its_zone(one_zone):
    whole = np.random.default_rng(0).gamma(4, 1, (40, 1)) * [2, 500]
    values = whole.copy()
    values[25:, 1] = np.nan
    np.testing.assert_allclose(gridsel.zone_means(gauges(values), one_zone)[:, 0], whole.mean(axis=1), rtol=1e-6)


def africa():
    """A grid of whole degrees from the Gulf of Guinea to the Sahel."""
    return xr.DataArray(np.ones((21, 31)), {"lat": np.arange(-5.0, 16), "lon": np.arange(-10.0, 21)})


def curvilinear(field):
    lat, lon = xr.broadcast(field.lat, field.lon)
    return xr.DataArray(field.values, {"lat": (("j", "i"), lat.values), "lon": (("j", "i"), lon.values)}, ("j", "i"))


@pytest.mark.parametrize("layout", [xr.DataArray.transpose, curvilinear])
def test_a_zone_is_not_given_the_value_of_a_sliver(layout, tmp_path):
    beyond_the_edge = geojson(tmp_path / "east.json", [shapely.box(20, 8, 30, 12)], name=["Darfur"])
    with pytest.raises(gridsel.GridselError, match=r"Zone Darfur of .*east.json .* only 5(\.\d)?% of its area"):
        gridsel.zone_means(layout(africa()), beyond_the_edge)
    one_country = africa().where(africa().lon <= 0)
    beyond_the_border = geojson(tmp_path / "next.json", [shapely.box(0, 8, 20, 12)])
    with pytest.raises(gridsel.GridselError, match=r"only 2.5% of its area"):
        gridsel.zone_means(layout(one_country), beyond_the_border)


@pytest.mark.parametrize("layout", [xr.DataArray.transpose, curvilinear])
def test_coasts_and_the_edge_of_a_grid_cost_no_zone(layout, tmp_path, caplog):
    mostly_sea, small_and_outside = shapely.box(-8, -5, 3, 5.7), shapely.box(20.45, 8, 21, 8.4)
    path = geojson(tmp_path / "zones.json", [mostly_sea, small_and_outside, shapely.box(15, 8, 24, 12)])
    np.testing.assert_allclose(gridsel.zone_means(layout(gridsel.mask(africa(), "land")), path), 1)
    assert not caplog.text


def test_a_zone_that_is_mostly_off_the_grid_is_named(tmp_path, caplog):
    path = geojson(tmp_path / "east.json", [shapely.box(18, 8, 28, 12)], name=["Ouaddai"])
    assert gridsel.zone_means(africa(), path).item() == pytest.approx(1)
    assert "Ouaddai (25%)" in caplog.text


IN_A_ROW = [shapely.box(west, 8, west + 2, 10) for west in range(0, 10, 2)]


@pytest.mark.parametrize(
    ("file", "encoding", "is_declared", "name"),
    [
        ("z.shp", "UTF-8", False, "Thiès"),
        ("z.shp", "cp1252", False, "Thiès"),
        ("z.shp", "cp1251", True, "Чуй"),
        ("z.geojson", "UTF-8", False, "Чуй"),
        ("z.geojson", "cp1252", False, "Cœur d\N{RIGHT SINGLE QUOTATION MARK}Éwé"),
    ],
)
def test_names_in_the_usual_encodings(file, encoding, is_declared, name, tmp_path):
    path = tmp_path / file
    if path.suffix == ".shp":
        options = {"fields": ["name"], "crs": "EPSG:4326", "geometry_type": "Polygon", "encoding": encoding}
        pyogrio.raw.write(str(path), shapely.to_wkb(IN_A_ROW[:1]), [np.array([name], object)], **options)
        if not is_declared:
            path.with_suffix(".cpg").unlink()
    else:
        geojson(path, IN_A_ROW[:1], name=["?"])
        path.write_text(path.read_text().replace("?", name), encoding)
    assert gridsel.zone_means(africa(), path).zone.item() == name
    assert gridsel.mask(africa(), path).count() == 9
    assert shapely.from_wkt(read_boundaries(path)).length == 8


def test_names_in_no_known_encoding_are_refused(tmp_path):
    path = geojson(tmp_path / "z.json", IN_A_ROW[:1], name=["?"])
    path.write_bytes(path.read_bytes().replace(b"?", b"\x81\x8d"))
    with pytest.raises(gridsel.GridselError, match=r"z.json .* UTF-8"):
        gridsel.zone_means(africa(), path)


def test_districts_of_one_name_in_two_provinces_are_not_merged(tmp_path):
    path = geojson(tmp_path / "z.json", IN_A_ROW, district=["Bole", "A", "B", "C", "Bole"], province=list("WWWEE"))
    with pytest.raises(gridsel.GridselError, match=r"2 places called Bole, .* differ in province"):
        gridsel.zone_means(africa(), path, "district")
    assert gridsel.zone_means(africa(), path).sizes["zone"] == 5
    assert gridsel.mask(africa(), path).count() == 33


@pytest.mark.parametrize(
    ("names", "districts", "shapes", "is_named"),
    [
        ("XYXYX", "abcde", IN_A_ROW, True),
        ("XABCX", "abcda", IN_A_ROW, True),
        ("ABCXX", "abcde", [*IN_A_ROW[:4], shapely.box(6, 3, 7, 4)], True),
        ("XXABC", "abcde", IN_A_ROW, False),
    ],
    ids=["groups", "exclave", "island", "neighbours"],
)
def test_parts_are_joined_by_name_with_a_word_if_they_lie_apart(names, districts, shapes, is_named, tmp_path, caplog):
    path = geojson(tmp_path / "z.json", shapes, zone=names, district=districts, area=range(5))
    assert gridsel.zone_means(africa(), path, "zone").zone.values.tolist() == list(dict.fromkeys(names))
    assert ("share a name: X" in caplog.text) == is_named
