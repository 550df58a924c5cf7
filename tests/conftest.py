import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
REAL_DATA = ROOT.parent / "shared" / "data"
NO_REAL_DATA = "the real data sets, which may not be redistributed, are not in ../shared/data"
NO_BROWSER = "neither chromium nor google-chrome is on the PATH"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
    database=None,
)
settings.load_profile("seeded")


def pytest_unconfigure(config):
    """Say how many tests lacked the real data. Unlike pytest_terminal_summary, this comes after pytest's own totals."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    if any(NO_BROWSER in str(report.longrepr) for report in reporter.stats.get("skipped", [])):
        reporter.write_line(f"The tests of the pages were skipped because {NO_BROWSER}.", yellow=True)
    count = sum(NO_REAL_DATA in str(report.longrepr) for report in reporter.stats.get("skipped", []))
    if count:
        tests = "1 test was" if count == 1 else f"{count} tests were"
        reporter.write_line(f"{tests} skipped because the real data sets are not in {REAL_DATA}.", yellow=True)


@pytest.fixture(scope="session")
def shared():
    if not REAL_DATA.is_dir():
        pytest.skip(NO_REAL_DATA)
    return REAL_DATA


@pytest.fixture(scope="session")
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip(NO_BROWSER)
    return path


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRIDSEL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def stored(tmp_path):
    """Saves text, bytes or an xarray object, and returns the file."""

    def store(content, name=None, encoding="utf-8", **options):
        is_text = isinstance(content, str | bytes)
        path = tmp_path / (name or ("table.csv" if is_text else "data.nc"))
        if is_text:
            path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        else:
            content.to_netcdf(path, **options)
        return path

    return store
