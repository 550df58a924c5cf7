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
from gridsel.io.cpt_export import cpt_probabilities
from gridsel.io.folder import OutputFolder
from gridsel.io.results import open_result, station_table, write_csv, write_netcdf
from gridsel.io.sources import checksum
from gridsel.workflow.config import as_yaml
from gridsel.workflow.inputs import Sources
from gridsel.workflow.progress import stage
from gridsel.workflow.schedulers import scheduler
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import analyse, result_names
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
    prefixes, summary = config.predictand.folders, []
    with stage("Opening files"):
        sources = Sources(config)
        inputs = {season: sources.inputs(season) for season in prefixes}
    folder = OutputFolder(Path(config.output), sources.files)
    for prefix in prefixes.values():
        for name in result_names(config):
            folder.check(f"{prefix}{name}.nc")
    with ThreadPoolExecutor(1) as pool, scheduler(config.compute), folder.batch(lambda name: True) as draft:
        checksums = pool.submit(lambda: {str(path): checksum(path) for path in dict.fromkeys(sources.files)})
        for season, prefix in prefixes.items():
            results = analyse(config, inputs.pop(season), season)
            provenance = {"config": as_yaml(config), "input_sha256": json.dumps(checksums.result())}
            with stage(f"{season}: writing"):
                for name, result in results.items():
                    save(result.assign_attrs(provenance), name, prefix, draft)
            summary.append(summarise(results))
    if config.figures:
        draw(folder)
    return "\n\n".join([*summary, files_written(folder)])


def save(result: xr.Dataset, name: str, prefix: str, draft: Callable[[str], Path]) -> None:
    """One result, in every format that suits it."""
    write_netcdf(result, draft(f"{prefix}{name}.nc"), TITLES[name])
    if (table := station_table(result)) is not None:
        write_csv(table, draft(f"{prefix}{name}.csv"))
    if name == "forecast" and (text := cpt_probabilities(result)):
        draft(f"{prefix}forecast_cpt.tsv").write_text(text, encoding="utf-8")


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
        folder.batch(lambda name: "figures" in PurePosixPath(name).parts) as draft,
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
    return f"Written to {folder.path}: {', '.join(listed)}"
