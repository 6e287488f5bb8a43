import time
from types import SimpleNamespace

import pytest

from scheduler.live import clock


@pytest.fixture
def later(monkeypatch):
    """Moves on the clock of the runs in this process."""
    ahead = [0.0]
    moved = SimpleNamespace(time=lambda: time.time() + sum(ahead), monotonic=time.monotonic)
    monkeypatch.setattr(clock, "time", moved)
    return ahead.append
