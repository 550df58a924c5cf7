"""Follows docs/walkthrough.md as its reader would."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import gridsel
from samples import command

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)


def only_block(language):
    (text,) = [text for kind, text in BLOCKS if kind == language]
    return text


def type_in(line, monkeypatch):
    """The output of one line of shell."""
    match shlex.split(line):
        case ["gridsel", *arguments]:
            return command(*arguments)
        case ["mkdir", folder]:
            Path(folder).mkdir()
        case ["cp", *files, folder]:
            for file in files:
                shutil.copy(ROOT / file, folder)
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case _:
            raise AssertionError(f"This test cannot run {line}")
    return ""


def test_the_commands_print_what_the_page_quotes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unread, quoted = "", 0
    for language, text in BLOCKS:
        if language == "sh":
            unread = "\n" + "".join(type_in(line, monkeypatch) for line in text.splitlines())
        elif language == "yaml":
            Path("gridsel.yaml").write_text(text)
        elif language == "text":
            for passage in filter(None, text.split("...\n")):
                assert f"\n{passage}" in unread
                unread = "\n" + unread.partition(f"\n{passage}")[2]
                quoted += 1
    assert quoted > 10
    named = set(re.findall(r"`(results/[\w/.]+)`", PAGE))
    assert {name for name in named if not Path(name).exists()} == {"results/archive/", "results/forecast.csv"}
    command(
        "run", "gridsel.yaml", "--set=predictand.years=[1963, 2011]", "--set=forecast.year=2012", "--set=figures=no"
    )
    assert list(Path("results/archive").glob("*/forecast.nc"))


def test_the_table_of_stations_gives_an_outlook_of_rainfall(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(gridsel.SAMPLE / "nino34.csv", tmp_path)
    rng, rows = np.random.default_rng(0), only_block("csv").splitlines()
    for station in dict.fromkeys(",".join(row.split(",")[:3]) for row in rows[1:]):
        for year in range(1965, 2011):
            rows.append(",".join([station, str(year), *(f"{rain:.1f}" for rain in rng.gamma(4, 15, 12))]))
    Path("rainfall.csv").write_text("\n".join(rows))
    init, explain = re.findall(r"`(gridsel \w+ [^`]+)`", PAGE.partition("## With your own station rainfall")[2])

    assert "how: mean" in type_in(init, monkeypatch)
    config = yaml.safe_load(only_block("yaml")) | yaml.safe_load(only_block("yml"))
    Path("gridsel.yaml").write_text(yaml.safe_dump(config | {"figures": False}))
    assert "transform sqrt" in command("run", "gridsel.yaml")
    assert "Forecast for Nov 2010-Mar 2011" in type_in(explain, monkeypatch)
    assert len(pd.read_csv("results/forecast.csv")) == 2
