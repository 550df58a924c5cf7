import gzip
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


def test_a_file_is_downloaded_once(server, tmp_path):
    monthly_field().to_netcdf(tmp_path / "land.nc")
    (tmp_path / "land.nc.gz").write_bytes(gzip.compress((tmp_path / "land.nc").read_bytes()))
    first = gridsel.open_field(f"{server}/land.nc.gz")
    (tmp_path / "land.nc.gz").unlink()
    xr.testing.assert_equal(gridsel.open_field(f"{server}/land.nc.gz"), first)
    assert (first == monthly_field()).sum() == first.size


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
