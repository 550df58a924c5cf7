"""Reading a config: YAML that can run no code, overrides, validation, and paths made absolute."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from gridsel.errors import GridselError
from gridsel.io.text import read_text
from gridsel.workflow.schema import Config, Predictor

_MAX_BYTES = 2**20
# Aliases within aliases can make a few lines stand for billions of values.
_MAX_REPEATED = 10_000
# Paths lie no deeper than this in a config, and an alias can make a section hold itself.
_MAX_DEPTH = 6
_PATH_KEYS = ("path", "output", "positions", "boundaries", "logo", "words")
# In an override, the values of these are taken as typed, since YAML would misread a backslash or a percent sign.
_VERBATIM_KEYS = ("path", "output", "positions", "date_format", "issue", "title", "logo", "words", "heading")
# By a part of PyYAML's own message.
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "escape": "Put a Windows path in single quotes.",
    "mapping values": "Check the indentation here and on the line above, and that a space follows each colon.",
    "<block": "Check the indentation.",
    "cannot start": "Put the value in quotes.",
}


class _Loader(yaml.SafeLoader):
    """Reads YAML as the writer of a config means it, and refuses aliases that would fill the memory."""

    def construct_document(self, node: Any) -> Any:
        if _repeated_values(node) > _MAX_REPEATED:
            raise yaml.MarkedYAMLError(problem=f"its aliases repeat more than {_MAX_REPEATED:,} values")
        return super().construct_document(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Keys stay as typed (YAML would read a predictor named NO as false), and none may repeat."""
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        seen = set()
        for key, _ in entries:
            is_merge = key.value == "<<"
            if isinstance(key, yaml.ScalarNode) and not is_merge:
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _repeated_values(root: yaml.Node) -> int:
    """Count how many more values there would be with each alias written out."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(value) for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return 1 + sum(size(item) for item in node.value)
        return 1

    written_out = size(root)
    # An alias is the same node again, so the cache holds each value once.
    distinct = size.cache_info().currsize
    return written_out - distinct


def _decimal_integer(loader: yaml.SafeLoader, node: Any) -> int | str:
    """YAML would read 010 as the octal number 8. Its other kinds of integer, such as 0x10 and 1:30, stay as text."""
    return int(node.value) if node.value.lstrip("+-").isdigit() else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _decimal_integer)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        message = f"{source}{line}: not valid YAML: {error.problem}."
        hints = [hint for sign, hint in _HINTS.items() if sign in str(error.problem)]
        if hints:
            message += f" {hints[0]}"
        raise GridselError(message) from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise GridselError(f"{source} is not valid YAML.") from None


def load_config(path: Path, overrides: Iterable[str] = ()) -> Config:
    """Read and validate a config, with any `overrides` written as "key.key=value". `path` may be a saved result.

    Relative paths start at the config's folder, but those in `overrides` start at the current one.
    """
    settings = parse_yaml(_stored_in(path) if path.suffix.lower() == ".nc" else _text_of(path), path)
    if not isinstance(settings, dict):
        raise GridselError(f"{path} is not a config: it needs the sections predictand and predictors.")
    # The default folder too must start at the config's.
    if not any(str(key).lower() == "output" for key in settings):
        settings["output"] = Config.model_fields["output"].default
    _make_paths_absolute(settings, path.absolute().parent)
    for override in overrides:
        change = _parse_override(override)
        _make_paths_absolute(change, Path.cwd())
        settings = _merged(settings, change)
    return validated(settings, path)


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise GridselError(f"{path} is too large to be a config. To make one from data, use gridsel init.")
    except OSError as error:
        raise GridselError(f"Could not read the config {path}: {error.strerror}.") from None
    return read_text(path)


def _stored_in(path: Path) -> str:
    from gridsel.io.results import open_result
    from gridsel.results.record import Record

    with suppress(GridselError), open_result(path) as result:
        if Record.of(result).config:
            return Record.of(result).config
    raise GridselError(f"{path} is not a config, nor a result of gridsel run. To make one from data, use gridsel init.")


def _parse_override(override: str) -> dict[str, Any]:
    """Turn "a.b=1" into {"a": {"b": 1}}."""
    dotted_keys, _, text = override.partition("=")
    if not text.strip():
        raise GridselError(f"--set takes key=value, such as selection.min_years=30, not '{override}'.")
    is_verbatim = dotted_keys.lower().endswith(_VERBATIM_KEYS) and not text.startswith("[")
    change: Any = text if is_verbatim else parse_yaml(text, f"--set {dotted_keys}")
    for key in reversed(_split_keys(dotted_keys)):
        change = {key: change}
    return change


def _split_keys(dotted: str) -> list[str]:
    """A predictor's name may hold dots, as NINO3.4 does. It runs up to the next key that a predictor can have."""
    keys: list[str] = []
    parts = dotted.strip().split(".")
    for number, part in enumerate(parts, 1):
        follows_name = len(keys) > 1 and keys[-2].lower() in ("predictors", "candidates", "systems")
        is_known_key = part.lower().replace("-", "_") in Predictor.model_fields
        # A word at the end is a key even if it is misspelt, so that the error can name it.
        is_last_word = number == len(parts) and part[:1].isalpha()
        if follows_name and not is_known_key and not is_last_word:
            keys[-1] += f".{part}"
        else:
            keys.append(part)
    return keys


