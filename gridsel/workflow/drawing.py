"""The figures of a folder of saved results."""

import gc
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

import gridsel
from gridsel.errors import GridselError
from gridsel.io.folder import OutputFolder, finish_killed_runs
from gridsel.io.results import opened_result, write_csv
from gridsel.report.outlooks import outlook_table
from gridsel.results.figure_names import matching
from gridsel.results.kinds import TITLES, Kind
from gridsel.results.record import Record
from gridsel.workflow.progress import stage
from gridsel.workflow.saving import Draft

_FIGURES_HELD = 6


def _is_figure(name: str) -> bool:
    return "figures" in PurePosixPath(name).parts


def redraw(path: Path, wanted: Sequence[str]) -> OutputFolder:
    """Draw the `wanted` figures again, or else all. A season's files are listed in the folder above its own."""
    finish_killed_runs(path)
    folder = OutputFolder(path)
    season = None
    name = path.resolve().name
    if not folder.names and any(file.startswith(f"{name}/") for file in OutputFolder(path.resolve().parent).names):
        folder = OutputFolder(path.resolve().parent)
        season = name
    keeps_others = bool(wanted or season)
    with folder.batch(replaces=lambda name: _is_figure(name) and not keeps_others) as draft:
        kept = [name for name in folder.names if keeps_others and _is_figure(name) and (folder.path / name).is_file()]
        absent = draw(folder.path, folder.names, draft, wanted or ["*"], kept, season)
    if absent:
        raise GridselError("\n".join(absent))
    return folder


def draw(
    folder: Path,
    names: Sequence[str],
    draft: Draft,
    wanted: Sequence[str],
    kept: Sequence[str] = (),
    season: str | None = None,
) -> list[str]:
    """Draw the `wanted` figures from the results among the folder's files, `names`. Those `kept` are there already.

    The report and any bulletin are written too. Returns a sentence for each thing that could not be made.
    """
    from gridsel.pages.pictures import picture_of_file
    from gridsel.plots.gallery import Gallery, figures_of
    from gridsel.workflow.publishing import publish

    places = _folders_with_results(folder, names)
    if not places:
        raise GridselError(f"{folder} holds no results of gridsel run, such as selection.nc.")

    with stage("Drawing") as advance, ExitStack() as open_files:
        drawings = {}
        available: Gallery = {}
        results = {place: _opened(folder / place, open_files) for place in places}
        for place in places:
            figures = figures_of(results[place])
            chosen = []
            if season in (None, str(place)):
                available |= figures
                chosen = matching(figures, wanted)
            # The bulletin is always written again, and an outlook that an older release drew might contradict it.
            if "outlook" in figures and str(place / "figures" / "outlook.png") in kept and _is_older(results[place]):
                chosen.append("outlook")
            if str(place / "outlook.csv") in names and _is_older(results[place]):
                write_csv(outlook_table(results[place]["forecast"]), draft(str(place / "outlook.csv")))
            for name in chosen:
                drawings[str(place / "figures" / f"{name}.png")] = figures[name]
        # savefig cannot encode one figure while the next is drawn. With it the demo's figures take 1.24 times as long
        # on two cores, and their files are 13% larger. On one core the times are about the same.
        with ThreadPoolExecutor(1) as pool:
            writes = {}
            for name, make in drawings.items():
                try:
                    image = _drawn(make())
                except Exception as error:
                    error.add_note(f"{name} could not be drawn, so nothing is saved. Ask for other figures, or none.")
                    raise
                writes[name] = pool.submit(_write_with_picture, image, draft(name))
                # A figure refers to itself, so its pixels and its maps would otherwise pile up.
                if len(writes) % _FIGURES_HELD == 0:
                    gc.collect()
                advance(len(writes), len(drawings))
        pictures = {name: picture_of_file(folder / name) for name in kept if name not in writes}
        pictures |= {name: write.result() for name, write in writes.items()}
        notes = publish(results, pictures, draft)
    if not available:
        return [f"{folder} holds no results from which gridsel plot draws."]
    absent = [pattern for pattern in wanted if not matching(available, [pattern])]
    return notes + [
        f"These results have no figure '{pattern}'. They have {', '.join(available)}." for pattern in absent
    ]


def _is_older(results: dict[str, xr.Dataset]) -> bool:
    return Record.of(results[Kind.FORECAST]).gridsel_version != gridsel.__version__


def _opened(folder: Path, open_files: ExitStack) -> dict[str, xr.Dataset]:
    paths = {kind.value: folder / f"{kind}.nc" for kind in TITLES}
    return {
        kind: open_files.enter_context(opened_result(path, cache=False))
        for kind, path in paths.items()
        if path.exists()
    }


def save_figure(figure: Any, path: Path) -> None:
    _write_png(_drawn(figure), path)


def _drawn(figure: Any) -> Any:
    """The figure as an image of Pillow's."""
    from PIL import Image

    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    image.info["dpi"] = (figure.dpi, figure.dpi)
    return image


def _write_png(image: Any, path: Path) -> None:
    image.save(path, "png", dpi=image.info["dpi"], compress_level=3)


def _write_with_picture(image: Any, path: Path) -> str:
    """Also returns the figure as the report holds it."""
    from gridsel.pages.pictures import picture

    _write_png(image, path)
    return picture(image.reduce(2))


def _folders_with_results(folder: Path, names: Sequence[str]) -> list[PurePosixPath]:
    """The folder itself, even if its list of files is lost, and those of its seasons."""
    result_names = [f"{kind}.nc" for kind in TITLES]
    paths = [PurePosixPath(name) for name in (*names, *result_names)]
    return sorted({path.parent for path in paths if path.name in result_names and (folder / path).exists()})
