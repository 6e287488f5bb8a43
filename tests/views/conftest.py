import pytest

from store.database import open_database
from tests.views.crawls import fill


@pytest.fixture
def empty(tmp_path):
    with open_database(str(tmp_path / "recrawl.db"), create=True) as database:
        yield database


@pytest.fixture
def crawl(empty):
    return fill(empty)
