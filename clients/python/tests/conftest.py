import pytest
from databases import Database
from support import Site

from evenkeel import _core


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.cleanup:
        yield site


@pytest.fixture
def keel(site):
    return site.connect()


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def database(request, site):
    return Database(site, request.param)


@pytest.fixture(params=["postgres", "mysql"])
def server_database(request, site):
    return Database(site, request.param)


@pytest.fixture
def ahead(monkeypatch):
    """How far the client's clock is ahead of the system's."""
    seconds, system_clock = [0], _core.system_clock
    monkeypatch.setattr(_core, "system_clock", lambda: system_clock() + seconds[0])
    return seconds
