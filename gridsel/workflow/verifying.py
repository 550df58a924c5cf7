"""The command that scores a saved forecast."""

from pathlib import Path

from gridsel.errors import ChoiceNeeded
from gridsel.inputs.seasons import seasonal
from gridsel.inputs.steps import is_unstated
from gridsel.io.fields import open_field
from gridsel.io.folder import OutputFolder
from gridsel.io.results import open_result
from gridsel.io.sources import fetched
from gridsel.verification.issued import verify
from gridsel.workflow.config import saved_config
from gridsel.workflow.pipeline import files_written, save, save_figure
from gridsel.workflow.summary import tabulate


def verify_files(forecast: Path, observations: str, variable: str | None, out: Path | None) -> str:
    """The observations are reduced to the season just as the forecast's predictand was."""
    from gridsel.plots.outlook import verification_map

    path = forecast / "forecast.nc" if forecast.is_dir() else forecast
    with open_result(path) as issued, fetched(observations) as files:
        spec = saved_config(issued).predictand
        keywords = spec.reading | spec.given("pick", "positions")
        try:
            field = open_field(files, variable, **keywords)
        except ChoiceNeeded as error:
            if spec.variable not in error.choices:
                raise
            field = open_field(files, spec.variable, **keywords)
        field = field.assign_attrs(spec.given("units"))
        reducing = spec.reducing if is_unstated(field) else spec.reducing | {"covers": None}
        result = verify(issued, seasonal(field, issued.attrs["season"], **reducing))
    folder = OutputFolder(out or path.parent / "verification", [path, *files])
    with folder.locked(), folder.batch(lambda name: Path(name).stem == "verification") as draft:
        save(result, "verification", "", draft)
        save_figure(verification_map(result), draft("verification.png"))
    scores = [
        (score.attrs["long_name"], f"{float(score):.3f}") for score in result.data_vars.values() if not score.ndim
    ]
    heading = f"{result.attrs['predictand']}, {result.attrs['target']}, at {int(result['error'].count()):,} cells"
    return "\n".join([heading, *tabulate(scores), "One season is too few to judge a method by.", files_written(folder)])
