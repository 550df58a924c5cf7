from itertools import combinations

import cartopy.crs as ccrs
import numpy as np
import pytest
import shapely
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.text import Text

import gridsel
from gridsel import with_price
from gridsel.plots.canvas import Canvas
from gridsel.plots.gallery import gallery
from gridsel.plots.labels import place_labels
from gridsel.plots.lines import lines_to_draw
from gridsel.plots.outlook import outlook_map, verification_map
from gridsel.plots.selection import model_map
from gridsel.plots.style import MODEL_COLOURS, NO_DATA
from samples import labelled, regression

ROW, COLUMN = np.meshgrid(np.arange(6.0), np.arange(8.0), indexing="ij")
DOMAINS = {
    "global": {"lat": np.linspace(75, -75, 6), "lon": np.arange(22.5, 360, 45)},
    "date line": {"lat": np.arange(6.0) * 5, "lon": [-175.0, -165, -155, -145, 145, 155, 165, 175]},
    "polar": {"lat": np.arange(60.0, 90, 5), "lon": np.arange(0.0, 360, 45)},
    "curvilinear": {
        "lat": (("y", "x"), 2 * ROW + 0.3 * COLUMN),
        "lon": (("y", "x"), (355 + 2 * COLUMN - 0.3 * ROW) % 360),
    },
    "stations": {"lat": ("station", ROW.ravel() - 30), "lon": ("station", COLUMN.ravel() + 20)},
}


def inputs(domain, names):
    predictand, predictors = labelled(*regression(count=len(names), cells=48, signal=1))
    predictand[:, 9] = np.nan
    dims = {"curvilinear": ("y", "x"), "stations": ("station",)}.get(domain, ("lat", "lon"))
    values = predictand.values.reshape(30, *((6, 8) if len(dims) == 2 else (48,)))
    field = xr.DataArray(values, {"year": predictand.year, **DOMAINS[domain]}, ("year", *dims), "cost in $ and $\\oops")
    return field, dict(zip(names, predictors.values(), strict=True))


def painted(figure, canvas, result):
    """The colour at each cell's centre in the figure's first map."""
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    _, lat, lon = (array.values.ravel() for array in xr.broadcast(result.status, result.lat, result.lon))
    points = canvas.frame.projection.transform_points(ccrs.PlateCarree(), lon, lat)[:, :2]
    x, y = figure.axes[0].transData.transform(points).astype(int).T
    return pixels[y, x]


