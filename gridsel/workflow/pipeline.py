"""A run: inputs, stages, files, and then figures."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.io.cpt_export import suits_cpt, write_cpt_probabilities
from gridsel.io.folder import OutputFolder
from gridsel.io.results import open_result, station_table, write_csv, write_netcdf
from gridsel.io.sources import checksum
from gridsel.report.summary import summarise
from gridsel.results.kinds import TITLES, Kind
from gridsel.results.record import Record
from gridsel.workflow.config import as_yaml
from gridsel.workflow.inputs import Inputs, Sources
from gridsel.workflow.progress import stage
from gridsel.workflow.schedulers import scheduler
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import analyse, check_settings, result_kinds


def run(config: Config) -> str:
    """Do what the config asks, and return the summary."""
    prefixes = config.predictand.folders
    OutputFolder(Path(config.output)).check_writable()
    with stage("Opening files"):
        sources = Sources(config)
        inputs = {season: sources.inputs(season) for season in prefixes}
        for of_season in inputs.values():
            check_settings(config, of_season)
    folder = OutputFolder(Path(config.output), sources.files)
    with folder.locked():
        for prefix in prefixes.values():
            for kind in result_kinds(config):
                folder.check(f"{prefix}{kind}.nc")
        summary = _save_results(config, sources, inputs, folder)
        if config.figures:
            draw(folder)
    return "\n\n".join([*sources.notes, *summary, files_written(folder)])


def _is_figure(name: str) -> bool:
    return "figures" in PurePosixPath(name).parts


def _save_results(config: Config, sources: Sources, inputs: dict[str, Inputs], folder: OutputFolder) -> list[str]:
    """Analyses and saves each season in turn, and returns their summaries."""

    def is_outdated(name: str) -> bool:
        # The old figures stay until there are new ones.
        return not (config.figures and _is_figure(name))

    summary = []
    with ThreadPoolExecutor(1) as pool, scheduler(config.compute), folder.batch(is_outdated) as draft:
        checksums = pool.submit(_checksums, sources.files)
        for season, prefix in config.predictand.folders.items():
            results = analyse(config, inputs.pop(season), season)
            with stage(f"{season}: writing"):
                for result in results.values():
                    record = replace(Record.of(result), config=as_yaml(config), input_sha256=checksums.result())
                    save(record.attach(result), prefix, draft)
            summary.append(summarise(results))
    return summary


def _checksums(files: list[Path]) -> str:
    return json.dumps({str(path): checksum(path) for path in dict.fromkeys(files)})


def save(result: xr.Dataset, prefix: str, draft: Callable[[str], Path]) -> None:
    """One result under the name of its kind, in every format that suits it."""
    kind = Record.of(result).kind
    write_netcdf(result, draft(f"{prefix}{kind}.nc"), TITLES[kind])
    table = station_table(result)
    if table is not None:
        write_csv(table, draft(f"{prefix}{kind}.csv"))
    if kind in (Kind.FORECAST, Kind.HINDCAST) and suits_cpt(result):
        write_cpt_probabilities(result, draft(f"{prefix}{kind}_cpt.tsv"))


def save_figure(figure: Any, path: Path) -> None:
    write_png = _encoder(figure, path)
    write_png()


def _encoder(figure: Any, path: Path) -> Callable[[], None]:
    """Draw the figure, and return a function that writes it as a PNG. Another thread may call that function."""
    # savefig cannot encode one figure while the next is drawn. With it the demo's 35 figures take 1.24 times as long
    # on two cores (5.1 s against 4.1 s), and their files are 13% larger. On one core the times are about the same.
    from PIL import Image

    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())
    image = Image.fromarray(pixels).convert("RGB")
    return partial(image.save, path, "png", dpi=(figure.dpi, figure.dpi), compress_level=3)


def draw(folder: OutputFolder) -> None:
    """Draw every figure from the saved results, in the folder or in its seasons' folders."""
    from gridsel.plots.gallery import gallery

    places = _folders_with_results(folder)
    if not places:
        raise GridselError(f"{folder.path} holds no results of gridsel run, such as selection.nc.")
    with stage("Drawing") as advance, folder.batch(_is_figure) as draft, ExitStack() as open_files:
        drawings = {}
        for place in places:
            results = {}
            for kind in TITLES:
                path = folder.path / place / f"{kind}.nc"
                if path.exists():
                    results[kind.value] = open_files.enter_context(open_result(path))
            for name, make in gallery(results).items():
                drawings[str(place / "figures" / f"{name}.png")] = make
        with ThreadPoolExecutor(1) as pool:
            writes = []
            for name, make in drawings.items():
                figure = make()
                write_png = _encoder(figure, draft(name))
                writes.append(pool.submit(write_png))
                advance(len(writes), len(drawings))
        for write in writes:
            # This raises any error that the other thread met.
            write.result()


def _folders_with_results(folder: OutputFolder) -> list[PurePosixPath]:
    """The folder itself, even if its list of files is lost, and those of its seasons."""
    result_names = [f"{kind}.nc" for kind in TITLES]
    paths = [PurePosixPath(name) for name in (*folder.names, *result_names)]
    return sorted({path.parent for path in paths if path.name in result_names and (folder.path / path).exists()})


def files_written(folder: OutputFolder, names: list[str] | None = None) -> str:
    """A sentence that lists some of the folder's files or, by default, all. Figures are only counted."""
    paths = [PurePosixPath(name) for name in names or folder.names]
    figure_folders = [path.parent for path in paths if path.parent.name == "figures"]
    listed = [str(path) for path in paths if path.parent.name != "figures"]
    listed += [f"{parent}/ ({figure_folders.count(parent)} figures)" for parent in dict.fromkeys(figure_folders)]
    lines = [f"Written to {folder.path}: {', '.join(listed)}"]
    if folder.archived:
        lines.append(f"What this replaced is kept in {folder.archive}: {', '.join(folder.archived)}")
    return "\n".join(lines)
