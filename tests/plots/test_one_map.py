import cartopy.crs as ccrs
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import gridsel
from gridsel import GridselError
from gridsel.plots.mallows import cp_page
from gridsel.plots.style import MODEL_COLOURS
from samples import labelled, regression, world


@pytest.fixture(scope="module")
def inputs():
    sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    return sst, {"nino34": nino, "trend": gridsel.Trend()}


@pytest.mark.parametrize(
    "projection", [None, ccrs.PlateCarree(), ccrs.PlateCarree(150), ccrs.Robinson(180), ccrs.Orthographic(190, 10)]
)
def test_each_cell_is_painted_at_its_own_place_on_the_users_axes(inputs, projection):
    maps = gridsel.select(*inputs, "bic")
    figure = Figure((12, 6), layout="constrained")
    other, axes = figure.add_subplot(121), figure.add_subplot(122, projection=projection)
    assert gridsel.plot(maps, ax=axes) is figure and not other.images
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    open_sea = maps.model_bic.sel(lat=slice(-10, 15), lon=slice(170, 235)).stack(cell=["lat", "lon"])
    assert len(np.unique(open_sea)) > 1
    for cell in open_sea:
        point = float(cell.lon), float(cell.lat)
        if projection:
            point = projection.transform_point(*point, ccrs.PlateCarree())
        x, y = axes.transData.transform(point).astype(int)
        np.testing.assert_allclose(pixels[y, x], to_rgb(MODEL_COLOURS[int(cell)]), atol=0.01)


def test_every_map_of_every_result_can_be_drawn(inputs):
    past = gridsel.hindcast(*inputs)
    issued = gridsel.forecast(*inputs, 2011, exceed=0)
    results = [
        gridsel.select(*inputs, "aicc", coefficients="aicc", errors="ar1"),
        gridsel.diagnose(*inputs),
        gridsel.noise_test(*inputs, "bic", surrogates=9),
        gridsel.score(past, resamples=0),
        gridsel.verify(issued, inputs[0]),
        past.sel(year=1998),
        issued,
    ]
    for result in results:
        result = result.sel(lat=slice(-5, 5), lon=slice(200, 215))
        names = [name for name, values in result.data_vars.items() if "lat" in values.dims]
        for name in [None, *names]:
            axes = Figure().add_subplot()
            gridsel.plot(result, name, ax=axes)
            assert axes.images and (axes.get_legend() or axes.child_axes)
    assert gridsel.plot(issued, "anomaly")._repr_png_().startswith(b"\x89PNG")
    assert gridsel.plot(issued).axes[0].get_title().startswith("Favoured tercile")


@pytest.mark.parametrize("name", ["outlook", "model", "mean"])
@pytest.mark.parametrize("lon", [slice(None), slice(200, 210)])
def test_nothing_runs_off_a_figure_of_its_own(inputs, name, lon):
    figure = gridsel.plot(gridsel.forecast(*inputs, 2011).sel(lon=lon), name)
    drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()


@pytest.mark.parametrize("lon", [range(-175, 180, 10), range(5, 360, 10), range(-100, -50, 10), range(-20, 30, 10)])
def test_plain_axes_keep_the_longitudes_of_the_data(lon):
    _, field = world()
    axes = Figure().add_subplot()
    gridsel.plot(gridsel.select(field(lon=lon), {"trend": gridsel.Trend()}), ax=axes)
    assert axes.get_xlim() == (lon[0] - 5, lon[-1] + 5)


def test_a_map_across_the_date_line_runs_past_180():
    _, field = world()
    axes = Figure().add_subplot()
    gridsel.plot(gridsel.select(field(lon=[-175, -165, 165, 175]), {"trend": gridsel.Trend()}), ax=axes)
    assert axes.get_xlim() == pytest.approx((160, 200))


def test_results_that_a_user_has_masked_cut_or_added_to_can_be_drawn(inputs):
    maps = gridsel.select(*inputs, ["aic", "bic"])

    def legend(*arguments):
        return [text.get_text() for text in gridsel.plot(*arguments).axes[0].get_legend().get_texts()]

    assert legend(maps.where(maps.lat > 0)) == legend(maps)
    assert legend(maps.where(maps.lat > 0), "status") == ["fitted", "no data"]
    assert legend(maps.assign(differs=maps.model_aic != maps.model_bic), "differs") == ["false", "true"]
    assert "highest third" in gridsel.plot(gridsel.forecast(*inputs, 2011)[["prob_above"]]).axes[0].get_title()
    with pytest.raises(GridselError, match="not a Figure"):
        gridsel.plot(maps, ax=Figure())


def test_what_is_no_map_gets_a_message(inputs):
    maps = gridsel.select(*inputs, "bic")
    for arguments, message in [
        ((maps, "bic"), "Did you mean 'model_bic'"),
        ((maps.model_bic,), "takes a whole result"),
        ((gridsel.hindcast(*inputs, "bic"),), r"Pick one: result.sel\(year="),
        ((maps.isel(lat=0, lon=0),), "one cell"),
        ((gridsel.compare(maps),), "latitude"),
    ]:
        with pytest.raises(GridselError, match=message):
            gridsel.plot(*arguments)


def test_cp_is_drawn_against_the_count_of_coefficients():
    y, x = labelled(*regression(count=2, cells=1, signal=9))
    models = gridsel.table(y, x | {"phase": np.resize(["a", "b", "c"], 30)})
    p, cp = cp_page(models, "").axes[0].collections[0].get_offsets().T
    np.testing.assert_allclose([p, cp], [models["df"] - 1, models["cp"]])
    # The full model lies on the line by definition.
    assert cp[p == 5] == pytest.approx(5)
