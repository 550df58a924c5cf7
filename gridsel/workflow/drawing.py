"""The figures of a folder of saved results."""

import gc
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.io.folder import OutputFolder
from gridsel.io.results import opened_result
from gridsel.results.figure_names import matching
from gridsel.results.kinds import TITLES
from gridsel.workflow.progress import stage

_FIGURES_HELD = 6


def is_figure(name: str) -> bool:
    return "figures" in PurePosixPath(name).parts


def redraw(path: Path, wanted: Sequence[str]) -> OutputFolder:
    """Draw the `wanted` figures again, or else all. A season's files are listed in the folder above its own."""
    folder = OutputFolder(path)
    season = None
    name = path.resolve().name
    if not folder.names and any(file.startswith(f"{name}/") for file in OutputFolder(path.resolve().parent).names):
        folder = OutputFolder(path.resolve().parent)
        season = name
    with folder.locked():
        absent = draw(folder, wanted or ["*"], keep_others=bool(wanted or season), season=season)
    if absent:
        raise GridselError("\n".join(absent))
    return folder


def draw(
    folder: OutputFolder, wanted: Sequence[str] = ("*",), keep_others: bool = False, season: str | None = None
) -> list[str]:
    """Draw the figures whose names match, from the results in the folder or in its seasons' folders.

    The report and any bulletin are written too. Returns a sentence for each thing that could not be made.
    """
    from gridsel.pages.pictures import picture_of_file
    from gridsel.plots.gallery import Gallery, figures_of
    from gridsel.workflow.publishing import publish

    places = _folders_with_results(folder)
    if not places:
        raise GridselError(f"{folder.path} holds no results of gridsel run, such as selection.nc.")

    def is_outdated(name: str) -> bool:
        return is_figure(name) and not keep_others

    with stage("Drawing") as advance, folder.batch(is_outdated) as draft, ExitStack() as open_files:
        drawings = {}
        available: Gallery = {}
        results = {place: _opened(folder.path / place, open_files) for place in places}
        for place in [place for place in places if season in (None, str(place))]:
            figures = figures_of(results[place])
            available |= figures
            for name in matching(figures, wanted):
                drawings[str(place / "figures" / f"{name}.png")] = figures[name]
        # savefig cannot encode one figure while the next is drawn. With it the demo's figures take 1.24 times as long
        # on two cores, and their files are 13% larger. On one core the times are about the same.
        with ThreadPoolExecutor(1) as pool:
            writes = {}
            for name, make in drawings.items():
                writes[name] = pool.submit(_write_with_picture, _drawn(make()), draft(name))
                # A figure refers to itself, so its pixels and its maps would otherwise pile up.
                if len(writes) % _FIGURES_HELD == 0:
                    gc.collect()
                advance(len(writes), len(drawings))
        kept = [name for name in folder.names if keep_others and is_figure(name) and (folder.path / name).is_file()]
        pictures = {name: picture_of_file(folder.path / name) for name in kept if name not in writes}
        pictures |= {name: write.result() for name, write in writes.items()}
        notes = publish(results, pictures, draft)
    if not available:
        return [f"{folder.path} holds no results from which gridsel plot draws."]
    absent = [pattern for pattern in wanted if not matching(available, [pattern])]
    return notes + [
        f"These results have no figure '{pattern}'. They have {', '.join(available)}." for pattern in absent
    ]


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


def _folders_with_results(folder: OutputFolder) -> list[PurePosixPath]:
    """The folder itself, even if its list of files is lost, and those of its seasons."""
    result_names = [f"{kind}.nc" for kind in TITLES]
    paths = [PurePosixPath(name) for name in (*folder.names, *result_names)]
    return sorted({path.parent for path in paths if path.name in result_names and (folder.path / path).exists()})
