"""An output folder, which remembers what gridsel wrote there, so as to replace and remove that and nothing else."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath

from gridsel.errors import GridselError
from gridsel.io.atomic import DRAFT, replacing
from gridsel.io.sources import checksum

MANIFEST = "gridsel-files.json"
_LOCK = ".gridsel-lock"
# What was issued, and how it fared, cannot be made again once the inputs have moved on.
_RECORDS = (
    "forecast.nc",
    "forecast.csv",
    "forecast_cpt.tsv",
    "verification.nc",
    "verification.csv",
    "verification.png",
)
_OUTLOOK = "figures/outlook.png"


def _fingerprint(path: Path) -> str:
    return f"{path.stat().st_size}:{checksum(path)}"


class OutputFolder:
    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self.archive: Path | None = None
        self.archived: list[str] = []
        self._inputs = [source.resolve() for source in inputs]
        if os.path.exists(path) and not path.is_dir():
            raise GridselError(f"{path} is a file, where a folder of results is needed.")
        self._written = self._read_manifest()

    def _read_manifest(self) -> dict[str, list[str]]:
        """The fingerprints that each of our files may have."""
        if not os.path.exists(self.path / MANIFEST):
            return {}
        try:
            listed = json.loads((self.path / MANIFEST).read_text()).items()
            inside = self.path.resolve()
            return {name: list(marks) for name, marks in listed if (self.path / name).resolve().is_relative_to(inside)}
        except (OSError, ValueError, AttributeError, TypeError):
            raise GridselError(f"{self.path / MANIFEST} is damaged. Choose another output folder.") from None

    def check_writable(self) -> None:
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if os.path.exists(folder))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise GridselError(f"Could not write to {self.path}: {error.strerror}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The system frees the lock of a run that is killed."""
        from filelock import FileLock, Timeout

        is_new = not os.path.exists(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / _LOCK, blocking=False)
            lock.acquire()
        except Timeout:
            raise GridselError(f"Another run is writing to {self.path}. Wait, or choose another folder.") from None
        except OSError as error:
            raise GridselError(f"Could not write to {self.path}: {error.strerror}.") from None
        try:
            self._written = self._read_manifest()
            yield
        finally:
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            lock.release()
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    @property
    def names(self) -> list[str]:
        return list(self._written)

    def check(self, name: str) -> Path:
        """The path for `name`, if writing there would destroy nothing of the user's."""
        target = self.path / name
        if self._is_input(target):
            raise GridselError(f"{target} would overwrite an input. Choose another output folder.")
        if os.path.lexists(target) and name not in self._written:
            raise GridselError(
                f"{target} exists, and gridsel has no record of writing it. Move it, or choose another output folder."
            )
        return target

    @contextmanager
    def batch(self, replaces: Callable[[str], bool]) -> Iterator[Callable[[str], Path]]:
        """Yields a function from a file's name to its draft. All drafts take their places together, at the end.

        Then our earlier files for which `replaces` holds, and that were not written again, are removed, unless they
        have been edited. Any forecast, verification or edited file that goes is first copied to the archive.
        """
        drafts: dict[str, Path] = {}
        with ExitStack() as stack:

            def draft(name: str) -> Path:
                target = self.check(name)
                for abandoned in target.parent.glob(f".{target.name}.*{DRAFT}"):
                    abandoned.unlink(missing_ok=True)
                drafts[name] = stack.enter_context(replacing(target))
                return drafts[name]

            yield draft
            stale = [name for name in self._written if name not in drafts and replaces(name)]
            changed = {name for name in (*drafts, *stale) if not self._is_as_written(name)}
            removed = [name for name in stale if name not in changed or not self._has_whole_marks(name)]
            self._archive_what_counts([*drafts, *removed], changed)
            # Recorded first, so that a run killed in between still knows both the old files and the new.
            prints = {name: _fingerprint(path) for name, path in drafts.items()}
            self._record(self._written | {name: [*self._written.get(name, []), mark] for name, mark in prints.items()})
        for name in removed:
            self._remove(name)
        kept = {name: marks for name, marks in self._written.items() if name not in stale}
        self._record(kept | {name: [mark] for name, mark in prints.items()})

    def _is_input(self, target: Path) -> bool:
        return any(target.resolve().is_relative_to(source) for source in self._inputs)

    def _archive_what_counts(self, leaving: list[str], changed: set[str]) -> None:
        for name in leaving:
            path = PurePosixPath(name)
            if path.name == "forecast.nc":
                self._archive(str(path.parent / _OUTLOOK))
            if path.name in _RECORDS or name in changed:
                self._archive(name)

    def _is_as_written(self, name: str) -> bool:
        target = self.path / name
        return target.is_file() and _fingerprint(target).startswith(tuple(self._written.get(name, [])))

    def _has_whole_marks(self, name: str) -> bool:
        """The short fingerprints in a folder of format 1 are of the first MiB, so a large file never matches."""
        return all(len(mark) > 64 for mark in self._written[name])

    def _archive(self, name: str) -> None:
        if name in self.archived or not (self.path / name).is_file():
            return
        if self.archive is None:
            now = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
            places = (self.path / "archive" / (f"{now}-{turn}" if turn > 1 else now) for turn in count(1))
            self.archive = next(place for place in places if not os.path.lexists(place))
        with replacing(self.archive / name) as draft:
            shutil.copy2(self.path / name, draft)
        self.archived.append(name)

    def _remove(self, name: str) -> None:
        target = self.path / name
        if target.is_file() and not self._is_input(target):
            target.unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / parent).rmdir()

    def _record(self, written: dict[str, list[str]]) -> None:
        with replacing(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(written, indent=1))
        self._written = written
