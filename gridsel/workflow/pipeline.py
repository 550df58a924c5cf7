"""A run: inputs, stages, files, and then figures."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path, PurePosixPath

import xarray as xr

from gridsel.io.folder import OutputFolder, put_in_place
from gridsel.io.sources import checksum
from gridsel.months import Season
from gridsel.report.summary import lead_lines, summarise
from gridsel.results.record import Record
from gridsel.workflow.by_lead import SkillByLead
from gridsel.workflow.config import as_yaml
from gridsel.workflow.drawing import draw
from gridsel.workflow.holding import lazy_fields, read_once
from gridsel.workflow.inputs import Inputs, Sources
from gridsel.workflow.progress import stage
from gridsel.workflow.saving import Shelf, save, within
from gridsel.workflow.schedulers import scheduler
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import analyse, check_settings, result_kinds


def run(config: Config) -> str:
    """Do what the config asks, and return the summary. All the files take their places together, at the end."""
    configs = [config]
    if config.predictand.zones and config.predictand.zones.with_cells:
        configs.append(config.without_zones())
    with ExitStack() as locks:
        summaries = dict(_draft_run(one, locks) for one in configs)
        put_in_place(list(summaries), replaces=lambda name: True)
    paragraphs = []
    for folder, summary in summaries.items():
        paragraphs += [*summary, files_written(folder), *way_in(folder)]
    return "\n\n".join(paragraphs)


def _draft_run(config: Config, locks: ExitStack) -> tuple[OutputFolder, list[str]]:
    """Returns the folder, which stays locked with its drafts, and the paragraphs of the summary."""
    prefixes = config.seasons
    OutputFolder(config.folder).check_writable()
    if config.figures and config.forecast:
        from gridsel.workflow.publishing import house_style

        house_style(config.bulletin)
    with stage("Opening files"):
        sources = Sources(config)
        inputs = {season: sources.inputs(season) for season in prefixes}
        for of_season in inputs.values():
            check_settings(config, of_season)
    folder = OutputFolder(config.folder, sources.files)
    locks.enter_context(folder.locked())
    for prefix in prefixes.values():
        for kind in result_kinds(config):
            folder.check(f"{prefix}{kind}.nc")
    for page in ("report.html", "bulletin.html") if config.figures else ():
        folder.check(page)
    summary = _save_results(config, sources, inputs, folder)
    if config.figures:
        wanted = ["*"] if config.figures is True else config.figures
        summary += draw(folder.drafts, folder.drafted, folder.draft, wanted)
    return folder, [*sources.notes, *summary, *_other_issues(config)]


def way_in(folder: OutputFolder) -> list[str]:
    return [f"Open {folder.path / 'report.html'} to explore the results."] if "report.html" in folder.names else []


def _save_results(config: Config, sources: Sources, inputs: dict[str, Inputs], folder: OutputFolder) -> list[str]:
    """Analyses and saves each season in turn, and returns their summaries."""
    summary = []
    with scheduler(config.compute):
        # Nothing waits for this thread but its result, so that Ctrl-C need not.
        checksums = ThreadPoolExecutor(1).submit(_checksums, sources.files)

        def stamped(result: xr.Dataset) -> xr.Dataset:
            return replace(Record.of(result), config=as_yaml(config), input_sha256=checksums.result()).attach(result)

        by_lead = SkillByLead(sources)
        for season, prefix in config.seasons.items():
            with closing(Shelf(within(prefix, folder.draft), stamped)) as shelf:
                summary.append(_save_season(sources, inputs.pop(season), season, folder.path, shelf, by_lead))
        if by_lead.leads:
            table = by_lead.result()
            save(stamped(table), folder.draft)
            summary.append("\n".join([*lead_lines(table), *by_lead.notes]))
    return summary


def _other_issues(config: Config) -> list[str]:
    """A season is labelled by the year of its last month, so one `year` may put seasons of a list far apart."""
    if not config.forecast or not config.forecast.year:
        return []
    starts = [Season.parse(season).start(config.forecast.year) for season in config.seasons]
    if starts == sorted(starts):
        return []
    return [f"Each of these seasons ends in {config.forecast.year}. For seasons that follow one another, use --issue."]


def _save_season(
    sources: Sources, inputs: Inputs, season: str, folder: Path, shelf: Shelf, by_lead: SkillByLead
) -> str:
    """Returns its summary."""
    with ExitStack() as stack:
        with stage(f"{season}: reading") if lazy_fields(inputs) else nullcontext():
            inputs = stack.enter_context(read_once(inputs, folder))
        analyse(sources.config, inputs, season, shelf, sources.warnings[sources.target(season)])
        by_lead.add(season, inputs, shelf.results)
    with stage(f"{season}: writing"):
        shelf.save()
    return summarise(shelf.results)


def _checksums(files: list[Path]) -> str:
    return json.dumps({str(path): checksum(path) for path in dict.fromkeys(files)})


def files_written(folder: OutputFolder, names: list[str] | None = None) -> str:
    """A sentence that lists some of the folder's files or, by default, all. Figures are only counted."""
    contents: dict[str, list[str]] = {}
    figure_counts: Counter[str] = Counter()
    for path in map(PurePosixPath, names or folder.names):
        if path.parent.name == "figures":
            figure_counts[str(path.parent.parent)] += 1
        else:
            contents.setdefault(str(path.parent), []).append(path.name)
    for place, count in figure_counts.items():
        contents.setdefault(place, []).append(f"figures/ ({count} figure{'s' if count > 1 else ''})")
    # Seasons mostly have the same files, which are then listed once.
    places_by_contents: dict[str, list[str]] = {}
    at_top = contents.pop(".", [])
    for place, files in contents.items():
        places_by_contents.setdefault(", ".join(files), []).append(f"{place}/")
    lines = [f"Written to {folder.path}: {', '.join(at_top)}".rstrip()]
    lines += [f"  In {', '.join(places)}: {files}" for files, places in places_by_contents.items()]
    if folder.archived:
        lines.append(f"What this replaced is kept in {folder.archive}: {', '.join(folder.archived)}")
    return "\n".join(lines)
