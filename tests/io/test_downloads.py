import gzip
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import xarray as xr

import gridsel
from samples import monthly_field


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
    xr.testing.assert_equal(first, monthly_field())


def test_a_failed_download_says_what_to_fetch_and_how_to_use_it(server):
    with pytest.raises(gridsel.GridselError, match=r"nino\.ascii \(404\).*give its path"):
        gridsel.open_index(f"{server}/nino.ascii")
