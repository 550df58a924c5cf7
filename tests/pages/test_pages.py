"""The report and the bulletin, in a browser that has no network."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import gridsel
from samples import command, monthly_field, monthly_index, project

ZONES = gridsel.SAMPLE / "pacific_zones.geojson"
FIELD = monthly_field(lat=(5, 0, -5, -10), lon=(140, 160, 180, -160, -140))
NAMES = ["<script>", "</script><img src=x onerror=alert(1)>", "=SUM(A1)", "Ségou & co"]
PREDICTORS = {"nino": gridsel.seasonal(monthly_index(), "SON"), "trend": gridsel.Trend()}
RUN = {"figures": "outlook", "forecast": {"year": 2001}}


def stations(names):
    field = monthly_field(lat=[0], lon=range(len(names)))[:, 0].drop_vars(["lat", "lon"]).rename(lon="station")
    lat, lon = np.divmod(np.arange(len(names), dtype=float), 3)
    return field.assign_coords(station=names, lat=("station", lat), lon=("station", lon))


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if its page meets an error, asks for anything, or opens a dialogue."""
    context = browser.new_context(offline=True, viewport={"width": 1300, "height": 1000})
    mishaps = []

    def opened(path):
        page = context.new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda mishap: mishaps.append(str(mishap)))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or mishaps.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert not mishaps


def pixel(page, lat, lon, middle_lon):
    x, y = page.evaluate("point => map.toPixel(point)", [(lon - middle_lon + 180) % 360 - 180, lat])
    return {"x": x, "y": y}


def rows(page, table):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"{table} tbody tr").all()]


def points(page, selector):
    return np.array([text.split(": ") for text in page.locator(f"{selector} title").all_text_contents()], float)


def check_story(page, series, issued):
    models = gridsel.table(series, PREDICTORS)
    expected = [[row.terms, f"{row.delta:.2f}", f"{row.weight:.3f}"] for row in models.itertuples()]
    assert rows(page, "#models") == expected
    np.testing.assert_allclose(points(page, "#record .observed")[:, 1], series, atol=0.006)
    percents = np.array(re.findall(r"(\d+)%", page.inner_text("#chances")), float)
    np.testing.assert_allclose(percents / 100, [issued.prob_below, issued.prob_normal, issued.prob_above], atol=0.01)
    assert float(page.inner_text("#mean").split()[1]) == pytest.approx(float(issued["mean"]), abs=0.006)
    ends = np.array(re.search(r"\((\S+) to (\S+)\)", page.inner_text("#mean")).groups(), float)
    np.testing.assert_allclose(ends, [issued.threshold_low, issued.threshold_high], atol=0.006)
    parts = [float(part) for _, part in rows(page, "#parts")]
    np.testing.assert_allclose(parts, [issued.contribution_nino, issued.contribution_trend], atol=0.006)
    by_chance = {chance: value for value, chance in points(page, "#exceedance .forecast")}
    np.testing.assert_allclose([by_chance[90], by_chance[10]], [issued.lower_80, issued.upper_80], atol=0.006)


def forecast_in(folder):
    with gridsel.open_result(folder / "results/forecast.nc") as issued:
        return issued.load()


def test_cells_across_the_date_line_by_mouse_and_by_keyboard(visit, tmp_path):
    config = project(tmp_path, FIELD, **RUN, skill={"method": "bic"})
    assert command("run", config).strip().endswith("report.html to explore the results.")
    winters, issued = gridsel.seasonal(FIELD, "DJF"), forecast_in(tmp_path)
    page = visit(tmp_path / "results/report.html")
    page.click("#map", position=pixel(page, -5, -160, 180))
    assert page.inner_text("#story h2") == "5°S 160°W"
    check_story(page, winters.sel(lat=-5, lon=-160), issued.sel(lat=-5, lon=-160))
    past = gridsel.hindcast(winters[:-1], PREDICTORS)["mean"].sel(lat=-5, lon=-160)
    np.testing.assert_allclose(points(page, "#record .hindcast")[:, 1], past, atol=0.006)

    for key in ("+", "+", "+", "ArrowLeft", "ArrowLeft", "ArrowUp"):
        page.keyboard.press(key)
    check_story(page, winters.sel(lat=0, lon=160), issued.sel(lat=0, lon=160))
    before = pixel(page, 0, 160, 180)
    page.drag_and_drop("#map", "#map", source_position={"x": 100, "y": 50}, target_position={"x": 130, "y": 50})
    assert pixel(page, 0, 160, 180)["x"] == pytest.approx(before["x"] + 30) and "160°E" in page.inner_text("#story h2")

    page.click("#zoom-whole")
    page.select_option("#layer", label="RPSS: Pooled ridge, against climatology")
    page.hover("#map", position=pixel(page, 5, 140, 180))
    assert page.inner_text("#readout") == f"5°N 140°E: {float(issued.rpss.sel(lat=5, lon=140)):.3g}"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]


