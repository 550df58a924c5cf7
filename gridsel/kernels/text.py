"""Splitting a large table of text into cells, and numbering the different ones, without making a string of each."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step

_NEWLINE = ord("\n")
_SPACE = ord(" ")
_QUOTE = ord('"')
# In place of a separator: runs of white space part the cells.
_WHITE_SPACE = 0
# 2^64 over the golden ratio, which spreads any change of a letter into the upper bits.
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_FIRST_SLOTS = 2**18
_FREE = -1
_FULL = -1


class Split(NamedTuple):
    texts: list[str]  # the different cells, with any quotation marks and spaces
    cells: np.ndarray  # every cell in turn, as the place of its text
    widths: np.ndarray  # the cells of each line


class _Known(NamedTuple):
    """A hash table of the different cells so far."""

    slots: np.ndarray  # each holds the place of a text
    starts: np.ndarray  # of each text among the letters
    letters: np.ndarray  # the texts, each followed by a newline


def split_cells(lines: list[str], separator: str | None) -> Split:
    """A separator is one ASCII character, or None for runs of white space."""
    text = np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)
    code = ord(separator) if separator else _WHITE_SPACE
    # Pages that are never written take no memory.
    cells = np.empty(len(text), np.int32)
    widths = np.zeros(len(lines), np.int32)
    slots = _FIRST_SLOTS
    count = _FULL
    while count == _FULL:
        known = _Known(np.full(slots, _FREE, np.int32), np.zeros(slots // 2 + 1, np.int64), np.empty_like(text))
        count = _split(text, code, known, cells, widths)
        slots *= 32
    texts = known.letters[: known.starts[count]].tobytes().decode().split("\n")
    return Split(texts[:-1], cells[: widths.sum()], widths)


@step
def _end_of_cell(text: np.ndarray, start: int, separator: int) -> int:
    end = start
    if separator == _WHITE_SPACE:
        while text[end] > _SPACE:
            end += 1
        return end
    while text[end] == _SPACE:
        end += 1
    # A separator between quotation marks is part of the cell. A doubled mark closes them and opens them again.
    while text[end] == _QUOTE:
        end += 1
        while text[end] != _QUOTE and text[end] != _NEWLINE:
            end += 1
        if text[end] == _QUOTE:
            end += 1
    while text[end] != separator and text[end] != _NEWLINE:
        end += 1
    return end


@step
def _slot_of(text: np.ndarray, start: int, end: int, known: _Known) -> int:
    """The slot that holds this cell's text, or else the free one that should."""
    hashed = np.uint64(1)
    for letter in range(start, end):
        hashed = (hashed ^ np.uint64(text[letter])) * _HASH_FACTOR
    last_slot = len(known.slots) - 1
    slot = int(np.int64(hashed >> np.uint64(36))) & last_slot
    while known.slots[slot] != _FREE:
        first = known.starts[known.slots[slot]]
        same = 0
        while start + same < end and known.letters[first + same] == text[start + same]:
            same += 1
        if start + same == end and known.letters[first + same] == _NEWLINE:
            break
        slot = (slot + 1) & last_slot
    return slot


@kernel
def _split(text: np.ndarray, separator: int, known: _Known, cells: np.ndarray, widths: np.ndarray) -> int:
    return _split_all(text, separator, known, cells, widths)


@step
def _split_all(text: np.ndarray, separator: int, known: _Known, cells: np.ndarray, widths: np.ndarray) -> int:
    """Returns how many different cells there are, or _FULL if they need a larger table."""
    count = cell = line = start = first_of_line = 0
    while start < len(text):
        end = _end_of_cell(text, start, separator)
        if end > start or separator != _WHITE_SPACE:
            slot = _slot_of(text, start, end, known)
            if known.slots[slot] == _FREE:
                if count + 1 == len(known.starts):
                    return _FULL
                first = known.starts[count]
                for letter in range(end - start):
                    known.letters[first + letter] = text[start + letter]
                known.letters[first + end - start] = _NEWLINE
                known.starts[count + 1] = first + end - start + 1
                known.slots[slot] = count
                count += 1
            cells[cell] = known.slots[slot]
            cell += 1
        if text[end] == _NEWLINE:
            widths[line] = cell - first_of_line
            first_of_line = cell
            line += 1
        start = end + 1
    return count
