import gc
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from scheduler.cli.main import main
from store import migrations
from store.database import open_database
from tests.command import COMMAND
from tests.postgres import db, postgres_url, target  # noqa: F401
from tests.schema_replay import upgrade_by_replay
from tests.story import Story

TESTS = Path(__file__).resolve().parent
SHARED = TESTS.parents[1] / "shared"

# A full collection walks every collected test, and stalls a crawl for a third of a second.
gc.set_threshold(7_000, 20, 20)


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test waits for a quarter of its time."""
    return os.cpu_count() + 1


@pytest.fixture(autouse=True)
def _quick_new_databases(request, monkeypatch):
    if request.path != TESTS / "store" / "test_database.py":  # which tests the real way
        monkeypatch.setattr(migrations, "upgrade", upgrade_by_replay)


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


class Printed(NamedTuple):
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsysbinary):
    """The command, in this process. A failure must be one line, with nothing on stdout."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["recrawl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsysbinary.readouterr()
        assert ended.value.code == status, err
        if status:
            assert (out, err.count(b"\n")) == (b"", 1), err
        return Printed(out, err.decode())

    return run


@pytest.fixture
def story(db, target, monkeypatch):  # noqa: F811
    """A crawl on each database, which commands find without --db."""
    monkeypatch.setenv("RECRAWL_DB", target)
    return Story(db)


@pytest.fixture
def local_story():
    """A crawl in recrawl.db, for tests to which the kind of database makes no difference."""
    with open_database("recrawl.db", create=True) as database:
        yield Story(database)
