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
from gridsel.geography import place_name
from gridsel.inputs.pairing import pair
from gridsel.io.folder import OutputFolder
from gridsel.plots import comparison, selection
from gridsel.plots.canvas import Canvas
from gridsel.plots.charts import Line, Panel, line_charts
from gridsel.plots.mallows import cp_page
from gridsel.plots.style import BLUE, INK, MODEL_COLOURS, VERMILION, subject
from gridsel.report.summary import summarise
from gridsel.results.status import Status
from gridsel.selection.methods import TIPPETT
from gridsel.workflow.config import load_config
from gridsel.workflow.drawing import save_figure
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.pipeline import files_written

CONFIG = Path(__file__).resolve().parent.parent / "configs" / "tippett2010.yaml"
METHOD_COLOURS = dict(zip(map(method_title, TIPPETT), (*MODEL_COLOURS, INK), strict=True))
CANDIDATE_COUNTS = [1, 2, 3, 5, 7, 10]
LARGEST_MODEL = 12


def random_predictors(predictand: xr.DataArray, count: int, rng: np.random.Generator) -> dict[str, xr.DataArray]:
    """Draw random predictors. Each cell has its own, so that one map holds hundreds of independent trials."""
    return {f"noise{number}": predictand.copy(data=rng.normal(size=predictand.shape)) for number in range(count)}


def first(count: int, predictors: dict[str, Any]) -> dict[str, Any]:
    names = list(predictors)[:count]
    return {name: predictors[name] for name in names}


def fitted_series(inputs: Inputs, maps: xr.Dataset) -> xr.DataArray:
    """Put the fitted cells in a row, without dates, so that random series of the same shape pair with them by year."""
    period = inputs.predictand.sel(year=slice(maps.first_year, maps.last_year))
    period = period.transpose("year", *maps.status.dims)
    is_fitted = maps.status.values == Status.FITTED
    return xr.DataArray(period.values[:, is_fitted], coords={"year": period.year.values}, dims=("year", "cell"))


def mean_msss(predictand: xr.DataArray, predictors: dict[str, Any], method: str, **options: Any) -> float:
    hindcasts = gridsel.hindcast(predictand, predictors, method, **options)
    return float(gridsel.score(hindcasts, resamples=0).msss_mean)


def fooled(predictand: xr.DataArray, subtitle: str, rng: np.random.Generator) -> Figure:
    """Chart how often each method selects random predictors, and the skill that they seem to have and do have."""
    noise = random_predictors(predictand, max(CANDIDATE_COUNTS), rng)
    selecting_lines = {}
    apparent_lines = {}
    real_lines = {}
    for method in TIPPETT:
        percent_selecting = []
        apparent_skill = []
        real_skill = []
        for count in CANDIDATE_COUNTS:
            candidates = first(count, noise)
            masks = gridsel.select(predictand, candidates, method, count_variance=False)[f"model_{method}"]
            percent_selecting.append(100 * float((masks > 0).mean()))
            apparent_skill.append(mean_msss(predictand, candidates, method, count_variance=False, select_once=True))
            real_skill.append(mean_msss(predictand, candidates, method, count_variance=False, select_once=False))
        name = method_title(method)
        selecting_lines[name] = Line(CANDIDATE_COUNTS, percent_selecting)
        apparent_lines[name] = Line(CANDIDATE_COUNTS, apparent_skill)
        real_lines[name] = Line(CANDIDATE_COUNTS, real_skill)

    zero = Line(x=(min(CANDIDATE_COUNTS), max(CANDIDATE_COUNTS)), y=(0, 0))
    panels = [
        Panel("Random candidates", "Percent of cells that select a predictor", selecting_lines, guide=zero),
        Panel("Random candidates", "Apparent MSSS, selecting once", apparent_lines, guide=zero),
        Panel("Random candidates", "Real MSSS, selecting in each fold", real_lines, guide=zero),
    ]
    # The title is read off the chart, so that it stays true of other data.
    resisting = [name for name, line in selecting_lines.items() if line.y[-1] <= line.y[0]]
    title = "The more random candidates, the more often each method selects one"
    if resisting:
        title += ", except " + " and ".join(name.replace(", ", " with ") for name in resisting)
    return line_charts(panels, METHOD_COLOURS, title, f"{subtitle}, with random predictors")


def standardised(series: np.ndarray) -> np.ndarray:
    return (series - series.mean(axis=-1, keepdims=True)) / series.std(axis=-1, keepdims=True)


def screening(rng: np.random.Generator) -> Figure:
    """Chart the correlation of the best of many random series, in the years that chose it and in new ones."""
    counts = [1, 3, 10, 30, 100, 300, 1000]
    trial_count = 500
    year_count = 20
    # The axes are (period, trial, candidate, year). The first period chooses, and the second is new.
    target = rng.normal(size=(2, trial_count, 1, year_count))
    candidates = rng.normal(size=(2, trial_count, max(counts), year_count))
    choosing_correlations, new_correlations = (standardised(target) * standardised(candidates)).mean(axis=-1)

    trials = np.arange(trial_count)
    when_chosen = []
    afterwards = []
    for count in counts:
        best = choosing_correlations[:, :count].argmax(axis=1)
        when_chosen.append(choosing_correlations[trials, best].mean())
        afterwards.append(new_correlations[trials, best].mean())

    lines = {"the years that chose it": Line(counts, when_chosen), "new years": Line(counts, afterwards)}
    colours = {"the years that chose it": VERMILION, "new years": BLUE}
    log_axis = {"xscale": "log", "xticks": counts, "xticklabels": counts}
    x_label = f"Series of {year_count} random numbers tried"
    panel = Panel(x_label, "Correlation of the best one", lines, options=log_axis)
    return line_charts([panel], colours, "Screening finds skill in noise", f"Means of {trial_count} trials")


