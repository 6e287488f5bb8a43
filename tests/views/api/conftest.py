import pytest

from tests.views.api.client import serving


@pytest.fixture
async def api(tmp_path):
    """A server with a token, on the test's recrawl.db."""
    async with serving(tmp_path / "recrawl.db") as client:
        yield client
