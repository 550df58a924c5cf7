"""Write docs/reference.md from the docstrings and the table of variables."""

import inspect
import re
from pathlib import Path
from typing import Any

from docstring_parser import numpydoc

import gridsel
from gridsel.results.kinds import TITLES
from gridsel.results.variables import OWN, VARIABLES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
INTRODUCTION = """\
# Python reference

`scripts/python_reference.py` writes this page from the docstrings, whose examples the tests run.
[Python interface](python.md) is a shorter tour. `gridsel.SAMPLE` is the folder of the sample data.
"""
SECTIONS = {
    "Reading and preparing data": [
        "open_field",
        "open_index",
        "seasonal",
        "region",
        "box_mean",
        "zone_means",
        "mask",
        "regrid",
    ],
    "Kinds of predictor": [
        "Trend",
        "Product",
        "Concurrent",
        "ByLabel",
        "EOFs",
        "Screened",
        "BestRegion",
        "MultiModel",
        "Pattern",
    ],
    "Selection": ["select", "compare", "diagnose", "family_test", "noise_test"],
    "One series": ["table", "rank", "importance", "averaged", "likelihood_ratio"],
    "Forecasts and their skill": ["forecast", "hindcast", "score", "with_skill", "with_price", "verify"],
    "Forecast systems and patterns": ["system_skill", "patterns"],
    "Results, figures and errors": ["open_result", "plot", "gallery", "GridselError"],
}
# Words of the table of variables that stand for a longer phrase, and not for part of a name.
_PHRASES = {
    "fit_units": "its units",
    "lead": "the lead method",
    "families": "the family against the one nested in it",
}


def public(name: str) -> Any:
    return getattr(gridsel, name)


def _as_text(text: str) -> str:
    """On one line, and safe in a table. Outside code, Markdown would take <name> for a tag."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    escaped = [piece if piece.startswith("`") else piece.replace("<", r"\<") for piece in pieces]
    return "".join(escaped).replace("|", r"\|")


def _call(name: str) -> str:
    target = public(name)
    if inspect.isclass(target) and issubclass(target, Exception):
        return f"gridsel.{name}"
    signature = inspect.signature(target)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return f"gridsel.{name}{inspect.Signature(bare)}"


def _entry(name: str) -> list[str]:
    docstring = numpydoc.parse(inspect.getdoc(public(name)))
    lines = [f"### {name}", "", f"`{_call(name)}`", "", _as_text(docstring.short_description or ""), ""]
    if docstring.long_description:
        lines += [_as_text(docstring.long_description), ""]
    if docstring.params:
        lines += ["| Parameter | Type | Meaning |", "|---|---|---|"]
        for parameter in docstring.params:
            kind = _as_text(parameter.type_name or "")
            lines.append(f"| `{parameter.arg_name}` | {kind} | {_as_text(parameter.description or '')} |")
        lines.append("")
    if docstring.returns:
        lines += [f"**Returns** `{docstring.returns.type_name}`. {_as_text(docstring.returns.description or '')}", ""]
    for section in docstring.meta:
        if section.args[0] in ("notes", "references"):
            lines += [_as_text(section.description or ""), ""]
    example = inspect.cleandoc(public(name).__doc__).partition("Examples\n--------\n")[2]
    return [*lines, "```pycon", example, "```", ""]


def _variables() -> list[str]:
    lines = ["## Variables of each result", "", "A word in angle brackets stands for each method, predictor and so on."]
    lines += ["`<summary>` is `mean`, `low` or `high`: the area mean, and the ends of its 90% interval.", ""]
    for kind in TITLES:
        lines += [f"### {kind}.nc", "", "| Variable | Meaning |", "|---|---|"]
        for name, variable in VARIABLES[kind].items():
            meaning = re.sub(r"\{(\w+)\}", lambda word: _PHRASES.get(word[1], f"<{word[1]}>"), variable.long_name)
            if variable.units == OWN:
                meaning += ", in the predictand's units"
            lines.append(f"| `{name.replace('{', '<').replace('}', '>')}` | {_as_text(meaning)} |")
        lines.append("")
    return lines


def page() -> str:
    lines = [INTRODUCTION]
    for title, names in SECTIONS.items():
        lines += [f"## {title}", ""]
        for name in names:
            lines += _entry(name)
    return "\n".join([*lines, *_variables()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