def words_of(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.mark.parametrize("name", ["temperature", "rainfall"])
def test_the_outlook_is_blue_where_it_is_cold_or_wet(name):
    field, predictors = inputs("global", ["a"])
    predictors["a"][-1] = 2
    rises = field.lon > 180
    field = (50 + field + 5 * predictors["a"] * (2 * rises - 1)).rename(name)
    issued = gridsel.forecast(field, predictors, 2000)
    canvas = Canvas(issued)
    canvas._lines = []
    figure = outlook_map(issued, canvas)
    red, _, blue = painted(figure, canvas, issued).reshape(6, 8, 3)[2:4].T
    should_be_blue = rises if name == "rainfall" else ~rises
    assert (blue - red)[should_be_blue].min() > 0.2 and (red - blue)[~should_be_blue].min() > 0.2
    bars = {axes.get_xlabel(): axes.collections[-1].cmap(0.5) for axes in figure.axes[1:]}
    red, _, blue, _ = bars["Above normal, %" if name == "rainfall" else "Below normal, %"]
    assert blue > red


def test_figures_say_how_their_skill_was_measured():
    field, predictors = inputs("global", ["a"])
    ways = {"Cross-validated skill": {}, "Past-only skill": {"scheme": "past"}, "Inflated skill": {"select_once": True}}
    for words, options in ways.items():
        skill = gridsel.score(gridsel.hindcast(field, predictors, "aicc", **options))
        figures = gallery({"skill": skill})
        assert words in words_of(figures["skill"]())
        for draw in figures.values():
            text = words_of(draw()).lower()
            assert "honest" not in text and ("selected once" in text) == ("select_once" in options)


@pytest.mark.parametrize(
    ("base_period", "reference", "words"),
    [
        (None, "climatology", "against the climatology of all training years, not this outlook's base period"),
        ((1971, 1990), "climatology", "against the 1971-1990 normal, not"),
        ((1980, 1999), "trend", "against a trend alone, not"),
        ((1980, 1999), "climatology", None),
    ],
)
def test_an_outlook_says_if_its_skill_is_against_another_normal(base_period, reference, words):
    field, predictors = inputs("global", ["a"])
    skill = gridsel.score(gridsel.hindcast(field[:-1], predictors, base_period=base_period), reference)
    issued = gridsel.with_skill(gridsel.forecast(field, predictors, 2000, base_period=(1980, 1999)), skill)
    text = words_of(outlook_map(issued))
    assert words in text if words else "Skill is against" not in text
    assert "left grey in the outlook" in words_of(verification_map(gridsel.verify(issued, field)))


@pytest.mark.parametrize("domain", DOMAINS)
def test_each_cell_is_painted_in_its_place_in_its_model_s_colour(domain):
    maps = gridsel.select(*inputs(domain, ["a", "b"]), "aic")
    canvas = Canvas(maps)
    canvas._lines = []
    expected = [to_rgb([*MODEL_COLOURS, NO_DATA][mask]) for mask in maps.model_aic.values.ravel()]
    np.testing.assert_allclose(painted(model_map(maps, canvas=canvas), canvas, maps), expected, atol=0.01)


def test_each_result_is_drawn_on_its_own_grid():
    maps, issued = gridsel.select(*inputs("global", ["a"])), gridsel.forecast(*inputs("stations", ["a"]), 2000)
    assert not gallery({"selection": maps, "forecast": issued})["outlook"]().axes[0].images
    with pytest.raises(gridsel.GridselError, match="another kind"):
        gallery({"skill": maps})


def assert_text_is_whole(name, figure):
    figure.canvas.draw()
    hidden = {id(text) for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) for text in axis.findobj(Text)}
    ticks = [
        text
        for axes in figure.axes
        for axis in (axes.xaxis, axes.yaxis)
        if axis.get_visible()
        for text in (axis.label, *(tick.label1 for tick in axis._update_ticks()))
    ]
    texts = [text for text in figure.findobj(Text) if id(text) not in hidden] + ticks
    boxes = [(text, text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()]
    assert boxes
    for place, (text, box) in enumerate(boxes):
        assert figure.bbox.contains(box.x0, box.y0) and figure.bbox.contains(box.x1, box.y1), (name, text)
        for other, second in boxes[:place]:
            assert text.get_rotation() % 90 or not box.padded(-1).overlaps(second), (name, text, other)


@pytest.mark.parametrize(("domain", "count"), [("global", 2), ("date line", 10), ("curvilinear", 3), ("stations", 10)])
def test_no_text_is_clipped_or_overlaps(domain, count):
    names = ["_NINO3.4 $x^$", "Indian Ocean Dipole, September to November", *map(str, range(8))][:count]
    data, methods = inputs(domain, names), ["aicc", "split_backward"]
    maps, skill = (
        gridsel.select(*data, methods),
        gridsel.score(gridsel.hindcast(data[0][:-1], data[1], "aicc"), resamples=20),
    )
    results = {"selection": maps, "comparison": gridsel.compare(maps), "skill": with_price(skill, skill)}
    results |= {"noise": gridsel.noise_test(*data, methods, surrogates=9), "diagnostics": gridsel.diagnose(*data)}
    results["forecast"] = gridsel.with_skill(gridsel.forecast(*data, 2000, "aicc"), skill)
    results["forecast"].attrs["base_period"] = "1971-1990"
    for name, draw in gallery(results).items():
        assert_text_is_whole(name, draw())


def test_a_country_s_map_has_its_lakes_and_islands_and_all_of_its_boundary():
    cells = xr.Dataset(coords={"lat": np.arange(-11.5, 0), "lon": np.arange(29.5, 41)})
    frame = Canvas(cells).frame
    shores = shapely.MultiLineString(lines_to_draw(frame, None)[0].segments)
    victoria, zanzibar = frame.project(np.array([33.0, 39.35]), np.array([-1.2, -6.15]))
    assert (
        shapely.polygonize([shores]).contains(shapely.Point(zanzibar)) and shores.distance(shapely.Point(victoria)) < 1
    )
    wider = Canvas(cells, "LINESTRING (28 -13, 43 1)").frame.extent
    assert wider.right - wider.left > 15 and wider.bottom < -13 and wider.top > 1


def test_labels_cover_neither_each_other_nor_the_edge():
    points = np.array([[1, 1], [1.02, 1], [1, 1.02], [1.01, 1.01], [1.01, 1], [3.99, 2]])
    placed = place_labels(["Gaborone"] * 6, points, np.array([4, 4]), beside=True)
    assert 2 < len(placed) < 6 and placed[5][0] < 3.8
    for first, second in combinations(placed.values(), 2):
        assert (abs(first - second) > [0.4, 0.1]).any()