def overfitting(predictand: xr.DataArray, real: dict[str, Any], subtitle: str, rng: np.random.Generator) -> Figure:
    """Chart the training and test errors of a model as first the real predictors and then random ones are added."""
    candidates = real | random_predictors(predictand, LARGEST_MODEL - len(real), rng)
    # Errors are relative to that of climatology, which is the model of size 0.
    sizes = [0]
    training_errors = [1.0]
    test_errors = [1.0]
    for size in range(1, len(candidates) + 1):
        predictors = first(size, candidates)
        names = list(predictors)
        fit = gridsel.select(predictand, predictors, "aic", always=names, coefficients="aic")
        sizes.append(size)
        training_errors.append(1 - float(fit.r2.mean()))
        test_errors.append(1 - mean_msss(predictand, predictors, "aic", always=names))

    lines = {"training error": Line(sizes, training_errors), "test error": Line(sizes, test_errors)}
    colours = {"training error": VERMILION, "test error": BLUE}
    x_label = "Predictors in the model: the real ones, then random ones"
    panel = Panel(x_label, "Squared error, over climatology's", lines)
    return line_charts([panel], colours, "A larger model fits better and predicts worse", subtitle)


def cp_against_p(inputs: Inputs, maps: xr.Dataset) -> Figure:
    """At the cell that Cp's model fits best."""
    explained = gridsel.select(*inputs, "cp", coefficients="cp", min_years=maps.min_years).r2
    cell = inputs.predictand.isel(explained.argmax(...))
    place = place_name(None, None, float(cell.lat), float(cell.lon))
    return cp_page(gridsel.table(cell, inputs.predictors), f"{subject(maps)}\n{place}")


def figures(inputs: Inputs, maps: xr.Dataset, shares: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with its name, in the lecture's order."""
    canvas = Canvas(maps)
    rng = np.random.default_rng(2010)
    series = fitted_series(inputs, maps)
    for method in TIPPETT:
        if method == "split_forward":
            yield "screening", screening(rng)
        yield method, selection.model_map(maps, [method], canvas)
        if method == "cp":
            yield "cp_against_p", cp_against_p(inputs, maps)
    yield "frequency", comparison.frequency_chart(shares)
    yield "random_predictors", fooled(series, subject(maps), rng)
    yield "panel", selection.model_map(maps, canvas=canvas)
    paired = pair(inputs.predictand, inputs.predictors)
    real = {name: paired.columns[name].values.values for name in reversed(paired.names)}
    yield "overfitting", overfitting(series, real, subject(maps), rng)


def reproduce(overrides: list[str], out: Path) -> None:
    """Select the models, print their summary, and save the figures in `out`."""
    config = load_config(CONFIG, overrides)
    sources = Sources(config)
    lazy_inputs = sources.inputs(next(iter(config.seasons)))
    inputs = Inputs(lazy_inputs.predictand.compute(), lazy_inputs.predictors)
    maps = gridsel.select(inputs.predictand, inputs.predictors, **selection_keywords(config))
    shares = gridsel.compare(maps)
    folder = OutputFolder(out, sources.files)
    click.echo(summarise({"selection": maps, "comparison": shares}))
    click.echo("In the lecture, those two groups agree at 90% and at 93% of gridpoints.")
    with folder.batch(lambda name: name.endswith(".png")) as draft:
        for number, (name, figure) in enumerate(figures(inputs, maps, shares), start=1):
            save_figure(figure, draft(f"{number:02}_{name}.png"))
    click.echo(files_written(folder))


@click.command(help=__doc__)
@click.option("--temperature", help="A file of monthly temperature, in place of the download.")
@click.option("--variable", help="Its variable, where it holds several.")
@click.option("--nino", help="NOAA's ersst5.nino.mth.91-20.ascii, in place of the download.")
@click.option("--set", "overrides", multiple=True, help="Override any key of the config.")
@click.option("--out", type=click.Path(path_type=Path), default="results/tippett2010-figures", show_default=True)
def main(
    temperature: str | None, variable: str | None, nino: str | None, overrides: tuple[str, ...], out: Path
) -> None:
    flags = {"predictand.path": temperature, "predictand.variable": variable, "predictors.nino34.path": nino}
    flag_overrides = [f"{key}={value}" for key, value in flags.items() if value]
    try:
        reproduce([*flag_overrides, *overrides], out)
    except gridsel.GridselError as error:
        message = str(error)
        if "download" in message:
            message += " Pass it as --temperature or --nino."
        raise click.ClickException(message) from None


if __name__ == "__main__":
    main()
