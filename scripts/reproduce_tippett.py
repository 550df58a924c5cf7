"""Draw the figures of Tippett's "Predictor selection" (ICTP, 2010) in the lecture's order, and one of Noonan's.

By default the land temperatures and NINO3.4 of configs/tippett2010.yaml are downloaded, once.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import gridsel
from gridsel.forecasting.methods import method_title
from gridsel.inputs.pairing import pair
from gridsel.io.folder import OutputFolder
from gridsel.plots import comparison, selection
from gridsel.plots.canvas import Canvas
from gridsel.plots.charts import Panel, line_charts
from gridsel.plots.style import INK, MODEL_COLOURS, subject
from gridsel.report.summary import summarise
from gridsel.selection.methods import TIPPETT
from gridsel.workflow.config import load_config
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.pipeline import files_written, save_figure

CONFIG = Path(__file__).resolve().parent.parent / "configs" / "tippett2010.yaml"
COLOURS = dict(zip(map(method_title, TIPPETT), (*MODEL_COLOURS, INK), strict=True))
COUNTS = [1, 2, 3, 5, 7, 10]
PAIR = {"the years that chose it": "#d55e00", "new years": "#0072b2"}


def random_predictors(predictand: xr.DataArray, count: int, rng: np.random.Generator) -> dict[str, xr.DataArray]:
    """Each cell draws its own, so that one map holds hundreds of independent trials."""
    return {f"noise{j}": predictand.copy(data=rng.normal(size=predictand.shape)) for j in range(count)}


def plain(inputs: Inputs, maps: xr.Dataset) -> xr.DataArray:
    """The fitted cells in a row, without dates, so that random series of the same shape pair with them by year."""
    values = inputs.predictand.sel(year=slice(maps.first_year, maps.last_year)).transpose("year", *maps.status.dims)
    return xr.DataArray(values.values[:, maps.status.values == 0], {"year": values.year.values}, ("year", "cell"))


def skill(predictand: xr.DataArray, predictors: dict[str, Any], method: str, **options: Any) -> float:
    return float(gridsel.score(gridsel.hindcast(predictand, predictors, method, **options), resamples=0).msss_mean)


def fooled(predictand: xr.DataArray, note: str, rng: np.random.Generator) -> Figure:
    noise = random_predictors(predictand, max(COUNTS), rng)
    lines: list[dict[str, Any]] = [{}, {}, {}]
    for method in TIPPETT:
        found = []
        for count in COUNTS:
            some = dict(list(noise.items())[:count])
            picked = (gridsel.select(predictand, some, method, count_variance=False)[f"model_{method}"] > 0).mean()
            once, honest = (
                skill(predictand, some, method, count_variance=False, select_once=once) for once in (True, False)
            )
            found.append([100 * float(picked), once, honest])
        for own, values in zip(lines, np.transpose(found), strict=True):
            own[method_title(method)] = COUNTS, values
    labels = (
        "Percent of cells that select a predictor",
        "Apparent MSSS, selecting once",
        "Real MSSS, selecting in each fold",
    )
    panels = [
        Panel("Random candidates", label, own, ((1, 10), (0, 0))) for label, own in zip(labels, lines, strict=True)
    ]
    return line_charts(
        panels, COLOURS, "Every method is fooled, given enough chances", f"{note}, with random predictors"
    )


def screening(rng: np.random.Generator) -> Figure:
    """The best of many series of 20 random numbers, in 500 trials."""
    counts, trials = [1, 3, 10, 30, 100, 300, 1000], np.arange(500)
    target, models = rng.normal(size=(2, 500, 1, 20)), rng.normal(size=(2, 500, 1000, 20))
    unit = [(v - v.mean(axis=-1, keepdims=True)) / v.std(axis=-1, keepdims=True) for v in (target, models)]
    r = (unit[0] * unit[1]).mean(axis=-1)
    means = np.transpose([r[:, trials, r[0, :, :count].argmax(axis=1)].mean(axis=1) for count in counts])
    lines = {name: (counts, values) for name, values in zip(PAIR, means, strict=True)}
    panel = Panel(
        "Series of 20 random numbers tried",
        "Correlation of the best one",
        lines,
        None,
        {"xscale": "log", "xticks": counts, "xticklabels": counts},
    )
    return line_charts([panel], PAIR, "Screening finds skill in noise", "Means of 500 trials")


def overfitting(predictand: xr.DataArray, real: dict[str, Any], note: str, rng: np.random.Generator) -> Figure:
    candidates = list((real | random_predictors(predictand, 12 - len(real), rng)).items())
    sizes, errors = np.arange(1, len(candidates) + 1), []
    for size in sizes:
        held = dict(candidates[:size])
        r2 = gridsel.select(predictand, held, "aic", always=list(held), coefficients="aic").r2
        errors.append([1 - float(r2.mean()), 1 - skill(predictand, held, "aic", always=list(held))])
    lines = {
        name: ([0, *sizes], [1, *values])
        for name, values in zip(("training error", "test error"), np.transpose(errors), strict=True)
    }
    panel = Panel(
        "Predictors in the model: the real ones, then random ones", "Squared error, over climatology's", lines
    )
    return line_charts(
        [panel], dict(zip(lines, PAIR.values(), strict=True)), "A larger model fits better and predicts worse", note
    )


def figures(inputs: Inputs, maps: xr.Dataset, shares: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    canvas, rng, series = Canvas(maps), np.random.default_rng(2010), plain(inputs, maps)
    for method in TIPPETT:
        if method == "split_forward":
            yield "screening", screening(rng)
        yield method, selection.model_map(maps, [method], canvas)
    yield "frequency", comparison.frequency_chart(shares)
    yield "random_predictors", fooled(series, subject(maps), rng)
    yield "panel", selection.model_map(maps, None, canvas)
    paired = pair(inputs.predictand, inputs.predictors)
    real = {name: paired.columns[name].values.values for name in reversed(paired.names)}
    yield "overfitting", overfitting(series, real, subject(maps), rng)


@click.command(help=__doc__)
@click.option("--temperature", help="A file of monthly temperature, in place of the download.")
@click.option("--variable", help="Its variable, where it holds several.")
@click.option("--nino", help="NOAA's ersst5.nino.mth.91-20.ascii, in place of the download.")
@click.option("--set", "overrides", multiple=True, help="Override any key of the config.")
@click.option("--out", type=click.Path(path_type=Path), default="results/tippett2010-figures", show_default=True)
def main(
    temperature: str | None, variable: str | None, nino: str | None, overrides: tuple[str, ...], out: Path
) -> None:
    given = {"predictand.path": temperature, "predictand.variable": variable, "predictors.nino34.path": nino}
    try:
        config = load_config(CONFIG, [*(f"{key}={value}" for key, value in given.items() if value), *overrides])
        sources = Sources(config)
        inputs = sources.inputs(config.predictand.season[0])
        inputs = Inputs(inputs.predictand.compute(), inputs.predictors)
        maps = gridsel.select(inputs.predictand, inputs.predictors, **selection_keywords(config))
        shares, folder = gridsel.compare(maps), OutputFolder(out, sources.files)
        click.echo(summarise({"selection": maps, "comparison": shares}))
        click.echo("In the lecture, those two groups agree at 90% and at 93% of gridpoints.")
        with folder.batch(lambda name: name.endswith(".png")) as draft:
            for number, (name, figure) in enumerate(figures(inputs, maps, shares), 1):
                save_figure(figure, draft(f"{number:02}_{name}.png"))
    except gridsel.GridselError as error:
        hint = " Pass it as --temperature or --nino." if "download" in str(error) else ""
        raise click.ClickException(f"{error}{hint}") from None
    click.echo(files_written(folder))


if __name__ == "__main__":
    main()
