"""A throw-away PostgreSQL for tests and benchmarks, and fixtures that use it.

`target` and `db` run a test once on SQLite and once on PostgreSQL. `postgres_url` is a new, empty
database on a server that the test process shares.
"""

import atexit
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from store.database import open_database

_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
shared_buffers = 32MB
"""


def find_programs():
    """The folder of initdb and pg_ctl, or None. Debian keeps them off the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in found), key=lambda p: float(p.parent.name), default=None)


class Server:
    def __init__(self):
        self.programs = find_programs()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="recrawl-postgres-"))
        self._names = (f"crawl{number}" for number in itertools.count())
        self.port = None

    def __enter__(self):
        try:
            if self._user:
                shutil.chown(self._folder, self._user)
            self._run("initdb", "-A", "trust", "-U", "recrawl", "-E", "UTF8", "--no-locale", "-N")
            with (self._folder / "data" / "postgresql.conf").open("a") as file:
                file.write(_SETTINGS)
            self._start_on_a_free_port()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", self._folder / "log", "-o", f"-p {self.port}")

    def stop(self):
        """As in a crash: no checkpoint, and no goodbye to clients."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, name):
        return f"postgresql://recrawl@127.0.0.1:{self.port}/{name}"

    def create_database(self):
        name = next(self._names)
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _start_on_a_free_port(self):
        for attempts_left in (2, 1, 0):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            try:
                return self.start()
            except RuntimeError:  # another process may have taken the port meanwhile
                if not attempts_left:
                    raise

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self.programs / program, "-D", self._folder / "data", *arguments],
            user=self._user,
            cwd=self._folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(done.stderr + (log.read_text() if log.exists() else ""))


@functools.cache
def _shared_server():
    # Not a session fixture: pytest would make one for each module that imports it.
    server = Server().__enter__()
    atexit.register(server.close)
    return server


def postgres_server():
    """This process's server. Without PostgreSQL the test is skipped, unless it is required."""
    if find_programs() is None or find_spec("psycopg") is None:
        reason = "PostgreSQL (initdb and pg_ctl) or psycopg is not installed"
        if os.environ.get("RECRAWL_TEST_REQUIRE_SERVICES") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return _shared_server()


def _new_database(request):
    server = postgres_server()
    url = server.create_database()
    request.addfinalizer(lambda: server.drop_database(url))
    return url


@pytest.fixture
def postgres_url(request):
    return _new_database(request)


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path):
    """What to give to `--db`. Nothing is in it yet."""
    return str(tmp_path / "crawl.db") if request.param == "sqlite" else _new_database(request)


@pytest.fixture
def db(target):
    with open_database(target, create=True) as database:
        yield database
