from tests.live.conftest import later  # noqa: F401