def test_zones_and_seasons(visit, tmp_path):
    field = monthly_field(lat=(-5, 5, 35), lon=(150, 180, 190, 240))
    config = project(tmp_path, field, **RUN)
    command("run", config, "--set", f"predictand.zones={ZONES}", "--set", "predictand.season=DJF,MAM")
    page = visit(tmp_path / "results/report.html")
    page.click("#map", position=pixel(page, 0, -120, 195))
    page.select_option("#season", "Mar-May 2001")
    assert page.inner_text("#story h2") == "Zone East" and "Mar-May 2001" in page.inner_text(".findings:visible")
    with gridsel.open_result(tmp_path / "results/MAM/forecast.nc") as issued:
        springs = gridsel.zone_means(gridsel.seasonal(field, "MAM"), ZONES)
        check_story(page, springs.sel(zone="East"), issued.sel(zone="East"))
    printed = PdfReader(io.BytesIO(visit(tmp_path / "results/bulletin.html").pdf(prefer_css_page_size=True)))
    assert [(round(sheet.mediabox.width), round(sheet.mediabox.height)) for sheet in printed.pages] == [(595, 842)] * 2


def test_stations_names_stay_text(visit, tmp_path):
    field = stations(NAMES).assign_attrs(long_name="</title><b>rain")
    command("run", project(tmp_path, field, **RUN, bulletin={"title": "<h1>Met"}))
    page, issued = visit(tmp_path / "results/report.html"), forecast_in(tmp_path)
    for name in NAMES:
        station = gridsel.seasonal(field, "DJF").sel(station=name)
        page.click("#map", position=pixel(page, float(station.lat), float(station.lon), 1))
        assert page.inner_text("#story h2").startswith(name)
        check_story(page, station, issued.sel(station=name))
    bulletin = visit(tmp_path / "results/bulletin.html")
    assert [row[0] for row in rows(bulletin, "table")] == NAMES and bulletin.inner_text("h1") == "<h1>Met"
    assert page.title().startswith("</title><b>rain")
    assert pd.read_csv(tmp_path / "results/outlook.csv").station[2] == "'=SUM(A1)"


def test_a_translated_bulletin_of_many_stations_fits_a_page_and_shows_no_signal_without_skill(visit, tmp_path):
    words = yaml.safe_load((gridsel.SAMPLE / "bulletin.yaml").read_text(encoding="utf-8"))
    greek = {
        key: re.sub(r"\{\w+\}|\w", lambda found: (found[0][1:] and found[0]) or "ω", str(words[key])) for key in words
    }
    greek |= {"months": ["ω"] * 12, "decimal_mark": ",", "direction": "ltr"}
    (tmp_path / "setswana.yaml").write_text(yaml.safe_dump(greek))
    (tmp_path / "logo.png").write_bytes((Path(__file__).parents[2] / "docs/images/report.png").read_bytes())
    example = re.search(r"```yml\n(.*?)```", (Path(__file__).parents[2] / "docs/pages.md").read_text("utf-8"), re.S)[1]
    section = yaml.safe_load(example)["bulletin"] | {"title": "ω"}
    field = stations([str(number) for number in range(70)]).assign_attrs(long_name="ω", units="1")
    command("run", project(tmp_path, field, **RUN, bulletin=section))
    page, issued = visit(tmp_path / "results/bulletin.html"), forecast_in(tmp_path)
    assert not re.search("[a-zA-Z]", page.inner_text("body"))
    assert len(PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages) == 1
    shows_chances = ["%" in row[2] for row in rows(page, "table")]
    assert shows_chances == (issued.rpss_nearby[:60] > 0).values.tolist() and any(shows_chances)
    assert rows(page, "table")[0][1].startswith(f"{float(issued.threshold_low[0]):.2f}".replace(".", ","))


