"""A folder holds one run, whole, whatever stops the next."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

import gridsel
from gridsel.io.atomic import DRAFT
from gridsel.io.folder import MANIFEST, OutputFolder, finish_killed_runs, put_in_place
from gridsel.io.sources import checksum
from samples import command, project

OLD = {"forecast.nc": "old", "figures/outlook.png": "old", "DJF/skill.nc": "old"}
NEW = {"forecast.nc": "new", "figures/outlook.png": "new", "MAM/skill.nc": "new"}
NEXT_YEAR = ("--set", "forecast.year=2002")


def contents(folder):
    """Every file's bytes. Folders are listed too."""
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def archived(folder):
    return {name.split("/", 1)[1]: data for name, data in contents(folder / "archive").items() if data}


def write_with_cells(top, files):
    folders = [OutputFolder(top), OutputFolder(top / "cells")]
    with ExitStack() as locks:
        for folder in folders:
            locks.enter_context(folder.locked())
            for name, text in files.items():
                folder.draft(name).write_text(text)
        put_in_place(folders, lambda name: True)


def before_each_rename(monkeypatch, act):
    rename = Path.replace

    def renamed(source, target):
        act(source, target)
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", renamed)


def shown(top):
    paths = [folder / name for folder in (top, top / "cells") for name in OLD | NEW]
    return [path.read_text() for path in paths if path.exists()]


def test_a_signal_before_any_rename_leaves_the_old_run(tmp_path, monkeypatch):
    write_with_cells(tmp_path, OLD)
    before = contents(tmp_path)

    def interrupt(source, target):
        if next(renames) == last:
            raise KeyboardInterrupt

    before_each_rename(monkeypatch, interrupt)
    for last in count():  # noqa: B007
        renames = count()
        try:
            write_with_cells(tmp_path, NEW)
            break
        except KeyboardInterrupt:
            assert contents(tmp_path) == before
    assert last > 12 and shown(tmp_path) == ["new"] * 6


def test_a_kill_at_any_rename_mixes_no_runs_and_the_next_command_mends_it(tmp_path, monkeypatch):
    top = tmp_path / "results"
    write_with_cells(top, OLD)
    # A kill leaves the folder as it is at that moment.
    killed = []
    with monkeypatch.context() as patch:
        before_each_rename(patch, lambda *paths: killed.append(shutil.copytree(top, tmp_path / str(len(killed)))))
        write_with_cells(top, NEW)
    # The first two renames save the lists of the others.
    for folder in killed[2:]:
        assert len(set(shown(folder))) <= 1
        finish_killed_runs(folder)
        assert contents(folder) == contents(top)
    assert archived(top) == {"forecast.nc": b"old", "figures/outlook.png": b"old"}


def test_renames_that_cannot_be_undone_are_finished_later(tmp_path, monkeypatch):
    write_with_cells(tmp_path, OLD)
    renames = count()

    def lose_the_disk(source, target):
        if next(renames) > 5:
            raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(gridsel.GridselError, match="Input/output"):
        before_each_rename(patch, lose_the_disk)
        write_with_cells(tmp_path, NEW)
    finish_killed_runs(tmp_path / "cells" / "forecast.nc")
    assert shown(tmp_path) == ["new"] * 6


def test_saved_renames_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "results" / DRAFT).mkdir(parents=True)
    (tmp_path / "results" / DRAFT / "renames.json").write_text(json.dumps([["../mine", "taken"]]))
    finish_killed_runs(tmp_path / "results")
    assert (tmp_path / "mine").exists()


@pytest.fixture
def results(tmp_path):
    command("run", project(tmp_path, forecast={"year": 2001}, figures="outlook, frequency"))
    return tmp_path / "results"


def rerun(results, *arguments, fails=False):
    return command("run", results.parent / "config.yaml", *NEXT_YEAR, *arguments, fails=fails)


@pytest.mark.parametrize("step", ["drawing._drawn", "publishing.bulletin_html"])
def test_a_run_that_is_stopped_while_it_draws_changes_nothing(step, results, monkeypatch):
    before = contents(results)
    monkeypatch.setattr(f"gridsel.workflow.{step}", lambda *arguments: signal.default_int_handler(0, None))
    assert "Stopped" in rerun(results, fails=True)
    assert contents(results) == before


def test_an_error_in_a_figure_names_it_and_changes_nothing(results, monkeypatch):
    before = contents(results)
    monkeypatch.setattr("gridsel.workflow.drawing._drawn", lambda figure: 1 / 0)
    with pytest.raises(ZeroDivisionError, match=r"\.png could not be drawn"):
        rerun(results)
    assert contents(results) == before


def test_sigterm_stops_a_run_as_ctrl_c_does(results):
    before = contents(results)
    script = "import signal, gridsel.cli, gridsel.workflow.drawing as drawing\n"
    script += "drawing._drawn = lambda figure: signal.raise_signal(signal.SIGTERM); gridsel.cli.program()"
    call = [sys.executable, "-c", script, "run", results.parent / "config.yaml", *NEXT_YEAR]
    assert b"Stopped" in subprocess.run(call, capture_output=True).stderr
    assert contents(results) == before


