"""Every output of a run says the same of each place."""

import base64
import html
import io
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from PIL import Image

import gridsel
from gridsel.pages.bulletin import bulletin_html
from gridsel.pages.findings import findings
from gridsel.plots.canvas import Canvas
from gridsel.plots.outlook import NO_LEANING, TOO_DRY, anomaly_map, outlook_classes, tercile_scales
from gridsel.report.outlooks import outlook_table
from gridsel.results.captions import independence_sentences
from gridsel.results.record import Record
from gridsel.results.verdicts import whole_percents, with_outlook
from gridsel.workflow.publishing import house_style
from gridsel.workflow.schema import Bulletin
from samples import command, monthly_field, monthly_index, project

SIDES = ["below", "normal", "above"]
WORDS = {-2: "too dry", -1: "no skill", 0: "no signal", 1: "below normal", 2: "near normal", 3: "above normal"}
LAT, LON = np.array([-20.0, -18, -16, -14]), np.array([20.0, 22, 24, 26])
YEAR = 1996


def rainfall(has_skill, seed=0):
    """Wet and dry leanings, noise, and one desert cell."""
    index = np.roll(monthly_index().values, 3)
    slopes = np.array([0.8, -0.8, 0.1, 0]) if has_skill else np.zeros(4)
    noise = np.random.default_rng(seed).normal(size=(32, 4, 4)).repeat(12, axis=0)
    field = monthly_field(LAT, LON).copy(data=(50 + 8 * (index[:, None, None] * slopes + noise)).round(1))
    field[:, 0, 3] = 0
    return field.rename("rain").assign_attrs(units="mm")


def as_stations(field):
    stations = field.stack(station=["lat", "lon"]).reset_index("station")
    return stations.assign_coords(station=[f"S{number}" for number in range(16)])


def save_zones(path):
    boxes = {f"Z{lon:.0f}": shapely.box(lon - 1, -19, lon + 1, -13) for lon in LON}
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(box)}
        for name, box in boxes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def run(folder, kind, has_skill):
    field = rainfall(has_skill)
    predictand = {"path": "field.nc", "season": "DJF", "how": "sum"}
    if kind == "zones":
        save_zones(folder / "zones.geojson")
        predictand["zones"] = "zones.geojson"
    sections = {"predictand": predictand, "forecast": {"year": YEAR, "method": "aic"}, "figures": "outlook"}
    printed = command("run", project(folder, as_stations(field) if kind == "stations" else field, **sections))
    with gridsel.open_result(folder / "results/forecast.nc") as issued:
        return issued.load(), printed


def report_data(folder):
    text = (folder / "results/report.html").read_text("utf-8")
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', text, re.S)[1])[0]


def table_rows(page):
    rows = re.findall(r"<tr>(.*?)</tr>", "".join(re.findall(r"<tbody>(.*?)</tbody>", page, re.S)), re.S)
    return [re.findall(r"<t[dh]([^>]*)>(.*?)</t[dh]>", html.unescape(row)) for row in rows]


