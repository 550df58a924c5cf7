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

_GZIP_SIGNATURE = b"\x1f\x8b"

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def is_url(source: object) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


@contextmanager
def fetched(source: Source) -> Iterator[list[Path]]:
    """Yield the files that `source` names, to be read within the block. A download is kept only if that goes well."""
    parts = source if isinstance(source, list | tuple) and source else [source]
    files = []
    downloads = []
    is_read = False
    try:
        for part in parts:
            if not isinstance(part, str | os.PathLike):
                raise GridselError(f"Give a path, a pattern, a URL or a list of them, not {source!r}.")
            if is_url(part):
                download = Download(str(part))
                downloads.append(download)
                files.append(download.path)
            else:
                files += _matching_files(part)
        without_repeats = list(dict.fromkeys(files))
        yield without_repeats
        is_read = True
    except ChoiceNeeded:
        # The file is sound. The user has only to say which of its series is wanted.
        is_read = True
        raise
    finally:
        for download in downloads:
            if is_read:
                download.keep()
            else:
                download.discard()


def _matching_files(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    # The folders that exist are taken literally, as their names may hold brackets.
    existing_part = next(parent for parent in (path, *path.parents) if os.path.exists(parent))
    if existing_part == path:
        return [path]
    pattern = str(path.relative_to(existing_part))
    names = glob.glob(pattern, root_dir=existing_part)
    if not names:
        raise GridselError(f"There is no file {path}.")
    return sorted(existing_part / name for name in names)


def unpacked(path: Path) -> Path:
    """Return the file itself or, if it is gzipped, a file of its contents, which is kept in the cache."""
    if path.suffix.lower() != ".gz" or not path.stat().st_size:
        return path
    target = cache_folder() / f"{checksum(path)[:16]}-{path.stem}"
    if not target.exists():
        with path.open("rb") as file:
            # A file sent with `Content-Encoding: gzip` is unpacked on arrival, by browsers too, but keeps its name.
            opener = gzip.open if file.read(2) == _GZIP_SIGNATURE else open
        try:
            with opener(path, "rb") as packed, replacing(target) as draft, draft.open("wb") as out:
                shutil.copyfileobj(packed, out)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise GridselError(f"{path} is not a whole gzip file ({error}). Fetch it again.") from None
    return target


def checksum(path: Path) -> str:
    """Compute the SHA-256 of a file, or of the names and checksums of the files in a folder."""
    if path.is_dir():
        files = [entry for entry in sorted(path.rglob("*")) if entry.is_file()]
        listing = "\n".join(f"{file.relative_to(path).as_posix()} {checksum(file)}" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