def test_selection_alone_on_a_thinned_map_is_written_again_without_its_inputs(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("gridsel.workflow.details.MOST_CELLS", 800)
    field = monthly_field(lat=np.arange(30), lon=np.arange(-30, 30))
    command("run", project(tmp_path, field))
    (tmp_path / "field.nc").unlink()
    command("plot", tmp_path / "results", "frequency")
    page = visit(tmp_path / "results/report.html")
    assert "one cell in 2 along each axis: 450 of 1,800" in page.inner_text(".thinning")
    page.click("#map", position=pixel(page, 10, 4, -0.5))
    assert page.inner_text("#story h2") == "11°N 5°E" and not (tmp_path / "results/bulletin.html").exists()
    models = gridsel.table(gridsel.seasonal(field, "DJF").sel(lat=11, lon=5), PREDICTORS)
    assert [row[0] for row in rows(page, "#models")] == models.terms.tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("titel: x", "Did you mean 'title'"),
        ("issued: '{mois}'", "Unknown blank"),
        ("months: [a]", "twelve"),
        ("- a", "key"),
        ("title: Été", "UTF-8"),
    ],
)
def test_a_faulty_translation_is_refused_before_the_work(words, message, tmp_path):
    (tmp_path / "words.yaml").write_text(words, "cp1252")
    assert message in command("run", project(tmp_path, **RUN, bulletin={"words": "words.yaml"}), fails=True)
    assert not (tmp_path / "results").exists()


def test_explain_draws_the_issued_forecast_whether_or_not_the_run_kept_the_cell(tmp_path, monkeypatch):
    from gridsel.plots import issued

    drawn = []
    page_of = issued.forecast_page
    monkeypatch.setattr(issued, "forecast_page", lambda *parts: drawn.append(parts) or page_of(*parts))
    config = project(tmp_path, FIELD, forecast={"year": 2001})
    command("run", config)
    assert "by pooled" in command("explain", config, "--lat", 0, "--lon", 160)
    assert "have changed" in command("explain", config, "--lat", 0, "--lon", 160, "--set", "forecast.year=1999")
    drawn.pop()
    (tmp_path / "results/cells.nc").unlink()
    assert "changed" not in command("explain", config, "--lat", 0, "--lon", 160)
    (kept, saved, _), (made_again, forecast, _) = drawn
    xr.testing.assert_allclose(kept, made_again)
    assert float(forecast["mean"]) == pytest.approx(float(saved["mean"]))


@pytest.mark.parametrize("options", [{}, {"transform": "empirical"}, {"family": "binomial", "trials": 60}])
def test_contributions_are_in_real_units(options):
    rain = (
        (3 * (gridsel.seasonal(FIELD, "DJF") - 12) ** 2 / 2).round().clip(0, 60).rename("rain").assign_attrs(units="mm")
    )
    issued = gridsel.forecast(rain, PREDICTORS, 2001, **options)
    assert issued.contribution_nino.units == "mm" and abs(issued.contribution_nino).max() > 0.3
    total = issued.contribution_nino + issued.contribution_trend
    np.testing.assert_allclose(total, issued["mean"] - issued.climatology, atol=1e-6)


def test_counts_on_a_curvilinear_grid(visit, tmp_path):
    counts = np.random.default_rng(0).poisson(0.6, (len(FIELD), 4, 5)).astype(float)
    row, column = np.meshgrid(np.arange(4.0), np.arange(5.0), indexing="ij")
    coords = {"time": FIELD.time, "lat": (("j", "i"), row + column / 4), "lon": (("j", "i"), 3 * column - 6)}
    field = xr.DataArray(counts, coords, ("time", "j", "i"), "storms")
    config = project(tmp_path, field, figures="outlook", forecast={"exceed": [1, 2]}, selection={"family": "poisson"})
    command("run", config, "--set", "predictand.how=sum")
    page, issued = visit(tmp_path / "results/report.html"), forecast_in(tmp_path).isel(j=1, i=3)
    page.click("#map", position=pixel(page, 1.75, 4.2, 0))
    assert page.inner_text("#story h2") == "1.75°N 3°E"
    chances = dict(points(page, "#exceedance .forecast"))
    np.testing.assert_allclose(
        [chances[1], chances[2]], [100 * issued.prob_over_1, 100 * issued.prob_over_2], atol=0.06
    )
