"""An output folder, which remembers what gridsel wrote there, so as to replace and remove that and nothing else."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gridsel.errors import GridselError
from gridsel.io.atomic import DRAFT, replacing

MANIFEST = "gridsel-files.json"


def _fingerprint(path: Path) -> str:
    """Enough to tell our file from one that a user has put in its place, without reading gigabytes."""
    with path.open("rb") as file:
        return f"{path.stat().st_size}:{hashlib.sha256(file.read(2**20)).hexdigest()[:16]}"


class OutputFolder:
    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path, self._inputs = path, [source.resolve() for source in inputs]
        self._written: dict[str, list[str]] = {}
        if os.path.exists(path) and not path.is_dir():
            raise GridselError(f"{path} is a file, where a folder of results is needed.")
        if os.path.exists(path / MANIFEST):
            try:
                listed = json.loads((path / MANIFEST).read_text()).items()
                inside = path.resolve()
                self._written = {n: list(prints) for n, prints in listed if (path / n).resolve().is_relative_to(inside)}
            except (OSError, ValueError, AttributeError, TypeError):
                raise GridselError(f"{path / MANIFEST} is damaged. Choose another output folder.") from None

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

        Then our earlier files for which `replaces` holds, and that were not written again, are removed.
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
            # Recorded first, so that a run killed in between still knows both the old files and the new.
            prints = {name: _fingerprint(path) for name, path in drafts.items()}
            self._record(self._written | {name: [*self._written.get(name, []), mark] for name, mark in prints.items()})
        stale = [name for name in self._written if name not in drafts and replaces(name)]
        for name in stale:
            self._remove(name)
        kept = {name: marks for name, marks in self._written.items() if name not in stale}
        self._record(kept | {name: [mark] for name, mark in prints.items()})

    def _is_input(self, target: Path) -> bool:
        return any(target.resolve().is_relative_to(source) for source in self._inputs)

    def _remove(self, name: str) -> None:
        target = self.path / name
        if target.is_file() and _fingerprint(target) in self._written[name] and not self._is_input(target):
            target.unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / parent).rmdir()

    def _record(self, written: dict[str, list[str]]) -> None:
        with replacing(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(written, indent=1))
        self._written = written
