"""A service's own title, logo, colours and words."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from gridsel.errors import GridselError, unknown
from gridsel.pages.pictures import as_address

_MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}
_MOST_LOGO_BYTES = 2e6
_BLANK = re.compile(r"\{(\w*)\}")


class HouseStyle(NamedTuple):
    title: str
    logo: str | None  # as an address
    heading_colour: str
    tercile_colours: tuple[str | None, ...]
    words: dict[str, Any]

    def say(self, key: str, **blanks: object) -> str:
        """One of the phrases, with its blanks filled in."""
        return _BLANK.sub(lambda blank: str(blanks[blank[1]]), self.words[key])


def logo_address(path: Path) -> str:
    if path.suffix.lower() not in _MEDIA_TYPES:
        raise GridselError(f"The logo must be a PNG, JPEG or SVG file, and {path} is not.")
    try:
        if path.stat().st_size > _MOST_LOGO_BYTES:
            raise GridselError(f"{path} is past the limit of 2 MB for a logo.")
        if path.suffix.lower() != ".svg":
            Image.open(path).close()
        return as_address(path.read_bytes(), _MEDIA_TYPES[path.suffix.lower()])
    except OSError as error:
        raise GridselError(f"Could not read the logo {path}: {error.strerror or 'it is no image'}.") from None


def checked_words(own: Any, usual: dict[str, Any], path: object) -> dict[str, Any]:
    """The usual words, with a service's own in place of those that it has translated."""
    if not isinstance(own, dict):
        raise GridselError(f"{path} must give each phrase after its key, as bulletin.yaml does.")
    words = dict(usual)
    for given_key, phrase in own.items():
        key = str(given_key).strip().lower()
        if key not in usual:
            raise unknown(f"key of {path}:", given_key, usual)
        if key == "months":
            if not isinstance(phrase, list) or len(phrase) != 12:
                raise GridselError(f"{path}: months must be a list of twelve names.")
            words[key] = [str(name) for name in phrase]
            continue
        if not isinstance(phrase, str):
            raise GridselError(f"{path}: {key} must be text. Put it in quotes.")
        for blank in _BLANK.findall(phrase):
            if blank not in _BLANK.findall(usual[key]):
                raise unknown(f"blank in {key} of {path}:", blank, _BLANK.findall(usual[key]))
        words[key] = phrase
    return words
