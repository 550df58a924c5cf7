"""The one exception that a user's mistake raises."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral

_MOST_CHOICES_LISTED = 30


class GridselError(Exception):
    """Bad input, with a message that names the cause and the cure.

    Parameters
    ----------
    message : str
        What is wrong, and what to set or change. `str(error)` gives it back.

    Examples
    --------
    >>> import gridsel
    >>> nino34 = gridsel.open_index(gridsel.SAMPLE / "nino34.csv")
    >>> try:
    ...     gridsel.seasonal(nino34, "J")
    ... except gridsel.GridselError as error:
    ...     print(error)
    The season 'J' is ambiguous. Write Jan or Jun or Jul.
    """


class ChoiceNeeded(GridselError):
    """A file holds several series, and `choices` are their names."""

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Turn a clause that is raised within the block, such as "its time has gaps", into a sentence about a file."""
    try:
        yield
    except GridselError as error:
        raise GridselError(f"{path}: {error}.") from None


def unknown(kind: str, name: object, choices: Iterable[object]) -> GridselError:
    """Make the error for a name that is not among `choices`. It suggests the nearest one."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    spellings = list(by_lower_case.values())
    listed = ", ".join(spellings[:_MOST_CHOICES_LISTED])
    if len(spellings) > _MOST_CHOICES_LISTED:
        listed += ", ..."
    return GridselError(f"Unknown {kind} '{name}'.{hint} Choices: {listed or 'none'}.")


def choose(path: object, names: Sequence[str], wanted: str | None) -> str:
    """Find the wanted variable among a file's `names`, in any letter case. If none is wanted, take the only one."""
    if wanted is None:
        if len(names) == 1:
            return names[0]
        if not names:
            raise GridselError(f"{path} holds no field of numbers.")
        raise ChoiceNeeded(f"{path} holds {len(names)} variables. Set variable to one of: {', '.join(names)}.", names)
    matches = [name for name in names if name == wanted]
    if not matches:
        matches = [name for name in names if name.lower() == wanted.lower()]
    if len(matches) != 1:
        raise unknown(f"variable of {path}:", wanted, names)
    return matches[0]


def whole_number(name: str, value: object, least: int) -> int:
    """Check that the argument called `name` is a whole number of at least `least`, and return it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise GridselError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
