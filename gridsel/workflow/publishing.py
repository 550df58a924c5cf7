"""The report and the bulletin of a folder of results."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import xarray as xr

import gridsel
from gridsel.errors import GridselError
from gridsel.io.text import read_text
from gridsel.pages.bulletin import bulletin_html
from gridsel.pages.house_style import HouseStyle, checked_words, logo_address
from gridsel.pages.report import report_html
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.workflow.config import parse_yaml, saved_config
from gridsel.workflow.inputs import under
from gridsel.workflow.saving import Draft
from gridsel.workflow.schema import Bulletin

REPORT = "report.html"
BULLETIN = "bulletin.html"


def house_style(section: Bulletin) -> HouseStyle:
    with under("bulletin"):
        words = _words_in(gridsel.SAMPLE / "bulletin.yaml")
        if section.words:
            words = checked_words(_words_in(Path(section.words)), words, section.words)
        logo = logo_address(Path(section.logo)) if section.logo else None
    colours = section.colours
    title = section.title or words["title"]
    return HouseStyle(title, logo, colours.heading, (colours.below, colours.normal, colours.above), words)


def _words_in(path: Path) -> Any:
    text = read_text(path)
    # Any code page would be read as the western one, which would garble most other alphabets.
    if path.read_bytes() == text.encode("cp1252", "replace") and not text.isascii():
        raise GridselError(f"{path} is not in UTF-8, so its letters are uncertain. Save it as UTF-8.")
    return parse_yaml(text, path)


def publish(
    results: Mapping[PurePosixPath, Mapping[str, xr.Dataset]], pictures: Mapping[str, str], draft: Draft
) -> list[str]:
    """`results` are by their folders, and `pictures` by their figures' files. Returns any notes for the user."""
    seasons = {str(place): of_place for place, of_place in results.items() if Kind.SELECTION in of_place}
    if seasons:
        draft(REPORT).write_text(report_html(seasons, pictures), encoding="utf-8")
    forecasts = [of_place[Kind.FORECAST] for of_place in results.values() if Kind.FORECAST in of_place]
    if not forecasts:
        return []
    config = Record.of(forecasts[0]).config
    try:
        style = house_style(saved_config(config).bulletin if config else Bulletin())
    except GridselError as error:
        # The run checked these files, but they may have gone since.
        return [f"{BULLETIN} is not written again. {error}"]
    draft(BULLETIN).write_text(bulletin_html(forecasts, style), encoding="utf-8")
    return []