def test_a_file_that_is_held_open_is_named_and_nothing_changes(results, monkeypatch):
    before = contents(results)

    def as_on_windows(source, target):
        if results / "bulletin.html" in (source, target):
            raise PermissionError(13, "It is being used by another process")

    before_each_rename(monkeypatch, as_on_windows)
    assert "bulletin.html: It is being used" in rerun(results, fails=True)
    assert contents(results) == before


@pytest.mark.parametrize("reader", ["plot", "verify", "run"])
def test_commands_find_the_whole_of_a_run_that_was_killed_among_its_renames(reader, results, tmp_path, monkeypatch):
    killed = tmp_path / "killed"

    def kill(source, target):
        if target == results / "forecast.nc":
            shutil.copytree(results, killed)

    with monkeypatch.context() as patch:
        before_each_rename(patch, kill)
        rerun(results, "--set", "forecast.year=2000")
    arguments = {
        "plot": (killed, "outlook"),
        "verify": (killed, tmp_path / "field.nc"),
        "run": (killed / "forecast.nc", "--out", tmp_path / "again"),
    }
    command(reader, *arguments[reader])
    assert contents(results).items() <= contents(killed).items()


def test_verify_passes_over_the_drafts_of_a_killed_run(results, tmp_path):
    (results / DRAFT / "new").mkdir(parents=True)
    (results / DRAFT / "new" / "forecast.nc").write_text("half")
    command("verify", results, tmp_path / "field.nc")


def test_zones_keep_their_old_run_if_that_of_their_cells_is_stopped(tmp_path, monkeypatch):
    square = {"type": "Polygon", "coordinates": [[[-25, -15], [15, -15], [15, 15], [-25, 15], [-25, -15]]]}
    (tmp_path / "zones.geojson").write_text(
        json.dumps({"type": "Feature", "properties": {"name": "All"}, "geometry": square})
    )
    predictand = {"path": "field.nc", "season": "DJF", "zones": {"path": "zones.geojson", "with_cells": True}}
    command("run", project(tmp_path, predictand=predictand, forecast={"year": 2001}))
    before = contents(tmp_path / "results")

    def stop_at_cells(results):
        if "zone" not in results["forecast"].dims:
            raise KeyboardInterrupt
        return ""

    monkeypatch.setattr("gridsel.workflow.pipeline.summarise", stop_at_cells)
    rerun(tmp_path / "results", fails=True)
    assert "cells/forecast.nc" in before and contents(tmp_path / "results") == before


@pytest.mark.parametrize(
    ("figures", "left"), [("false", set()), ("frequency", {"frequency.png", "report.html", "bulletin.html"})]
)
def test_a_run_with_fewer_figures_leaves_none_of_the_old_ones(figures, left, results):
    (results / "bulletin.html").write_text("signed")
    outlook = (results / "figures" / "outlook.png").read_bytes()
    rerun(results, "--set", f"figures={figures}")
    assert {path.name for path in (*results.glob("*.html"), *results.glob("figures/*"))} == left
    assert archived(results).items() >= {"bulletin.html": b"signed", "figures/outlook.png": outlook}.items()


def test_plot_archives_nothing_that_comes_out_the_same(results):
    command("plot", results, "outlook")
    assert not (results / "archive").exists()


@pytest.mark.parametrize("digits", [16, 64])
@pytest.mark.parametrize("figure", ["outlook", "frequency"])
def test_plot_archives_what_an_older_release_issued(figure, digits, tmp_path):
    results = shutil.copytree(Path(__file__).parents[1] / "stored" / "version1" / "results", tmp_path / "results")
    issued = {"figures/outlook.png": b"issued outlook", "bulletin.html": b"issued bulletin"}
    (results / "figures").mkdir()
    for name, data in issued.items():
        (results / name).write_bytes(data)
    files = {name: results / name for name, data in contents(results).items() if data}
    manifest = {name: [f"{path.stat().st_size}:{checksum(path)[:digits]}"] for name, path in files.items()}
    (results / MANIFEST).write_text(json.dumps(manifest))
    assert "kept in" in command("plot", results, figure)
    assert archived(results) == issued


def test_a_narrower_verification_archives_the_running_record(tmp_path):
    config = project(tmp_path, forecast={})
    for issue in ("1998-11", "1999-11"):
        command("run", config, "--issue", issue, "--set", "predictors.nino.season=JJA")
    scores = tmp_path / "scores"
    command("verify", tmp_path / "results", tmp_path / "field.nc", "--out", scores)
    record = {path.name: path.read_bytes() for path in scores.glob("record.*")}
    command("verify", tmp_path / "results" / "1999-11", tmp_path / "field.nc", "--out", scores)
    assert len(record) == 3 and archived(scores).items() >= record.items()
