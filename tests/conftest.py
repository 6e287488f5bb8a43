import os
import subprocess
from pathlib import Path

import pytest

from tests.command import COMMAND

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        ours = name.startswith("RECRAWL_") and not name.startswith("RECRAWL_TEST_")
        if ours or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def shared():
    """Other people's test data, which is kept beside the checkout and not in it."""
    if not SHARED.is_dir():
        pytest.skip("no folder of third-party test data (shared/) beside the checkout")
    return SHARED


@pytest.fixture
def recrawl():
    """Run the real command in the test's folder, and check its exit status."""

    def run(*arguments, status=0, text=True, **options):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], capture_output=True, text=text, timeout=150, **options
        )
        assert done.returncode == status, done.stderr
        return done

    return run
