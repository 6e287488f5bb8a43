import json
import sys
from typing import NamedTuple

import pytest

from scheduler.cli.main import main
from store.database import open_database
from tests.postgres import db, postgres_url, target  # noqa: F401
from tests.results.story import Story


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
