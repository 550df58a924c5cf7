"""The gridsel command. Each command imports what it needs, so that --help is instant."""

import gc
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Timer
from typing import Any

import click

import gridsel
from gridsel.errors import GridselError

_INTERRUPTED = 130
_PATH = click.Path(path_type=Path)
_config_argument = click.argument("config", type=_PATH)
_set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key: selection.min_years=30."
)
_issue_option = click.option("--issue", metavar="YYYY-MM", help="Forecast from what was known when this month began.")


def _with_issue(overrides: tuple[str, ...], issue: str | None) -> tuple[str, ...]:
    return overrides if issue is None else (*overrides, "forecast.year=null", f"forecast.issue={issue or '?'}")


class _Commands(click.Group):
    """The group of commands. It shows the errors that a user can cure as messages, without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except GridselError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Choose a smaller region, or fewer workers.") from None
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            raise click.exceptions.Exit(_INTERRUPTED) from None

    def list_commands(self, context: click.Context) -> list[str]:
        """Keep the commands in the order in which they are used. Click would sort them by name."""
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(gridsel.__version__, prog_name="gridsel")
def main() -> None:
    """Exact predictor selection at every gridpoint, for seasonal forecasts."""
    # Redirected on Windows, output is in a code page that lacks some letters and signs.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _interrupt_again(unraisable: Any) -> None:
    """Python drops a Ctrl-C that falls while an object is being destroyed."""
    if unraisable.exc_type is KeyboardInterrupt:
        Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def program() -> None:
    """The command, in a process of its own."""
    sys.unraisablehook = _interrupt_again
    # A job scheduler stops a run with SIGTERM, which then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            # The drafts have been cleared away. Python would still wait for every thread to finish its task.
            os._exit(_INTERRUPTED)
        # The memory is about to be given back whole, so nothing need be searched for garbage.
        gc.freeze()
        raise


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `demo` and `run` share. The help lists the last one added first."""
    workers_option = click.option("--workers", type=int, help="Threads, or a local cluster's processes.")
    scheduler_option = click.option("--scheduler", help="threads, distributed, or a scheduler's address.")
    for add_option in (workers_option, scheduler_option, _set_option):
        command = add_option(command)
    return command


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """What libraries make as they load is no garbage, and searching it for some would take a sixth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _run(
    config: Path, overrides: tuple[str, ...], out: Path | None, scheduler: str | None, workers: int | None
) -> None:
    from gridsel.io.folder import finish_killed_runs
    from gridsel.workflow.config import load_config

    if config.suffix == ".nc":
        finish_killed_runs(config)
    flags = {"output": out, "compute.scheduler": scheduler, "compute.workers": workers}
    flag_overrides = [f"{key}={value}" for key, value in flags.items() if value is not None]
    settings = load_config(config, [*overrides, *flag_overrides])

    # This import is slow, so a mistake in the config is reported before it.
    with _lasting_objects():
        from gridsel.workflow import pipeline

        if settings.figures:
            import_module("gridsel.plots.gallery")
            import_module("gridsel.workflow.publishing")

    summary = pipeline.run(settings)
    click.echo(f"\n{summary}")


@main.command()
@click.option("--out", type=_PATH, default="gridsel-demo", show_default=True, help="The folder for results.")
@_run_options
def demo(out: Path, overrides: tuple[str, ...], scheduler: str | None, workers: int | None) -> None:
    """Do the whole job on the embedded sample, with no network."""
    _run(gridsel.SAMPLE / "demo.yaml", overrides, out, scheduler, workers)


@main.command()
@click.argument("field")
@click.argument("predictors", nargs=-1)
@click.option("--season", help="The target season. By default the file's own, or DJF.")
@click.option("--missing", type=float, multiple=True, help="A missing code that the files do not declare.")
@click.option("--positions", help="A table of the stations' Lat and Lon, where FIELD has none.")
@click.option(
    "--out", type=_PATH, default="gridsel.yaml", show_default=True, help="The config to write, or - to print it."
)
def init(
    field: str,
    predictors: tuple[str, ...],
    season: str | None,
    missing: tuple[float, ...],
    positions: str | None,
    out: Path,
) -> None:
    """Write a commented config from what the files hold: FIELD is to be predicted, from the PREDICTORS."""
    from gridsel.io.atomic import replacing
    from gridsel.workflow.starter import starter_config

    if out.exists():
        raise GridselError(f"{out} exists already. Name another file with --out.")
    text = starter_config(field, predictors, out.parent, season, missing, positions)
    click.echo(text)
    if str(out) != "-":
        with replacing(out) as draft:
            draft.write_text(text, encoding="utf-8")
        click.echo(f"Written to {out}. Edit it, and then: gridsel check {out}", err=True)


@main.command()
@_config_argument
@_issue_option
@_set_option
def check(config: Path, issue: str | None, overrides: tuple[str, ...]) -> None:
    """Show years, units, gaps, pairing and cost, without fitting."""
    from gridsel.workflow.check import check
    from gridsel.workflow.config import load_config

    settings = load_config(config, _with_issue(overrides, issue))
    click.echo(check(settings))


@main.command()
@_config_argument
@_issue_option
@click.option("--out", type=_PATH, help="The folder for results, in place of the config's.")
@_run_options
def run(
    config: Path,
    issue: str | None,
    out: Path | None,
    overrides: tuple[str, ...],
    scheduler: str | None,
    workers: int | None,
) -> None:
    """Run what a config asks for. CONFIG may also be a saved result, whose own config is then run again."""
    _run(config, _with_issue(overrides, issue), out, scheduler, workers)


@main.command()
@click.argument("results", type=_PATH)
@click.argument("figures", nargs=-1)
def plot(results: Path, figures: tuple[str, ...]) -> None:
    """Draw the pages and figures again from saved results. FIGURES names some, such as outlook or 'skill*'."""
    from gridsel.results.figure_names import figure_pattern
    from gridsel.workflow.drawing import redraw
    from gridsel.workflow.pipeline import files_written, way_in

    folder = redraw(results, [figure_pattern(name) for name in figures])
    drawn = [name for name in folder.names if name.endswith((".png", ".html"))]
    click.echo("\n".join([files_written(folder, drawn), *way_in(folder)]))


@main.command()
@_config_argument
@_issue_option
@click.option("--lat", type=float, help="Degrees north.")
@click.option("--lon", type=float, help="Degrees east.")
@click.option("--station", "--zone", "station", help="A station's or zone's name, in place of --lat and --lon.")
@click.option("--out", type=_PATH, help="The folder for the table and the page. By default, explain/ in the results.")
@_set_option
def explain(
    config: Path,
    issue: str | None,
    lat: float | None,
    lon: float | None,
    station: str | None,
    out: Path | None,
    overrides: tuple[str, ...],
) -> None:
    """Show the model table and diagnostics of one cell, station or zone."""
    from gridsel.workflow.config import load_config
    from gridsel.workflow.explaining import explain

    settings = load_config(config, _with_issue(overrides, issue))
    click.echo(explain(settings, lat=lat, lon=lon, station=station, out=out))


@main.command()
@click.argument("forecasts", type=_PATH, nargs=-1, required=True)
@click.argument("observations")
@click.option("--variable", help="Where the file holds several, and not the forecast's own.")
@click.option("--missing", type=float, multiple=True, help="A missing code that the observations do not declare.")
@click.option("--units", help="The observations' true units, where their label is wrong. No value is converted.")
@click.option("--zones", type=_PATH, help="Polygons by which to break down the scores of stations or gridpoints.")
@click.option("--base-period", metavar="YYYY-YYYY", help="For CPT's files. By default, the 30 years before each.")
@click.option("--out", type=_PATH, help="The folder for results. By default, verification/ beside the forecasts.")
def verify(base_period: str | None, **options: Any) -> None:
    """Score issued FORECASTS against later OBSERVATIONS. Each may be a forecast.nc, a file of CPT's, or a folder."""
    from gridsel.workflow.verifying import Request, verify_files

    years = re.fullmatch(r"(\d{4})\D+(\d{4})", base_period or "")
    if base_period and not years:
        raise GridselError(f"--base-period takes a first and a last year, such as 1991-2020, not '{base_period}'.")
    click.echo(verify_files(Request(**options, base_period=(int(years[1]), int(years[2])) if years else None)))
