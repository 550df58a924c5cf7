"""An output folder, which remembers what gridsel wrote there, so as to replace and remove that and nothing else."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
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
    "outlook.csv",
    "verification.nc",
    "verification.csv",
    "verification.png",
)
_OUTLOOK = "figures/outlook.png"
_BULLETIN = "bulletin.html"
_SHA256_DIGITS = 64


def _fingerprint(path: Path) -> str:
    return f"{path.stat().st_size}:{checksum(path)}"


class OutputFolder:
    """A folder of results, with a manifest that lists a fingerprint of each file that gridsel wrote there.

    After a batch, `archived` names the files that were copied into the folder `archive` before they were replaced.
    """

    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self.archive: Path | None = None
        self.archived: list[str] = []
        self._inputs = [source.resolve() for source in inputs]
        if os.path.exists(path) and not path.is_dir():
            raise GridselError(f"{path} is a file, where a folder of results is needed.")
        self._written = self._read_manifest()

    def _read_manifest(self) -> dict[str, list[str]]:
        """Return the fingerprints that each of our files may have. Names that lead out of the folder are ignored."""
        manifest = self.path / MANIFEST
        if not os.path.exists(manifest):
            return {}
        try:
            folder = self.path.resolve()
            written = {}
            for name, fingerprints in json.loads(manifest.read_text()).items():
                if (self.path / name).resolve().is_relative_to(folder):
                    written[name] = list(fingerprints)
            return written
        except (OSError, ValueError, AttributeError, TypeError):
            raise GridselError(f"{manifest} is damaged. Choose another output folder.") from None

    def check_writable(self) -> None:
        """Try a temporary file in the folder or, if that does not exist yet, in the nearest one above it."""
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if os.path.exists(folder))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise GridselError(f"Could not write to {self.path}: {error.strerror}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system frees the lock of a run that is killed."""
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
        """The files that gridsel wrote, relative to the folder."""
        return list(self._written)

    def check(self, name: str) -> Path:
        """Return the path for `name`, if writing there would destroy nothing of the user's."""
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
        """Yield a function from a file's name to its draft. All drafts take their places together, at the end.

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
            edited = {name for name in stale if name in changed and self._has_full_fingerprints(name)}
            removed = [name for name in stale if name not in edited]
            self._archive_what_counts([*drafts, *removed], changed)
            new_fingerprints = {name: _fingerprint(path) for name, path in drafts.items()}
            # Recorded before the drafts take their places, so that a run killed in between knows both versions.
            old_and_new = dict(self._written)
            for name, fingerprint in new_fingerprints.items():
                old_and_new[name] = [*self._written.get(name, []), fingerprint]
            self._record(old_and_new)
        for name in removed:
            self._remove(name)
        current = {name: fingerprints for name, fingerprints in self._written.items() if name not in stale}
        for name, fingerprint in new_fingerprints.items():
            current[name] = [fingerprint]
        self._record(current)

    def _is_input(self, target: Path) -> bool:
        return any(target.resolve().is_relative_to(source) for source in self._inputs)

    def _archive_what_counts(self, leaving: list[str], changed: set[str]) -> None:
        for name in leaving:
            path = PurePosixPath(name)
            if path.name == "forecast.nc":
                self._archive(str(path.parent / _OUTLOOK))
                self._archive(_BULLETIN)
            if path.name in _RECORDS or name in changed:
                self._archive(name)

    def _is_as_written(self, name: str) -> bool:
        target = self.path / name
        recorded = tuple(self._written.get(name, []))
        # A folder of format 1 records only the beginning of each fingerprint.
        return target.is_file() and _fingerprint(target).startswith(recorded)

    def _has_full_fingerprints(self, name: str) -> bool:
        """The short fingerprints in a folder of format 1 are of the first MiB, so a large file never matches."""
        return all(len(fingerprint) > _SHA256_DIGITS for fingerprint in self._written[name])

    def _archive(self, name: str) -> None:
        if name in self.archived or not (self.path / name).is_file():
            return
        if self.archive is None:
            self.archive = self._unused_archive_folder()
        with replacing(self.archive / name) as draft:
            shutil.copy2(self.path / name, draft)
        self.archived.append(name)

    def _unused_archive_folder(self) -> Path:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
        folder = self.path / "archive" / now
        attempt = 1
        while os.path.lexists(folder):
            attempt += 1
            folder = folder.with_name(f"{now}-{attempt}")
        return folder

    def _remove(self, name: str) -> None:
        """Remove a file, and any subfolders that this leaves empty."""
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
