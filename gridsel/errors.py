"""The one exception that a user's mistake raises."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral


class GridselError(Exception):
    """Bad input, with a message that names the cause and the cure."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> GridselError:
    """The error for a name that is not among `choices`, naming the nearest one."""
    valid = {str(choice).lower(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).lower(), valid, n=1, cutoff=0.5)
    hint = f" Did you mean '{valid[nearest[0]]}'?" if nearest else ""
    listed = ", ".join(list(valid.values())[:30]) + ", ..." * (len(valid) > 30)
    return GridselError(f"Unknown {kind} '{name}'.{hint} Choices: {listed or 'none'}.")


class ChoiceNeeded(GridselError):
    """A file holds several series, and `choices` are their names."""

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)


def choose(path: object, names: Sequence[str], wanted: str | None) -> str:
    """The variable of a file that is wanted, in any letter case; or its only one."""
    if wanted is None:
        if len(names) == 1:
            return names[0]
        if not names:
            raise GridselError(f"{path} holds no field of numbers.")
        raise ChoiceNeeded(f"{path} holds {len(names)} variables. Set variable to one of: {', '.join(names)}.", names)
    matches = [name for name in names if name == wanted] or [name for name in names if name.lower() == wanted.lower()]
    if len(matches) != 1:
        raise unknown(f"variable of {path}:", wanted, names)
    return matches[0]


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise GridselError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
