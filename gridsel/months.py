"""Months and seasons by name. A month number counts from January of year 0: 12 * year + month - 1."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from gridsel.errors import GridselError

NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
INITIALS = "".join(name[0] for name in NAMES)
# English, French, Spanish, Portuguese and German, as spreadsheets write them.
_SPELLINGS = (
    "january janvier enero janeiro",
    "february fevrier febrero fevereiro",
    "march mars marzo marco marz mrz",
    "april avril abril",
    "may mai mayo maio",
    "june juin junio junho juni",
    "july juillet julio julho juli",
    "august aout agosto",
    "september septembre septiembre setembro",
    "october octobre octubre outubro oktober",
    "november novembre noviembre novembro",
    "december decembre diciembre dezembro dezember",
)
_SHORTEST_ABBREVIATION = 3
# A month's number, which a spreadsheet may have saved as 7.0 or 7,0.
_MONTH_NUMBER = re.compile(r"(?P<digits>\d\d?)([.,]0+)?")
# What stands between the ends of a range: a hyphen, a dash, a slash or "to".
_RANGE_MARK = re.compile(r"\s*[-\u2013\u2014/]\s*|\s+to\s+")
_YEAR = re.compile(r"[12]\d\d\d", re.ASCII)
_COMPACT_MONTH = re.compile(r"(\d{4})(\d\d)", re.ASCII)
_BETWEEN_PARTS = re.compile(r"[-/.\s]+")
# A season may run across the new year.
_INITIALS_OF_TWO_YEARS = INITIALS + INITIALS


def _abbreviations() -> dict[str, int]:
    """Map every spelling of a month, whole or cut short, to its number."""
    months = {}
    for month, spellings in enumerate(_SPELLINGS, 1):
        for word in spellings.split():
            for length in range(_SHORTEST_ABBREVIATION, len(word) + 1):
                months[word[:length]] = month
    # It begins both juin and juillet.
    del months["jui"]
    return months


_ABBREVIATIONS = _abbreviations()


def month_of(text: str) -> int | None:
    """Read a month's name or number as 1 to 12. Anything else gives None."""
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    word = unaccented.strip(" .").lower()
    match = _MONTH_NUMBER.fullmatch(word)
    if match:
        number = int(match["digits"])
        return number if 1 <= number <= 12 else None
    return _ABBREVIATIONS.get(word)


def describe(first: int, last: int) -> str:
    """Put a range of month numbers in words: "Jul 1961", "Sep-Nov 1961" or "Dec 1961-Feb 1962"."""
    end = f"{NAMES[last % 12]} {last // 12}"
    if first == last:
        return end
    if first // 12 == last // 12:
        return f"{NAMES[first % 12]}-{end}"
    return f"{NAMES[first % 12]} {first // 12}-{end}"


def parse_month(text: object) -> int:
    """Read a year and a month, such as 2023-09 or Sep 2023, as a month number. A day after those is ignored."""
    compact = _COMPACT_MONTH.fullmatch(str(text).strip())
    parts = list(compact.groups()) if compact else _BETWEEN_PARTS.split(str(text).strip())
    if len(parts) == 2 and _YEAR.fullmatch(parts[1]):
        parts.reverse()
    has_day = len(parts) == 3 and parts[2].isdigit() and 1 <= int(parts[2]) <= 31
    month = month_of(parts[1]) if len(parts) == 2 or has_day else None
    if not month or not _YEAR.fullmatch(parts[0]):
        raise GridselError(f"'{text}' is no issue date. Write a year and a month, such as 2023-09.")
    return 12 * int(parts[0]) + month - 1


def month_label(month: int) -> str:
    """Write a month number as 2023-09."""
    return f"{month // 12}-{month % 12 + 1:02}"


@dataclass(frozen=True)
class Season:
    """`length` consecutive months from month `first` (1 to 12), labelled by the year of the last."""

    first: int
    length: int

    @classmethod
    def parse(cls, season: "str | int | Season") -> "Season":
        """Read initials (DJF), a range (Dec-Feb, 12-2), one month (Jul, 7) or "annual"."""
        if isinstance(season, Season):
            return season
        text = str(season).strip()
        if text.lower() in ("annual", "year"):
            return cls(1, 12)
        ends = _RANGE_MARK.split(text)
        first = month_of(ends[0])
        last = month_of(ends[-1])
        if len(ends) <= 2 and first and last:
            return cls(first, (last - first) % 12 + 1)
        first_months = _months_that_begin(text)
        if len(first_months) == 1:
            return cls(first_months[0], len(text))
        if first_months:
            names = " or ".join(NAMES[month - 1] for month in first_months)
            raise GridselError(f"The season '{text}' is ambiguous. Write {names}.")
        raise GridselError(f"'{text}' is no run of consecutive months. Write a season as DJF, Dec-Feb or Jul.")

    @classmethod
    def spanning(cls, first: int, last: int) -> "Season":
        """Make the season that runs from one month number to another, both included."""
        return cls(int(first) % 12 + 1, int(last - first) + 1)

    @property
    def last(self) -> int:
        """The last month, 1 to 12."""
        return (self.first + self.length - 2) % 12 + 1

    def start(self, year: int) -> int:
        """Return the month number at which the season of `year` begins."""
        return 12 * year + self.last - self.length

    def next_year(self, month: int) -> int:
        """Return the year of the first of these seasons that begins in a month, or after it."""
        start = month + (self.first - 1 - month) % 12
        return (start + self.length - 1) // 12

    def months_since_start(self, months: Any) -> Any:
        """Count, for each of some month numbers, the months since this season last began: 0 to 11."""
        return (months - self.first + 1) % 12

    def before(self, months: int, gap: int = 0) -> "Season":
        """Return the season of `months` months that ends `gap` months before this one begins."""
        return Season((self.first - 1 - gap - months) % 12 + 1, months)

    def __str__(self) -> str:
        if self.length == 1:
            return NAMES[self.first - 1]
        if self.length > 6:
            return f"{NAMES[self.first - 1]}-{NAMES[self.last - 1]}"
        return _INITIALS_OF_TWO_YEARS[self.first - 1 : self.first - 1 + self.length]


def _months_that_begin(initials: str) -> list[int]:
    """List the months, 1 to 12, from which consecutive months have these initials."""
    if not 0 < len(initials) <= 12:
        return []
    return [month for month in range(1, 13) if _INITIALS_OF_TWO_YEARS.startswith(initials.upper(), month - 1)]
