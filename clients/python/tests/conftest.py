import pytest
from databases import Database
from support import Site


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
