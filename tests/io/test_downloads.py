import gzip
import os
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import xarray as xr
from click.testing import CliRunner

import gridsel
import reproduce_tippett
from samples import monthly_field, monthly_index


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(tmp_path):
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        yield address


@pytest.fixture
def index_from():
    """Opens an index from a server that gives this body and these headers. It states no length unless told to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_unchanged = "If-None-Match" in self.headers
            self.send_response(304 if is_unchanged else 200)
            for name, value in self.reply_headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(b"" if is_unchanged else self.body)

    def opened(body, name="nino.csv", **headers):
        Handler.body, Handler.reply_headers = body, headers
        return gridsel.open_index(f"{address}/{name}")

    with serving(Handler) as address:
        yield opened


def table(years=32, offset=0):
    return (monthly_index(years=years) + offset).round(2).to_series().to_csv().encode()


CUT_SHORT = {
    "between lines": table(years=20),
    "within a line": table()[:2000],
    "revised and between lines": table(years=20, offset=100),
    "within a new number": table(years=33)[:-2],
}


@pytest.mark.parametrize("cut", CUT_SHORT)
def test_text_that_is_cut_short_does_not_replace_the_copy(cut, index_from, caplog):
    good = index_from(table())
    xr.testing.assert_equal(index_from(CUT_SHORT[cut]), good)
    assert "cut short" in caplog.text
    assert index_from(table(years=33, offset=1)).size == 33 * 12


def test_the_copy_serves_in_place_of_a_packed_file_that_is_cut_short(index_from, caplog):
    packed = gzip.compress(table())
    good = index_from(packed, "nino.csv.gz")
    xr.testing.assert_equal(index_from(packed[:-50], "nino.csv.gz"), good)
    assert "cut short" in caplog.text


def test_a_shorter_version_is_taken_if_it_is_known_to_be_whole(index_from):
    index_from(table())
    shorter = table(years=20)
    assert index_from(shorter, Content_Length=len(shorter)).size == 20 * 12


def test_a_first_copy_that_was_cut_short_is_not_kept_for_ever(index_from):
    index_from(table(years=20), ETag="1")
    assert index_from(table(), ETag="1").size == 32 * 12


@pytest.mark.parametrize("name", ["nino.csv", "nino.csv.gz"])
@pytest.mark.parametrize(
    "body",
    [b"", b"\r\n", b"<html>Down</html>", b"\xef\xbb\xbf\n<!-- portal --><!DOCTYPE html>", b"<?xml ?><Error/>", b"Busy"],
)
def test_the_copy_serves_in_place_of_an_empty_reply_or_a_web_page(name, body, index_from, caplog):
    good = index_from(gzip.compress(table()) if name.endswith(".gz") else table(), name)
    xr.testing.assert_equal(index_from(body, name, Content_Length=len(body)), good)
    assert "so the copy of 20" in caplog.text


def test_a_web_page_is_refused_if_there_is_no_copy(index_from):
    with pytest.raises(gridsel.GridselError, match="web page"):
        index_from(b"<html>Down</html>")


@pytest.mark.parametrize(("name", "layers"), [("nino.csv.gz", 1), ("nino.csv.gz", 2), ("nino.csv", 1)])
def test_a_file_that_is_sent_with_gzip_encoding(name, layers, index_from):
    body = table()
    for _ in range(layers):
        body = gzip.compress(body)
    opened = index_from(body, name, Content_Encoding="gzip", Content_Length=len(body))
    assert opened.values.tolist() == monthly_index().values.tolist()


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
    stored("Down for maintenance\n" * 20)
    with pytest.raises(gridsel.GridselError):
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
