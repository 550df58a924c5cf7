"""From what a user typed, a path, a pattern, a list or a URL, to files on this machine."""

import glob
import gzip
import hashlib
import os
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from gridsel.errors import GridselError
from gridsel.io.atomic import replacing

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def is_url(source: object) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


def find_files(source: Source) -> list[Path]:
    """The files that `source` names. A URL is downloaded, once, into the cache."""
    if isinstance(source, list | tuple) and source:
        return list(dict.fromkeys(path for part in source for path in find_files(part)))
    if not isinstance(source, str | os.PathLike):
        raise GridselError(f"Give a path, a pattern, a URL or a list of them, not {source!r}.")
    if is_url(source):
        return [_download(str(source))]
    path = Path(source).expanduser()
    # The folders that exist are taken literally, as their names may hold brackets.
    folder = next(parent for parent in (path, *path.parents) if os.path.exists(parent))
    found = (
        [path]
        if folder == path
        else sorted(folder / n for n in glob.glob(str(path.relative_to(folder)), root_dir=folder))
    )
    if not found:
        raise GridselError(f"There is no file {path}.")
    return found


def unpacked(path: Path) -> Path:
    """The file itself or, if it is gzipped, its contents, which are kept in the cache."""
    if path.suffix.lower() != ".gz" or not path.stat().st_size:
        return path
    target = _cache() / f"{checksum(path)[:16]}-{path.stem}"
    if not target.exists():
        try:
            with gzip.open(path) as packed, replacing(target) as draft, draft.open("wb") as out:
                shutil.copyfileobj(packed, out)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise GridselError(f"{path} is not a whole gzip file ({error}). Fetch it again.") from None
    return target


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and checksums of the files in a folder."""
    if path.is_dir():
        parts = (f"{p.relative_to(path).as_posix()} {checksum(p)}" for p in sorted(path.rglob("*")) if p.is_file())
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cache() -> Path:
    import pooch

    return Path(os.environ.get("GRIDSEL_CACHE") or pooch.os_cache("gridsel"))


def _download(url: str) -> Path:
    import pooch

    name = "".join(c if c.isalnum() or c in ".-_" else "_" for c in Path(urlsplit(url).path).name)[-100:].lstrip(".")
    folder = _cache() / hashlib.sha256(url.encode()).hexdigest()[:16]
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, None, name or "data", folder, downloader=pooch.HTTPDownloader(timeout=30)))
    except OSError as error:
        cause = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        raise GridselError(
            f"Could not download {url} ({cause}). Fetch that file another way, and give its path in place of the URL."
        ) from None
