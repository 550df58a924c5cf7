"""Reading a config: YAML that can run no code, overrides, validation, and paths made absolute."""

import os
from collections.abc import Iterable, Iterator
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
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "escape": "Put a Windows path in single quotes.",
    "mapping values": "Check the indentation here and on the line above, and that a space follows each colon.",
    "<block": "Check the indentation.",
    "cannot start": "Put the value in quotes.",
}


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: Any) -> Any:
        if _repeated_values(node) > _MAX_REPEATED:
            raise yaml.MarkedYAMLError(problem=f"its aliases repeat more than {_MAX_REPEATED:,} values")
        return super().construct_document(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Keys stay as typed (YAML would read a predictor named NO as false), and none may repeat."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _repeated_values(root: yaml.Node) -> int:
    """How many more values there are with each alias written out."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(value) for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return 1 + sum(size(item) for item in node.value)
        return 1

    return size(root) - size.cache_info().currsize


# YAML would read 010 as the octal number 8.
_Loader.add_constructor(
    "tag:yaml.org,2002:int", lambda loader, node: int(node.value) if node.value.lstrip("+-").isdigit() else node.value
)


def _parse(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = next((f" {hint}" for sign, hint in _HINTS.items() if sign in str(error.problem)), "")
        raise GridselError(f"{source}{line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise GridselError(f"{source} is not valid YAML.") from None


def load_config(path: Path, overrides: Iterable[str] = ()) -> Config:
    """Relative paths start at the config's folder, but those in `overrides` ("key.key=value") at the current one."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise GridselError(f"{path} is too large to be a config. To make one from data, use gridsel init.")
        given = _parse(read_text(path), path)
    except OSError as error:
        raise GridselError(f"Could not read the config {path}: {error.strerror}.") from None
    if not isinstance(given, dict):
        raise GridselError(f"{path} is not a config: it needs the sections predictand and predictors.")
    if "output" not in map(str.lower, map(str, given)):
        given["output"] = Config.model_fields["output"].default
    _anchor(given, path.absolute().parent)
    for override in overrides:
        keys, _, text = override.partition("=")
        if not text.strip():
            raise GridselError(f"--set takes key=value, such as selection.min_years=30, not '{override}'.")
        change: Any = (
            text
            if keys.lower().endswith(("path", "output", "positions", "date_format")) and text[:1] != "["
            else _parse(text, f"--set {keys}")
        )
        for key in reversed(_split_keys(keys)):
            change = {key: change}
        _anchor(change, Path.cwd())
        given = _merged(given, change)
    return validated(given, path)


def _split_keys(dotted: str) -> list[str]:
    """A predictor's name may hold dots, as NINO3.4 does. It runs up to the next key that a predictor can have."""
    keys: list[str] = []
    parts = dotted.strip().split(".")
    for place, part in enumerate(parts, 1):
        follows_name = len(keys) > 1 and keys[-2].lower() in ("predictors", "candidates")
        # A word at the end is a key even if it is misspelt, so that the error can name it.
        is_key = part.lower().replace("-", "_") in Predictor.model_fields or (
            place == len(parts) and part[:1].isalpha()
        )
        if follows_name and not is_key:
            keys[-1] += f".{part}"
        else:
            keys.append(part)
    return keys


def validated(given: dict[str, Any], source: object) -> Config:
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
        where = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "missing":
            message = "this is needed" if isinstance(problem["loc"][-1], str) else "two values are needed"
        elif problem["type"] in ("model_type", "dict_type"):
            message = "this takes keys and values, written as {key: value}"
        elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
            message += f", not {problem['input']!r}"
        raise GridselError(f"{source}{': ' * bool(where)}{where}: {message}.") from None


def saved_config(result: Any) -> Config:
    """The config that a saved result was made with."""
    return validated(_parse(result.attrs.get("config", ""), "The result's config"), "The result's config")


def as_yaml(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json", exclude_none=True), sort_keys=False, allow_unicode=True)


def _merged(given: Any, change: Any) -> Any:
    if not isinstance(given, dict) or not isinstance(change, dict):
        return change
    given = dict(given)
    for key, value in change.items():
        own = key if key in given else next((own for own in given if str(own).lower() == str(key).lower()), key)
        given[own] = _merged(given.get(own), value)
    return given


def _sections(given: Any, depth: int = 6) -> Iterator[dict[str, Any]]:
    if isinstance(given, dict) and depth:
        yield given
        for value in given.values():
            yield from _sections(value, depth - 1)


def _is_file(mask: Any) -> bool:
    return isinstance(mask, str) and ("." in mask or "/" in mask)


def _anchor(given: dict[str, Any], folder: Path) -> None:
    def absolute(value: Any) -> Any:
        if not isinstance(value, str | int) or isinstance(value, bool) or "://" in str(value):
            return value
        return str(folder / os.path.expanduser(str(value)))

    for section in _sections(given):
        for key, value in section.items():
            name = str(key).strip().lower()
            if name in ("path", "output", "positions", "boundaries") or (name == "mask" and _is_file(value)):
                section[key] = [absolute(item) for item in value] if isinstance(value, list) else absolute(value)
