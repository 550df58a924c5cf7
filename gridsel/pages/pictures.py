"""Images, as addresses that hold their own bytes."""

import base64
from io import BytesIO
from pathlib import Path

from PIL import Image

_MOST_BYTES = 200_000


def as_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture(image: Image.Image) -> str:
    """Without loss, so that colours still match their legends; unless it is a map of so many cells that it is large."""
    content = BytesIO()
    image.save(content, "webp", lossless=True, quality=0, method=1)
    if content.tell() > _MOST_BYTES:
        content = BytesIO()
        image.save(content, "webp", quality=60, method=1)
    return as_address(content.getvalue(), "image/webp")


def picture_of_file(path: Path) -> str:
    """A saved figure at half its size, or nothing if it is no longer an image."""
    try:
        with Image.open(path) as image:
            return picture(image.convert("RGB").reduce(2))
    except OSError:
        return ""
