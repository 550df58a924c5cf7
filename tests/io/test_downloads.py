import gzip
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import xarray as xr
from click.testing import CliRunner

import gridsel
import reproduce_tippett
from samples import monthly_field, monthly_index


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as running:
        Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_the_copy_is_used_with_its_date_when_the_file_is_out_of_reach(server, tmp_path, caplog):
    monthly_field().to_netcdf(tmp_path / "land.nc")
    (tmp_path / "land.nc.gz").write_bytes(gzip.compress((tmp_path / "land.nc").read_bytes()))
    first = gridsel.open_field(f"{server}/land.nc.gz")
    (tmp_path / "land.nc.gz").unlink()
    xr.testing.assert_equal(gridsel.open_field(f"{server}/land.nc.gz"), first)
    assert (first == monthly_field()).sum() == first.size
    assert "so the copy of 20" in caplog.text


def test_a_revised_file_is_fetched_and_an_unchanged_one_is_not(server, stored, capfd):
    for day, offset in enumerate([0, 5], 1):
        path = stored((monthly_index() + offset).to_series().to_csv())
        os.utime(path, (86400 * day,) * 2)
        for _ in range(2):
            assert gridsel.open_index(f"{server}/{path.name}")[0] == monthly_index()[0] + offset
    assert [line.split()[-2] for line in capfd.readouterr().err.splitlines()] == ["200", "304"] * 2


def test_a_download_that_cannot_be_read_does_not_replace_the_copy(server, stored):
    path = stored(monthly_index().to_series().to_csv())
    good = gridsel.open_index(f"{server}/{path.name}")
    stored("<html>Down for maintenance</html>")
    with pytest.raises(gridsel.GridselError, match="web page"):
        gridsel.open_index(f"{server}/{path.name}")
    path.unlink()
    xr.testing.assert_equal(gridsel.open_index(f"{server}/{path.name}"), good)


def test_a_failed_download_says_what_to_fetch_and_how_to_use_it(server):
    with pytest.raises(gridsel.GridselError, match=r"nino\.ascii \(404\).*give its path"):
        gridsel.open_index(f"{server}/nino.ascii")


def test_tippett_s_figures_are_drawn_in_order_from_downloaded_files(server, tmp_path):
    monthly_field().to_netcdf(tmp_path / "land.nc")
    monthly_index().rename("NINO3.4 ANOM").to_dataframe().to_csv(tmp_path / "nino.csv")
    arguments = [
        "--temperature",
        f"{server}/land.nc",
        "--set",
        "selection.min_years=20",
        "--out",
        str(tmp_path / "out"),
    ]
    failed = CliRunner().invoke(reproduce_tippett.main, [*arguments, "--nino", f"{server}/absent.csv"])
    assert failed.exit_code == 1 and "absent.csv" in failed.output and "--nino" in failed.output
    assert CliRunner().invoke(reproduce_tippett.main, [*arguments, "--nino", f"{server}/nino.csv"]).exit_code == 0
    names = [path.stem[3:] for path in sorted((tmp_path / "out").glob("*.png"))]
    assert names[:2] == ["ftest", "ftest_bonferroni"] and names[-4:-2] == ["frequency", "random_predictors"]
