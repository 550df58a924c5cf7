import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
    database=None,
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets, which may not be redistributed, are not in ../shared/data")
    return folder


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
