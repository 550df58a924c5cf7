"""Months and seasons by name. A month number counts from January of year 0: 12 * year + month - 1."""

import re
import unicodedata
from dataclasses import dataclass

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
_PREFIXES = {
    word[:length]: month
    for month, words in enumerate(_SPELLINGS, 1)
    for word in words.split()
    for length in range(3, len(word) + 1)
    if word[:length] != "jui"
}


def month_of(text: str) -> int | None:
    """1 to 12, from a month's name or number."""
    word = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().strip(" .").lower()
    if re.fullmatch(r"\d\d?([.,]0+)?", word):
        number = int(re.split("[.,]", word)[0])
        return number if 1 <= number <= 12 else None
    return _PREFIXES.get(word)


def describe(first: int, last: int) -> str:
    """Month numbers in words: "Jul 1961", "Sep-Nov 1961" or "Dec 1961-Feb 1962"."""
    end = f"{NAMES[last % 12]} {last // 12}"
    if first == last:
        return end
    return f"{NAMES[first % 12]}{'' if first // 12 == last // 12 else f' {first // 12}'}-{end}"


@dataclass(frozen=True)
class Season:
    """`length` consecutive months from month `first` (1 to 12), labelled by the year of the last."""

    first: int
    length: int

    @classmethod
    def parse(cls, season: "str | int | Season") -> "Season":
        """From initials (DJF), a range (Dec-Feb, 12-2), one month (Jul, 7) or "annual"."""
        if isinstance(season, Season):
            return season
        text = str(season).strip()
        if text.lower() in ("annual", "year"):
            return cls(1, 12)
        ends = [month_of(part) for part in re.split(r"\s*[-\u2013\u2014/]\s*|\s+to\s+", text)]
        if len(ends) <= 2 and ends[0] and ends[-1]:
            return cls(ends[0], (ends[-1] - ends[0]) % 12 + 1)
        starts = [m for m in range(12) if 0 < len(text) <= 12 and (INITIALS * 2).startswith(text.upper(), m)]
        if len(starts) == 1:
            return cls(starts[0] + 1, len(text))
        if starts:
            raise GridselError(f"The season '{text}' is ambiguous. Write {' or '.join(NAMES[m] for m in starts)}.")
        raise GridselError(f"'{text}' is no run of consecutive months. Write a season as DJF, Dec-Feb or Jul.")

    @classmethod
    def spanning(cls, first: int, last: int) -> "Season":
        return cls(int(first) % 12 + 1, int(last - first) + 1)

    @property
    def last(self) -> int:
        return (self.first + self.length - 2) % 12 + 1

    def start(self, year: int) -> int:
        """The month number at which the season of `year` begins."""
        return 12 * year + self.last - self.length

    def before(self, months: int, gap: int = 0) -> "Season":
        """The season of `months` months that ends `gap` months before this one begins."""
        return Season((self.first - 1 - gap - months) % 12 + 1, months)

    def __str__(self) -> str:
        if self.length == 1:
            return NAMES[self.first - 1]
        if self.length > 6:
            return f"{NAMES[self.first - 1]}-{NAMES[self.last - 1]}"
        return (INITIALS * 2)[self.first - 1 : self.first - 1 + self.length]