def colour_of(verdict, percents, record):
    if verdict <= 0:
        return TOO_DRY if verdict == -2 else NO_LEANING
    return to_hex(tercile_scales(record)[verdict - 1].colours[min(int(percents[verdict - 1]) // 10 - 4, 4)])


def assert_painted(image, pixels, colours):
    """Lines and names may cross a place, so its colour need only be close by."""
    for (x, y), colour in zip(pixels.round().astype(int).tolist(), colours, strict=True):
        near = np.asarray(image.convert("RGB").crop((x - 25, y - 25, x + 25, y + 25))).reshape(-1, 3)
        assert (np.abs(near - 255 * np.array(to_rgb(colour))).max(axis=1) <= 2).sum() > 30, (x, y, colour)


@pytest.mark.parametrize("has_skill", [True, False])
@pytest.mark.parametrize("kind", ["grid", "stations", "zones"])
def test_every_output_has_the_same_verdicts_and_percents(kind, has_skill, tmp_path):
    issued, printed = run(tmp_path, kind, has_skill)
    record = Record.of(issued)
    verdicts = issued.outlook.values.ravel().astype(int)
    chances = np.array([issued[f"prob_{side}"].values.ravel() for side in SIDES])
    percents = whole_percents(chances).T
    colours = [colour_of(verdict, of_cell, record) for verdict, of_cell in zip(verdicts, percents, strict=True)]
    assert np.nanmax(np.abs(percents.T - 100 * chances)) < 1
    if has_skill:
        assert {1, 3} <= set(verdicts)
    else:
        # By luck, some places have a positive RPSS.
        assert set(verdicts) <= {-1, -2} and issued.rpss_mean <= 0 and (kind == "zones" or (issued.rpss > 0).any())

    data = report_data(tmp_path)
    layer, story = data["layers"][0], data["stories"]["forecast"]
    assert data["places"] == list(range(len(verdicts)))
    assert [layer["legend"][place]["colour"] for place in layer["classes"]] == colours
    np.testing.assert_array_equal(np.array(story["percents"], float), percents)
    for end in ("threshold_low", "threshold_high"):
        np.testing.assert_allclose(np.array(story[end], float), issued[end].values.ravel(), atol=0.5)
    for place, verdict in enumerate(verdicts):
        assert story["verdicts"][place].removesuffix(" is favoured") == WORDS[verdict]
        assert layer["texts"][layer["textOf"][place]].endswith(story["verdicts"][place])
    assert ("favours no outcome" in (tmp_path / "results/report.html").read_text("utf-8")) == (not has_skill)

    frame = Canvas(issued).frame
    lat, lon = (values.values.ravel() for values in xr.broadcast(issued.lat, issued.lon))
    points = frame.project(lon, lat)
    figure = gridsel.gallery({"forecast": issued})["outlook"]()
    figure.canvas.draw()
    pixels = figure.axes[0].transData.transform(points) * [1, -1] + [0, figure.bbox.height]
    assert_painted(Image.open(tmp_path / "results/figures/outlook.png"), pixels, colours)

    page = (tmp_path / "results/bulletin.html").read_text("utf-8")
    image = Image.open(io.BytesIO(base64.b64decode(re.search(r'<figure><img src="[^,]*,([^"]*)"', page)[1])))
    left, right, bottom, top = frame.extent
    assert_painted(image, (points - [left, top]) / [right - left, bottom - top] * image.size, colours)

    command("verify", tmp_path / "results", tmp_path / "field.nc")
    checked = xr.load_dataset(tmp_path / "results/verification/verification.nc")
    np.testing.assert_array_equal(checked.outlook.values.ravel(), verdicts)
    np.testing.assert_array_equal(checked.coloured.values.ravel() == 1, verdicts > 0)
    if kind == "grid":
        return

    table = pd.read_csv(tmp_path / "results/outlook.csv", dtype={"remark": str, "favoured": str})
    np.testing.assert_array_equal(table[[f"{side}_%" for side in SIDES]], percents)
    in_words = [SIDES[verdict - 1] if verdict > 0 else WORDS[verdict] for verdict in verdicts]
    assert (table.favoured.fillna("") + table.remark.fillna("")).tolist() == in_words
    for row, words in zip(table.itertuples(index=False), in_words, strict=True):
        line = re.search(rf"^ +{row[0]} .* {words}$", printed, re.M)[0]
        if words != "too dry":
            assert [float(end) for end in re.search(r"(\S+) to (\S+)", line).groups()] == [
                row.normal_from,
                row.normal_to,
            ]
    np.testing.assert_allclose(table.normal_from, issued.threshold_low, atol=0.5)
    np.testing.assert_allclose(table.normal_to, issued.threshold_high, atol=0.5)
    for (_, (_, normal), *cells), row, verdict, of_cell in zip(
        table_rows(page), table.itertuples(), verdicts, percents, strict=True
    ):
        assert ["favoured" in style for style, _ in cells] == [verdict == side for side in (1, 2, 3)][: len(cells)]
        if verdict >= 0:
            assert [text for _, text in cells] == [f"{int(percent) or '<1'}%" for percent in of_cell]
            assert [float(end) for end in normal.split(" to ")] == [row.normal_from, row.normal_to]
        else:
            assert [text for _, text in cells] == [
                "Usually too dry for an outlook" if verdict == -2 else "No outcome is favoured"
            ]


@pytest.fixture(scope="module")
def stations_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, run(folder, "stations", has_skill=True)[0]


def with_chances(issued, chances, usual=(1 / 3, 1 / 3)):
    """The same forecast at every station."""
    values = dict(zip([f"prob_{side}" for side in SIDES], np.array(chances) / 100, strict=True))
    values |= {"climate_below": usual[0], "climate_above": usual[1], "rpss": 0.1}
    changed = issued.assign({name: xr.full_like(issued["mean"], value) for name, value in values.items()})
    return with_outlook(changed, is_amount=True)


@pytest.mark.parametrize(
    ("chances", "usual", "verdict", "shade"),
    [
        ((27.1, 33.3, 39.6), (1 / 3, 1 / 3), 3, 0),
        ((26.8, 32.9, 40.3), (0.31, 0.344), 3, 0),
        ((27.3, 33.3, 39.4), (1 / 3, 1 / 3), 3, 0),
        ((27.6, 33.0, 39.4), (1 / 3, 1 / 3), 0, None),
        ((49.6, 30.2, 20.2), (1 / 3, 1 / 3), 1, 1),
        ((45, 46, 9), (0.28, 0.32), 1, 0),
        ((28, 40, 32), (0.28, 0.32), 0, None),
        ((30, 40, 30), (1 / 3, 1 / 3), 2, 0),
        ((40, 40, 20), (1 / 3, 1 / 3), 1, 0),
        ((42, 16, 42), (1 / 3, 1 / 3), 0, None),
    ],
)
def test_the_verdict_and_the_shade_follow_the_printed_percents(chances, usual, verdict, shade, stations_run):
    issued = with_chances(stations_run[1], chances, usual)
    assert issued.outlook[0] == verdict
    assert outlook_classes(issued)[0] == (15 if shade is None else 5 * (verdict - 1) + shade)


@given(st.lists(st.tuples(*[st.floats(0.25, 0.45)] * 2), min_size=2, max_size=200))
def test_the_same_printed_percents_have_the_same_verdict(tails):
    below, above = np.array(tails).T
    maps = {"prob_below": below, "prob_normal": 1 - below - above, "prob_above": above, "status": 0 * below}
    maps |= {"climate_below": 0 * below + 1 / 3, "climate_above": 0 * below + 1 / 3}
    issued = with_outlook(xr.Dataset({name: ("cell", values) for name, values in maps.items()}), is_amount=False)
    percents = whole_percents(np.array([below, 1 - below - above, above])).T
    for of_cell, verdict in zip(percents, issued.outlook.values.astype(int), strict=True):
        assert (
            of_cell[verdict - 1] == of_cell.max() >= 40 if verdict else of_cell.max() < 40 or of_cell[0] == of_cell[2]
        )


@pytest.mark.parametrize(
    ("scores", "in_bulletin", "in_report"),
    [
        ((0.02, 0.1, 0.2), "did clearly better", "did clearly better"),
        ((-0.02, 0.1, 0.2), "a little better", "better, but perhaps by chance"),
        ((-0.1, -0.02, 0.2), "did no better", "did no better"),
    ],
)
def test_only_an_interval_above_zero_is_clearly_better(scores, in_bulletin, in_report, stations_run):
    folder, issued = stations_run
    issued = issued.assign(dict(zip(["rpss_low", "rpss_mean", "rpss_high"], scores, strict=True)))
    assert in_bulletin in bulletin_html([issued], house_style(Bulletin()))
    with gridsel.open_result(folder / "results/selection.nc") as maps:
        assert in_report in " ".join(findings({"selection": maps, "forecast": issued}))


def test_a_wet_forecast_is_a_positive_anomaly_in_wet_colours(stations_run):
    folder, issued = stations_run
    layer = report_data(folder)["layers"][1]
    anomaly = (issued["mean"] - issued.climatology).values
    for place, is_wet in [(np.nanargmax(anomaly), True), (np.nanargmin(anomaly), False)]:
        red, _, blue = to_rgb(layer["legend"][layer["classes"][place]]["colour"])
        assert float(layer["texts"][layer["textOf"][place]]) == pytest.approx(anomaly[place], rel=0.01)
        assert (blue > red) == is_wet == (issued.outlook[place] == 3)


@pytest.mark.parametrize("draw", [anomaly_map, lambda issued: gridsel.plot(issued, "anomaly")])
def test_a_map_of_anomalies_paints_a_wet_forecast_in_wet_colours(draw):
    rain = gridsel.seasonal(rainfall(True), "DJF", "sum")
    issued = gridsel.forecast(rain, {"nino": gridsel.seasonal(monthly_index(), "SON")}, YEAR)
    figure = draw(issued)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    for verdict in (1, 3):
        row, column = np.argwhere(issued.outlook.values == verdict)[0]
        point = Canvas(issued).frame.project(LON[[column]] + 0.3, LAT[[row]] + 0.3)
        ((x, y),) = figure.axes[0].transData.transform(point).astype(int)
        red, _, blue, _ = pixels[y, x]
        assert (blue > red) if verdict == 3 else (red > blue)


def test_a_map_s_normal_range_runs_from_low_to_high():
    rain = gridsel.seasonal(rainfall(True), "DJF", "sum")
    page = bulletin_html([gridsel.forecast(rain, {"trend": gridsel.Trend()})], house_style(Bulletin()))
    ranges = np.array(re.findall(r"([\d.]+) to ([\d.]+) mm", page), float)
    assert len(ranges) == 3 and (ranges[:, 0] < ranges[:, 1]).all()


def test_cautions_reach_the_bulletin_and_the_table(tmp_path):
    field = as_stations(rainfall(True))
    field.loc["1999-06":"1999-08", "S5"] += 60
    index = monthly_index().sel(time=slice("1999-07"))
    index[-3:] = 5
    predictors = {"nino": {"path": "late.csv"}, "own": {"kind": "persistence"}}
    predictand = {"path": "field.nc", "season": "DJF", "how": "sum"}
    config = project(tmp_path, field, predictand=predictand, predictors=predictors, figures="outlook", forecast={})
    index.to_dataframe().to_csv(tmp_path / "late.csv")
    command("run", config, "--issue", "1999-09")
    page = (tmp_path / "results/1999-09/bulletin.html").read_text("utf-8")
    table = pd.read_csv(tmp_path / "results/1999-09/outlook.csv", index_col="station")
    is_outside = table.cautions.str.contains("own is outside its training range here")
    assert is_outside["S5"] and not is_outside.all()
    assert table.cautions.str.contains("nino is stale.*nino is 5 for 2000, outside").all()
    assert "older data were used (nino)" in page and "range of past years (nino)" in page
    assert f"At {is_outside.sum() / 15:.0%} of the places" in page and "range of past years (own)" in page


def test_a_system_that_is_left_out_is_named_to_the_public():
    rain = gridsel.seasonal(as_stations(rainfall(True)), "DJF", "sum").drop_vars(["season_start", "season_end"])
    noise = np.random.default_rng(0).normal(0, 30, rain.shape)
    systems = gridsel.MultiModel({"prompt": rain + noise, "tardy": (rain - noise)[:-1]})
    issued = gridsel.forecast(rain, {"models": systems}, int(rain.year[-1]))
    assert "could not be used this time (tardy)." in bulletin_html([issued], house_style(Bulletin()))
    assert outlook_table(issued).cautions.str.startswith("tardy has no forecast").all()


def test_a_map_that_is_dry_everywhere_prints_no_nan(tmp_path):
    field = rainfall(False)
    config = project(
        tmp_path,
        field.where((field > 55) & (field.time.dt.month == 1), 0),
        skill={},
        forecast={"year": YEAR},
        figures="outlook",
    )
    printed = command("run", config) + command("verify", tmp_path / "results", tmp_path / "field.nc")
    assert re.search(r"RPSS +none", printed) and not re.search(r"\bnan\b", printed)
    for page in ("report.html", "bulletin.html"):
        assert not re.search(
            r"\bnan\b(?![+/=])", re.sub("data:[^\"']*", "", (tmp_path / "results" / page).read_text("utf-8"))
        )


@pytest.mark.parametrize(("correlation", "words"), [(0.4, "fake a trend"), (-0.4, "hide a real trend")])
def test_only_positive_autocorrelation_fakes_a_trend(correlation, words, stations_run):
    measured = {"autocorrelated_share": 0.5, "ar1_method": "aicc", "ar1_changed_share": 0.1}
    record = replace(Record.of(stations_run[1]), autocorrelation=correlation, **measured)
    assert f"That can {words}." in independence_sentences(record)[1]
