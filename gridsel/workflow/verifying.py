"""The command that scores a saved forecast."""

from pathlib import Path

import xarray as xr

from gridsel.errors import ChoiceNeeded
from gridsel.inputs.seasons import seasonal
from gridsel.inputs.steps import is_unstated
from gridsel.io.fields import open_field
from gridsel.io.folder import OutputFolder
from gridsel.io.results import open_result
from gridsel.io.sources import fetched
from gridsel.report.tables import tabulate
from gridsel.results.record import Record
from gridsel.verification.issued import verify
from gridsel.workflow.config import saved_config
from gridsel.workflow.drawing import save_figure
from gridsel.workflow.pipeline import files_written
from gridsel.workflow.saving import save
from gridsel.workflow.schema import Predictand


def verify_files(forecast: Path, observations: str, variable: str | None, out: Path | None) -> str:
    """The observations are reduced to the season just as the forecast's predictand was."""
    from gridsel.plots.outlook import verification_map

    path = forecast / "forecast.nc" if forecast.is_dir() else forecast
    with open_result(path) as issued, fetched(observations) as files:
        record = Record.of(issued)
        spec = saved_config(record.config).predictand
        field = _open_like(spec, files, variable)
        # The later file may state what its steps cover, where the predictand's did not.
        reducing = spec.reducing if is_unstated(field) else spec.reducing | {"covers": None}
        result = verify(issued, seasonal(field, record.season, **reducing))
    folder = OutputFolder(out or path.parent / "verification", [path, *files])
    with folder.locked(), folder.batch(lambda name: Path(name).stem == "verification") as draft:
        save(result, draft)
        save_figure(verification_map(result), draft("verification.png"))
    heading = f"{record.predictand}, {record.target}, at {int(result['error'].count()):,} cells"
    totals = [total for total in result.data_vars.values() if total.ndim == 0]
    rows = [[total.attrs["long_name"], f"{float(total):.3f}"] for total in totals]
    return "\n".join([heading, *tabulate(rows), "One season is too few to judge a method by.", files_written(folder)])


def _open_like(spec: Predictand, files: list[Path], variable: str | None) -> xr.DataArray:
    """Where the files hold several variables and none is named, the predictand's own is taken."""
    keywords = spec.reading | spec.given("pick", "positions")
    try:
        field = open_field(files, variable, **keywords)
    except ChoiceNeeded as error:
        if spec.variable not in error.choices:
            raise
        field = open_field(files, spec.variable, **keywords)
    return field.assign_attrs(spec.given("units"))
