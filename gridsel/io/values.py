"""Which of a table's columns and rows hold the values that are wanted, and which only keep the books."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gridsel.errors import ChoiceNeeded, GridselError, unknown
from gridsel.io.headers import DATE_NAMES, DAY_NAMES, MONTH_NAMES, SEASON_YEAR_WORDS, YEAR_NAMES
from gridsel.io.layouts import season_of
from gridsel.io.numbers import is_blank, is_number
from gridsel.io.tables import Table
from gridsel.io.text import heading, key, words

# A heading with any of these is of a code or a flag, as in rain_flag.
_CODE_WORDS = {"id", "code", "codigo", "código", "flag", "flags", "qc", "qa", "quality", "qualité", "calidad", "status"}
# A heading of these alone says when or where a row is, as in day_in_month. rain_days does not, and mm may be the rain.
_LABEL_WORDS = (YEAR_NAMES | MONTH_NAMES | DAY_NAMES | DATE_NAMES) - {"mm", "data"} | {
    *("doy", "dayofyear", "dayofmonth", "yday", "jday", "julian", "dekad", "dek", "pentad", "week", "quarter", "hour"),
    *("decimal", "station", "stn", "wmo", "row"),
}
_LINKING_WORDS = SEASON_YEAR_WORDS | {"in", "of", "the", "de", "del", "du", "do", "no", "num", "number", "val", "abbr"}
# Such as element or parameter_name, but not parameter_units or element_flag.
_ELEMENT_HEADING = re.compile(r"(?!.*(uni[td]|flag))(obs)?([eé]l[eé]m|variable|variável|var$|par[aáâ]m|datatype)")
_FRACTION = re.compile(r"[.,]\d*[1-9]")


def likely_values(table: Table, place_by_name: dict[str, int], station_of_row: np.ndarray | int = 0) -> list[str]:
    """Name the columns that may be the values: those against which least speaks. A heading outweighs the cells."""
    if not place_by_name or not any(table.names):
        return list(place_by_name)
    doubts = {}
    for name, place in place_by_name.items():
        is_row_names = place == 0 and not table.names[place]
        has_heading_of_books = is_row_names or _is_bookkeeping(table, place)
        doubts[name] = has_heading_of_books, _is_constant(table, place, station_of_row)
    least = min(doubts.values())
    is_all_bookkeeping, _ = least
    if is_all_bookkeeping:
        for place, name in enumerate(table.names):
            if name and not _is_bookkeeping(table, place) and all(map(is_blank, table.column(place).texts)):
                raise GridselError(f"{table.path} has nothing in its column '{name}'. Fill it, or name another.")
    return [name for name in doubts if doubts[name] == least]


def _is_bookkeeping(table: Table, place: int) -> bool:
    own_words = set(words(table.names[place]))
    if own_words & _CODE_WORDS:
        # Codes have no fractions. With them, rain_qc is the rain after its quality control.
        return not any(map(_FRACTION.search, table.column(place).texts))
    return bool(own_words & _LABEL_WORDS) and own_words <= _LABEL_WORDS | _LINKING_WORDS


def _is_constant(table: Table, place: int, station_of_row: np.ndarray | int) -> bool:
    """Tell whether each station has the same cell on all its rows, as with its number or its height."""
    cells = table.column(place)
    pairs = station_of_row * len(cells.texts) + cells.codes
    return len(pd.unique(pairs)) == np.max(station_of_row) + 1


def rows_of_element(table: Table, wanted: str | None, setting: str) -> tuple[Table, str | None]:
    """Keep the rows of one element, such as PRECIP, and return its name. Without a column of elements, that is None.

    `setting` is the user's key for what is `wanted`.
    """
    names_a_column = wanted is not None and (key(wanted) in map(key, table.names) or is_number(wanted))
    place = _element_column(table, None if names_a_column else wanted)
    if place is None:
        return table, None
    cells = table.column(place)
    if "" in cells.texts:
        raise table.refuse(table.rows[np.argmax(cells.codes == cells.texts.index(""))], "the row names no element")
    elements = {key(text): text for text in cells.texts}
    if names_a_column and key(wanted) not in elements:
        if len(elements) == 1:
            return table, None
        wanted = None
    names = list(elements.values())
    if wanted is None and len(names) > 1:
        raise ChoiceNeeded(f"{table.path} holds several elements. Set {setting} to one of: {', '.join(names)}.", names)
    element = key(wanted or names[0])
    if element not in elements:
        raise unknown(f"element of {table.path}:", wanted, names)
    is_wanted = cells.each(lambda text: key(text) == element)
    return replace(table, rows=table.rows.at(is_wanted)), elements[element]


def _element_column(table: Table, wanted: str | None) -> int | None:
    """Find the column that holds the `wanted` word, or else the one whose heading says that it names elements."""
    if wanted is not None:
        for place in range(len(table.names)):
            if wanted.casefold() in map(str.casefold, table.column(place).texts):
                return place
    for place, name in enumerate(table.names):
        if not _ELEMENT_HEADING.match(heading(name)):
            continue
        texts = [text for text in table.column(place).texts if not is_blank(text)]
        # Elements may be numbered, but a "variable" may as well hold the values, or the months that R has stacked.
        is_numbered = heading(name).endswith(("element", "id", "code")) and all(map(str.isdigit, texts))
        if texts and (is_numbered or not all(is_number(text) or season_of(text) for text in texts)):
            return place
    return None
