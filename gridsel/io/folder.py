"""An output folder, which remembers what gridsel wrote there, so as to replace and remove that and nothing else.

A command writes all its files into a hidden folder. Then it saves a list of renames, which move every old file out
before any new one comes in. If one fails, they are all undone. If the command is killed, the next one finishes them.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path, PurePosixPath

from gridsel.errors import GridselError
from gridsel.io.atomic import DRAFT, replacing
from gridsel.io.sources import checksum

MANIFEST = "gridsel-files.json"
_LOCK = ".gridsel-lock"
_NEW = f"{DRAFT}/new"
_OLD = f"{DRAFT}/old"
_RENAMES = f"{DRAFT}/renames.json"
# What was issued, and how it fared, cannot be made again once the inputs, or gridsel itself, have moved on.
_ISSUED_STEMS = ("forecast", "forecast_cpt", "outlook", "bulletin", "verification", "record")
_SHA256_DIGITS = 64

# Each file's present name and its new one, relative to the folder.
_Renames = list[tuple[str, str]]


def _fingerprint(path: Path) -> str:
    return f"{path.stat().st_size}:{checksum(path)}"


def _is_issued(name: str) -> bool:
    return PurePosixPath(name).stem in _ISSUED_STEMS


class OutputFolder:
    """A folder of results, with a manifest that lists a fingerprint of each file that gridsel wrote there.

    `drafted` names the files that wait in the folder `drafts`, and `archived` those that went to the folder `archive`.
    """

    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self.drafts = path / _NEW
        self.drafted: list[str] = []
        self.archive: Path | None = None
        self.archived: list[str] = []
        self._inputs = [source.resolve() for source in inputs]
        if os.path.exists(path) and not path.is_dir():
            raise GridselError(f"{path} is a file, where a folder of results is needed.")
        self._written = self._read_manifest()

    def _holds(self, name: str) -> bool:
        return (self.path / name).resolve().is_relative_to(self.path.resolve())

    def _read_manifest(self) -> dict[str, list[str]]:
        """Return the fingerprints that each of our files may have. Names that lead out of the folder are ignored."""
        manifest = self.path / MANIFEST
        if not os.path.exists(manifest):
            return {}
        try:
            listed = json.loads(manifest.read_text())
            return {name: list(fingerprints) for name, fingerprints in listed.items() if self._holds(name)}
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
        """Keep other commands out, and drop any drafts at the end. The system frees the lock of one that is killed."""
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
            if (self.path / _RENAMES).exists():
                _carry_out({self.path: self._saved_renames()})
            if (self.path / DRAFT).exists():
                shutil.rmtree(self.path / DRAFT)
            self._written = self._read_manifest()
            yield
        except OSError as error:
            raise GridselError(f"Could not write to {self.path}: {error.strerror or error}.") from None
        finally:
            # Renames that could be neither finished nor undone still need their files.
            if not (self.path / _RENAMES).exists():
                shutil.rmtree(self.path / DRAFT, ignore_errors=True)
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

    def check(self, name: str) -> None:
        """Refuse a name if writing there would destroy something of the user's."""
        target = self.path / name
        if self._is_input(name):
            raise GridselError(f"{target} would overwrite an input. Choose another output folder.")
        if os.path.lexists(target) and name not in self._written:
            raise GridselError(
                f"{target} exists, and gridsel has no record of writing it. Move it, or choose another output folder."
            )

    def draft(self, name: str) -> Path:
        """Return the path at which to write a file, while the folder is locked."""
        self.check(name)
        if name not in self.drafted:
            self.drafted.append(name)
        path = self.drafts / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def batch(self, replaces: Callable[[str], bool]) -> Iterator[Callable[[str], Path]]:
        """Lock the folder, yield `draft`, and put the drafts in place if the block ends well."""
        with self.locked():
            yield self.draft
            if self.drafted:
                put_in_place([self], replaces)

    def _plan_renames(self, replaces: Callable[[str], bool]) -> _Renames:
        """Draft the new manifest, and list each file that must move, with its new name."""
        for name in self.drafted:
            # The user may have saved a file of this name while the command worked.
            self.check(name)
        stale = [name for name in self._written if name not in self.drafted and replaces(name)]
        written = {name: fingerprints for name, fingerprints in self._written.items() if name not in stale}
        written |= {name: [_fingerprint(self.drafts / name)] for name in self.drafted}
        (self.drafts / MANIFEST).write_text(json.dumps(written, indent=1))

        removed = [name for name in stale if not self._must_stay(name)]
        leaving = [name for name in (*self.drafted, *removed, MANIFEST) if os.path.lexists(self.path / name)]
        self.archived = self._worth_keeping([name for name in leaving if name != MANIFEST])
        archive = self._unused_archive_name()
        self.archive = self.path / archive
        outward = [(name, f"{archive if name in self.archived else _OLD}/{name}") for name in leaving]
        inward = [(f"{_NEW}/{name}", name) for name in (*self.drafted, MANIFEST)]
        return outward + inward

    def _saved_renames(self) -> _Renames:
        """As in the manifest, names that lead out of the folder are ignored."""
        saved = self.path / _RENAMES
        try:
            renames = json.loads(saved.read_text())
            return [(source, target) for source, target in renames if self._holds(source) and self._holds(target)]
        except (ValueError, TypeError):
            raise GridselError(f"{saved} is damaged. Choose another output folder.") from None

    def _must_stay(self, name: str) -> bool:
        """An edited file has become the user's. But an old outlook, even edited, must not pass for the new one."""
        # The short fingerprints in a folder of format 1 are of the first MiB, so a large file never matches.
        can_tell = all(len(fingerprint) > _SHA256_DIGITS for fingerprint in self._written[name])
        return self._is_input(name) or (can_tell and not _is_issued(name) and not self._is_as_written(name))

    def _worth_keeping(self, leaving: list[str]) -> list[str]:
        """What was issued or edited. While the results stay, a figure or page that comes out the same is not."""
        names = [name for name in leaving if _is_issued(name) or not self._is_as_written(name)]
        if any(name.endswith(".nc") for name in leaving):
            return names
        redrawn = [name for name in names if name in self.drafted]
        alike = [name for name in redrawn if checksum(self.path / name) == checksum(self.drafts / name)]
        return [name for name in names if name not in alike]

    def _is_input(self, name: str) -> bool:
        return any((self.path / name).resolve().is_relative_to(source) for source in self._inputs)

    def _is_as_written(self, name: str) -> bool:
        target = self.path / name
        # A folder of format 1 records only the beginning of each fingerprint.
        return target.is_file() and _fingerprint(target).startswith(tuple(self._written[name]))

    def _unused_archive_name(self) -> str:
        first_choice = f"archive/{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
        name = first_choice
        attempt = 1
        while os.path.lexists(self.path / name):
            attempt += 1
            name = f"{first_choice}-{attempt}"
        return name


