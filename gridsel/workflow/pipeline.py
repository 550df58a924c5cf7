"""A run: inputs, stages, files, and then figures."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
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
from gridsel.workflow.config import as_yaml
from gridsel.workflow.inputs import Inputs, Sources
from gridsel.workflow.progress import stage
from gridsel.workflow.schedulers import scheduler
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import analyse, rehearse, result_names
from gridsel.workflow.summary import summarise

TITLES = {
    "selection": "Selected models",
    "comparison": "Comparison of selection methods",
    "diagnostics": "Doubt about the selected models, and checks of their assumptions",
    "hindcast": "Hindcasts",
    "skill": "Skill of the hindcasts",
    "noise": "Selection from surrogate predictors",
    "forecast": "Forecast",
    "verification": "Verification of a forecast",
}


def run(config: Config) -> str:
    """Do what the config asks, and return the summary."""
    prefixes = config.predictand.folders
    OutputFolder(Path(config.output)).check_writable()
    with stage("Opening files"):
        sources = Sources(config)
        inputs = {season: sources.inputs(season) for season in prefixes}
        for own in inputs.values():
            rehearse(config, own)
    folder = OutputFolder(Path(config.output), sources.files)
    with folder.locked():
        for prefix in prefixes.values():
            for name in result_names(config):
                folder.check(f"{prefix}{name}.nc")
        summary = _save_results(config, sources, inputs, folder)
        if config.figures:
            draw(folder)
    return "\n\n".join([*summary, files_written(folder)])


def _is_figure(name: str) -> bool:
    return "figures" in PurePosixPath(name).parts


def _save_results(config: Config, sources: Sources, inputs: dict[str, Inputs], folder: OutputFolder) -> list[str]:
    """Returns each season's summary."""

    def is_outdated(name: str) -> bool:
        # The old figures stay until there are new ones.
        return not (config.figures and _is_figure(name))

    summary = []
    with ThreadPoolExecutor(1) as pool, scheduler(config.compute), folder.batch(is_outdated) as draft:
        checksums = pool.submit(lambda: {str(path): checksum(path) for path in dict.fromkeys(sources.files)})
        for season, prefix in config.predictand.folders.items():
            results = analyse(config, inputs.pop(season), season)
            provenance = {"config": as_yaml(config), "input_sha256": json.dumps(checksums.result())}
            with stage(f"{season}: writing"):
                for name, result in results.items():
                    save(result.assign_attrs(provenance), name, prefix, draft)
            summary.append(summarise(results))
    return summary


def save(result: xr.Dataset, name: str, prefix: str, draft: Callable[[str], Path]) -> None:
    """One result, in every format that suits it."""
    write_netcdf(result, draft(f"{prefix}{name}.nc"), TITLES[name])
    if (table := station_table(result)) is not None:
        write_csv(table, draft(f"{prefix}{name}.csv"))
    if name in ("forecast", "hindcast") and suits_cpt(result):
        write_cpt_probabilities(result, draft(f"{prefix}{name}_cpt.tsv"))


def save_figure(figure: Any, path: Path) -> None:
    _encoder(figure, path)()


def _encoder(figure: Any, path: Path) -> Callable[[], None]:
    """Draws the figure, and returns the rest of saving it, which releases the GIL."""
    from PIL import Image

    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    return partial(image.save, path, "png", dpi=(figure.dpi, figure.dpi), compress_level=3)


def draw(folder: OutputFolder) -> None:
    """Draw every figure from the saved results, in the folder or in its seasons' folders."""
    from gridsel.plots.gallery import gallery

    saved = [f"{name}.nc" for name in TITLES]
    places = sorted(
        {
            PurePosixPath(name).parent
            for name in (*folder.names, *saved)
            if PurePosixPath(name).name in saved and (folder.path / name).exists()
        }
    )
    if not places:
        raise GridselError(f"{folder.path} holds no results of gridsel run, such as selection.nc.")
    with (
        stage("Drawing") as advance,
        folder.batch(_is_figure) as draft,
        ExitStack() as files,
    ):
        drawings: dict[str, Any] = {}
        for place in places:
            paths = {name: folder.path / place / f"{name}.nc" for name in TITLES}
            results = {name: files.enter_context(open_result(path)) for name, path in paths.items() if path.exists()}
            drawings |= {str(place / "figures" / f"{name}.png"): make for name, make in gallery(results).items()}
        with ThreadPoolExecutor(1) as pool:
            saves = []
            for name, make in drawings.items():
                saves.append(pool.submit(_encoder(make(), draft(name))))
                advance(len(saves), len(drawings))
        for saving in saves:
            saving.result()


def files_written(folder: OutputFolder, names: list[str] | None = None) -> str:
    paths = [PurePosixPath(name) for name in names or folder.names]
    drawn = [path.parent for path in paths if path.parent.name == "figures"]
    listed = [str(path) for path in paths if path.parent.name != "figures"]
    listed += [f"{parent}/ ({drawn.count(parent)} figures)" for parent in dict.fromkeys(drawn)]
    lines = [f"Written to {folder.path}: {', '.join(listed)}"]
    if folder.archived:
        lines.append(f"What this replaced is kept in {folder.archive}: {', '.join(folder.archived)}")
    return "\n".join(lines)
