"""The figures of a folder of saved results."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.folder import OutputFolder
from gridsel.io.results import opened_result
from gridsel.results.figure_names import matching
from gridsel.results.kinds import TITLES
from gridsel.workflow.progress import stage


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

    Returns a sentence for each of the `wanted` that no figure matches.
    """
    from gridsel.plots.gallery import Gallery, figures_of

    places = [place for place in _folders_with_results(folder) if season in (None, str(place))]
    if not places:
        raise GridselError(f"{folder.path} holds no results of gridsel run, such as selection.nc.")

    def is_outdated(name: str) -> bool:
        return is_figure(name) and not keep_others

    with stage("Drawing") as advance, folder.batch(is_outdated) as draft, ExitStack() as open_files:
        drawings = {}
        available: Gallery = {}
        for place in places:
            results = {}
            for kind in TITLES:
                path = folder.path / place / f"{kind}.nc"
                if path.exists():
                    results[kind.value] = open_files.enter_context(opened_result(path, cache=False))
            figures = figures_of(results)
            available |= figures
            for name in matching(figures, wanted):
                drawings[str(place / "figures" / f"{name}.png")] = figures[name]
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
    if not available:
        return [f"{folder.path} holds no results from which gridsel plot draws."]
    absent = [pattern for pattern in wanted if not matching(available, [pattern])]
    return [f"These results have no figure '{pattern}'. They have {', '.join(available)}." for pattern in absent]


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


def _folders_with_results(folder: OutputFolder) -> list[PurePosixPath]:
    """The folder itself, even if its list of files is lost, and those of its seasons."""
    result_names = [f"{kind}.nc" for kind in TITLES]
    paths = [PurePosixPath(name) for name in (*folder.names, *result_names)]
    return sorted({path.parent for path in paths if path.name in result_names and (folder.path / path).exists()})