def validated(settings: dict[str, Any], source: object) -> Config:
    """Make a Config, or refuse the first problem by its keys. `source` is what the message calls the settings."""
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
        dotted_keys = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
        where = f"{source}: {dotted_keys}" if dotted_keys else f"{source}"
        raise GridselError(f"{where}: {_in_plain_words(problem)}.") from None


def _in_plain_words(problem: Mapping[str, Any]) -> str:
    """Reword one of pydantic's errors."""
    if problem["type"] == "missing":
        lacks_key = isinstance(problem["loc"][-1], str)
        return "this is needed" if lacks_key else "two values are needed"
    if problem["type"] in ("model_type", "dict_type"):
        return "this takes keys and values, written as {key: value}"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    is_from_our_validators = problem["type"] == "value_error"
    if not is_from_our_validators and isinstance(problem["input"], str | int | float):
        message += f", not {problem['input']!r}"
    return message


def saved_config(text: str) -> Config:
    """Read the config that a saved result was made with, from the text in its record."""
    return validated(parse_yaml(text, "The result's config"), "The result's config")


def as_yaml(config: Config) -> str:
    settings = config.model_dump(mode="json", exclude_none=True)
    # A system or persistence inherits the keys that it does not set, so their defaults must not be written out.
    for name, predictor in config.predictors.items():
        settings["predictors"][name] = predictor.model_dump(mode="json", exclude_none=True, exclude_unset=True)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def _merged(settings: Any, change: Any) -> Any:
    """Return the settings with a change laid over them, section by section."""
    if not isinstance(settings, dict) or not isinstance(change, dict):
        return change
    merged = dict(settings)
    for key, value in change.items():
        existing_key = _as_spelt_in(merged, key)
        merged[existing_key] = _merged(merged.get(existing_key), value)
    return merged


def _as_spelt_in(section: dict[Any, Any], key: Any) -> Any:
    if key in section:
        return key
    for existing_key in section:
        if str(existing_key).lower() == str(key).lower():
            return existing_key
    return key


def _sections(settings: Any, depth: int = _MAX_DEPTH) -> Iterator[dict[str, Any]]:
    if isinstance(settings, dict) and depth > 0:
        yield settings
        for value in settings.values():
            yield from _sections(value, depth - 1)


def _holds_paths(key: object, value: Any) -> bool:
    name = str(key).strip().lower()
    if name == "mask":
        # A mask may also be "land" or "sea".
        return isinstance(value, str) and ("." in value or "/" in value)
    return name in _PATH_KEYS or (name == "zones" and isinstance(value, str))


def _make_paths_absolute(settings: dict[str, Any], folder: Path) -> None:
    for section in _sections(settings):
        for key, value in section.items():
            if not _holds_paths(key, value):
                continue
            if isinstance(value, list):
                section[key] = [_absolute(item, folder) for item in value]
            else:
                section[key] = _absolute(value, folder)


def _absolute(value: Any, folder: Path) -> Any:
    """A folder called 2024 is read as a number. URLs, and values that validation will refuse, are left alone."""
    is_name = isinstance(value, str | int) and not isinstance(value, bool)
    if not is_name or "://" in str(value):
        return value
    return str(folder / os.path.expanduser(str(value)))
