"""A run: inputs, stages, files, and then figures."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path, PurePosixPath

import xarray as xr

from gridsel.io.folder import OutputFolder
from gridsel.io.sources import checksum
from gridsel.report.summary import summarise
from gridsel.results.record import Record
from gridsel.workflow.config import as_yaml
from gridsel.workflow.drawing import draw, is_figure
from gridsel.workflow.holding import lazy_fields, read_once
from gridsel.workflow.inputs import Inputs, Sources
from gridsel.workflow.progress import stage
from gridsel.workflow.saving import Draft, Shelf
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
            summary += draw(folder) if config.figures is True else draw(folder, config.figures)
    return "\n\n".join([*sources.notes, *summary, files_written(folder)])


def _save_results(config: Config, sources: Sources, inputs: dict[str, Inputs], folder: OutputFolder) -> list[str]:
    """Analyses and saves each season in turn, and returns their summaries."""

    def is_outdated(name: str) -> bool:
        # The old figures stay until there are new ones.
        return not (config.figures and is_figure(name))

    summary = []
    with scheduler(config.compute), folder.batch(is_outdated) as draft:
        # Nothing waits for this thread but its result, so that Ctrl-C need not.
        checksums = ThreadPoolExecutor(1).submit(_checksums, sources.files)

        def stamped(result: xr.Dataset) -> xr.Dataset:
            return replace(Record.of(result), config=as_yaml(config), input_sha256=checksums.result()).attach(result)

        for season, prefix in config.predictand.folders.items():
            with closing(Shelf(_under(prefix, draft), stamped)) as shelf:
                summary.append(_save_season(config, inputs.pop(season), season, folder.path, shelf))
    return summary


def _under(prefix: str, draft: Draft) -> Draft:
    return lambda name: draft(f"{prefix}{name}")


def _save_season(config: Config, inputs: Inputs, season: str, folder: Path, shelf: Shelf) -> str:
    """Returns its summary."""
    with ExitStack() as stack:
        with stage(f"{season}: reading") if lazy_fields(inputs) else nullcontext():
            inputs = stack.enter_context(read_once(inputs, folder))
        analyse(config, inputs, season, shelf)
    with stage(f"{season}: writing"):
        shelf.save()
    return summarise(shelf.results)


def _checksums(files: list[Path]) -> str:
    return json.dumps({str(path): checksum(path) for path in dict.fromkeys(files)})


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