def put_in_place(folders: Sequence[OutputFolder], replaces: Callable[[str], bool]) -> None:
    """Give all the drafts of some locked folders their places, or none.

    Our earlier files for which `replaces` holds go too, even if they were not written again.
    """
    _carry_out({folder.path: folder._plan_renames(replaces) for folder in folders})
    for folder in folders:
        folder._written = folder._read_manifest()


def finish_killed_runs(path: Path) -> None:
    """Before results are read: finish the renames of any command that was killed at, above or below `path`."""
    above = [folder / _RENAMES for folder in path.resolve().parents]
    for saved in (*above, *path.rglob(_RENAMES)):
        if os.path.exists(saved):
            with OutputFolder(saved.parent.parent).locked():
                pass


def _carry_out(plans: dict[Path, _Renames]) -> None:
    """Make the renames of each folder, or leave the folders as they were."""
    moves = [(folder / source, folder / target) for folder, renames in plans.items() for source, target in renames]
    # Old files leave every folder before a new one enters any, so that two runs are never seen together.
    moves.sort(key=lambda move: DRAFT in move[0].parts)
    try:
        for folder, renames in plans.items():
            with replacing(folder / _RENAMES) as draft:
                draft.write_text(json.dumps(renames))
        for source, target in moves:
            _move(source, target)
    except BaseException:
        for source, target in reversed(moves):
            _move(target, source)
        _tidy(plans)
        raise
    _tidy(plans)


def _move(source: Path, target: Path) -> None:
    """Do nothing if the move has been made already, so that a list of them can be taken up again at any point."""
    if os.path.lexists(target) or not os.path.lexists(source):
        return
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    except OSError as error:
        visible = target if DRAFT in source.parts else source
        raise GridselError(
            f"Could not replace {visible}: {error.strerror or error}. "
            "If another program has that file open, close it and try again."
        ) from None


def _tidy(plans: dict[Path, _Renames]) -> None:
    """Forget the renames, and remove the subfolders that they left empty."""
    for folder in plans:
        (folder / _RENAMES).unlink(missing_ok=True)
    for folder, renames in plans.items():
        for name in chain.from_iterable(renames):
            # This stops at the output folder, which holds the lock.
            with suppress(OSError):
                os.removedirs((folder / name).parent)
