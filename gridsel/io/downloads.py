"""Files named by a URL: asked for anew at each use, and kept for when there is no network."""

import hashlib
import json
import logging
import os
from codecs import BOM_UTF8
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gridsel.errors import GridselError
from gridsel.io.atomic import DRAFT, replacing
from gridsel.io.text import read_text

_log = logging.getLogger("gridsel")
# Seconds to wait for a server, with and without a copy to fall back on.
_SHORT_WAIT = 5
_LONG_WAIT = 30
_LONGEST_NAME = 100
# In bytes, of a reply such as "Service unavailable".
_LONGEST_NOTICE = 200
_BLOCK_BYTES = 2**20


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("GRIDSEL_CACHE") or user_cache_dir("gridsel"))


class Download:
    """The copy of one URL in the cache.

    A new version stands at `path` on trial. Once it has been read, `keep` makes it final; `discard` brings the
    earlier one back.
    """

    def __init__(self, url: str) -> None:
        folder = cache_folder() / hashlib.sha256(url.encode()).hexdigest()[:16]
        self.path = folder / _safe_file_name(url)
        self._url = url
        self._earlier = folder / ".earlier"
        self._conditions_file = folder / ".conditions.json"
        # None unless a new version is on trial.
        self._new_conditions: dict[str, str] | None = None
        # A run that was killed may have left a version on trial.
        self._restore()
        self._fetch()

    def keep(self) -> None:
        if self._new_conditions is not None:
            self._earlier.unlink(missing_ok=True)
            with replacing(self._conditions_file) as draft:
                draft.write_text(json.dumps(self._new_conditions))

    def discard(self) -> None:
        if self._new_conditions is not None:
            self.path.unlink(missing_ok=True)
            self._restore()

    def _restore(self) -> None:
        if self._earlier.exists():
            self._earlier.replace(self.path)

    def _fetch(self) -> None:
        import requests

        has_copy = self.path.exists()
        conditions = self._saved_conditions() if has_copy else {}
        wait_to_connect = _SHORT_WAIT if has_copy else _LONG_WAIT
        timeout = (wait_to_connect, _LONG_WAIT)
        try:
            with requests.get(self._url, headers=conditions, stream=True, timeout=timeout) as response:
                response.raise_for_status()
                if response.status_code != HTTPStatus.NOT_MODIFIED:
                    self._save(response)
        except OSError as error:
            refusal = getattr(error, "response", None)
            cause = type(error).__name__ if refusal is None else refusal.status_code
            if not has_copy:
                raise GridselError(
                    f"Could not download {self._url} ({cause}). "
                    "Fetch that file another way, and give its path in place of the URL."
                ) from None
            self._use_copy(f"Could not reach {self._url} ({cause})")

    def _use_copy(self, reason: str, advice: str = "") -> None:
        fetched = datetime.fromtimestamp(self.path.stat().st_mtime)
        _log.warning(f"{reason}, so the copy of {fetched:%Y-%m-%d %H:%M} is used.{advice}")

    def _saved_conditions(self) -> dict[str, str]:
        try:
            return json.loads(self._conditions_file.read_text())
        except (OSError, ValueError):
            return {}

    def _save(self, response: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{os.getpid()}{DRAFT}")
        # Otherwise the reply ends when the connection closes, and one that breaks looks like one that is done.
        marks_its_end = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
        try:
            with draft.open("wb") as file:
                file.writelines(response.iter_content(_BLOCK_BYTES))
            if self.path.exists():
                fault = _fault(draft, self.path, marks_its_end)
                if fault:
                    advice = f" If the new version is right, delete {self.path}."
                    self._use_copy(f"The reply from {self._url} {fault}", advice)
                    return
                self.path.replace(self._earlier)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        # A copy that may be cut short is fetched anew each time, or the server would call it up to date for ever.
        self._new_conditions = _conditions(response.headers) if marks_its_end else {}


def _fault(reply: Path, copy: Path, is_whole: bool) -> str | None:
    """Say why a reply should not take the place of a good copy, if there is a reason."""
    if _first_sign(reply) == b"<" and _first_sign(copy) != b"<":
        return "is a web page"
    if reply.stat().st_size < min(_LONGEST_NOTICE, copy.stat().st_size / 2):
        return "is empty, or only a notice"
    if not is_whole and _seems_cut_short(reply, copy):
        return "seems to be cut short"
    return None


def _first_sign(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BLOCK_BYTES).removeprefix(BOM_UTF8).lstrip()[:1]


def _seems_cut_short(reply: Path, copy: Path) -> bool:
    """A record may be revised anywhere, but it does not lose lines, or begin to end in the middle of one."""
    try:
        new = read_text(reply)
        old = read_text(copy)
    except GridselError:
        # A format other than text has no lines to count.
        return reply.stat().st_size < copy.stat().st_size
    has_lost_lines = len(new.strip().splitlines()) < len(old.strip().splitlines())
    ends_within_line = old.endswith("\n") and not new.endswith("\n")
    return has_lost_lines or ends_within_line or (new != old and old.startswith(new))


def _safe_file_name(url: str) -> str:
    """The end of a long name is kept, as its suffix tells the format."""
    name = Path(urlsplit(url).path).name
    name = "".join(letter if letter.isalnum() or letter in ".-_" else "_" for letter in name)
    return name[-_LONGEST_NAME:].lstrip(".") or "data"


def _conditions(headers: Any) -> dict[str, str]:
    """Make the headers that ask a server for the file only if it has changed since this answer."""
    if "ETag" in headers:
        return {"If-None-Match": headers["ETag"]}
    with suppress(KeyError, ValueError, TypeError):
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
        # Dates are whole seconds, so a file that was that new could change again unseen.
        if age >= timedelta(seconds=2):
            return {"If-Modified-Since": headers["Last-Modified"]}
    return {}
