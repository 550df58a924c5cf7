"""From what a user typed, a path, a pattern, a list or a URL, to files on this machine."""

import glob
import gzip
import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gridsel.errors import ChoiceNeeded, GridselError
from gridsel.io.atomic import replacing
from gridsel.io.downloads import Download, cache_folder

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def is_url(source: object) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


@contextmanager
def fetched(source: Source) -> Iterator[list[Path]]:
    """The files that `source` names, to be read within the block. A download is kept only if that goes well."""
    parts = source if isinstance(source, list | tuple) and source else [source]
    files, downloads = [], []
    is_read = False
    try:
        for part in parts:
            if not isinstance(part, str | os.PathLike):
                raise GridselError(f"Give a path, a pattern, a URL or a list of them, not {source!r}.")
            if is_url(part):
                downloads.append(Download(str(part)))
                files.append(downloads[-1].path)
            else:
                files += _matching(part)
        yield list(dict.fromkeys(files))
        is_read = True
    except ChoiceNeeded:
        is_read = True
        raise
    finally:
        for download in downloads:
            if is_read:
                download.keep()
            else:
                download.discard()


def _matching(source: str | os.PathLike[str]) -> list[Path]:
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
    target = cache_folder() / f"{checksum(path)[:16]}-{path.stem}"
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
