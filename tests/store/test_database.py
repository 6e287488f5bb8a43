import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, inspect, select, text

from store import migrations, targets
from store.database import Database, open_database
from store.errors import StoreError, TransientStoreError, UnusableDatabaseError
from store.facts import get_fact, set_fact
from store.running import is_running, run_lock
from store.schema import facts, metadata
from store.targets import parse_target

CHECKOUT = Path(__file__).resolve().parents[2]


def python(code, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", code, *arguments], text=True, **options)


def execute(target, statement):
    with Database(parse_target(target), target) as db, db.write() as connection:
        connection.execute(text(statement))


def contents(target):
    """Enough to tell whether anything was touched."""
    if "://" not in target:
        return {file.name: file.read_bytes() for file in Path(target).parent.iterdir()}
    with Database(parse_target(target), target) as db, db.read() as connection:
        names = inspect(connection).get_table_names()
        return {name: connection.execute(text(f"SELECT * FROM {name}")).all() for name in names}


def refused(target, message, create=True):
    before = contents(target)
    with pytest.raises(UnusableDatabaseError, match=message):
        open_database(target, create=create)
    assert contents(target) == before


def test_the_migrations_make_the_schema(db):
    with db.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []
        for table in metadata.tables.values():
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_the_list_of_revisions_is_that_of_the_scripts():
    scripts = ScriptDirectory(migrations.scripts_folder())
    assert [script.revision for script in scripts.walk_revisions()] == [*migrations.REVISIONS][::-1]


def test_alembic_runs_from_the_checkout():
    open_database("recrawl.db", create=True).close()
    command = [sys.executable, "-m", "alembic", "-c", CHECKOUT / "alembic.ini", "check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "No new upgrade operations" in done.stdout, done.stderr


def test_an_older_schema_is_upgraded_all_or_nothing(target, tmp_path, monkeypatch):
    with open_database(target, create=True) as db:
        set_fact(db, "kept", 1)
    folder = shutil.copytree(migrations.scripts_folder(), tmp_path / "100% scripts")
    script = folder / "versions" / "next.py"
    good = (
        f"from alembic import op\nrevision, down_revision = 'next', {migrations.REVISIONS[-1]!r}\n"
        "def upgrade():\n    op.execute('CREATE TABLE extra (x integer)')\n"
    )
    monkeypatch.setattr(migrations, "scripts_folder", lambda: folder)
    monkeypatch.setattr(migrations, "REVISIONS", (*migrations.REVISIONS, "next"))

    script.write_text(good + "    op.execute('SELECT * FROM nowhere')\n")
    with pytest.raises(StoreError, match="nowhere"):
        open_database(target, create=False)
    script.write_text(good)
    with open_database(target, create=False) as db, db.read() as connection:
        assert inspect(connection).has_table("extra")
        assert get_fact(db, "kept") == 1


def test_processes_that_start_at_once_make_one_schema(target):
    code = (
        "import sys, alembic.command; from store.database import open_database\n"
        "print(flush=True); sys.stdin.read(); open_database(sys.argv[1], create=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with python(code, target, **pipes) as one, python(code, target, **pipes) as two:
        assert one.stdout.readline() and two.stdout.readline()
        one.stdin.close()
        two.stdin.close()
        open_database(target, create=True).close()
    assert (one.returncode, two.returncode) == (0, 0)


def test_opening_a_current_database_does_not_import_alembic():
    open_database("crawl.db", create=True).close()
    code = (
        "import sys; from store.database import open_database\n"
        "open_database('crawl.db', create=True); sys.exit('alembic' in sys.modules)"
    )
    assert python(code).wait() == 0


def test_a_missing_crawl_is_not_created_by_a_reader(target):
    refused(target, "there is no crawl", create=False)


def test_a_newer_release_is_refused(target):
    open_database(target, create=True).close()
    execute(target, "UPDATE alembic_version SET version_num = '9999'")
    refused(target, "newer release")


@pytest.mark.parametrize("table", ["pages (x integer)", "alembic_version (version_num text)"])
def test_another_programs_database_is_refused(target, table):
    execute(target, f"CREATE TABLE {table}")
    refused(target, "other program's database")


@pytest.mark.parametrize("content", [b"\n", b"http://a.test/\n" * 2, b"http://a.test/\n" * 500])
def test_a_file_that_is_no_database_is_refused(tmp_path, content):
    (tmp_path / "urls.txt").write_bytes(content)
    refused(str(tmp_path / "urls.txt"), "is not a database")


def test_a_file_that_was_cut_short_is_refused(tmp_path):
    file = tmp_path / "crawl.db"
    open_database(str(file), create=True).close()
    file.write_bytes(file.read_bytes()[:5000])
    refused(str(file), "is damaged")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "is not a file"),
        ("", "lasts"),
        (":memory:", "lasts"),
        ("sqlite://", "lasts"),
        ("no/such/folder.db", "folder"),
        ("x" * 5000, "cannot be reached"),
        ("mysql://me:secret@localhost/x", "mysql databases are not supported"),
        ("postgresql://me:secret@localhost:port/x", "not a valid URL"),
        ("postgresql:/me:secret@localhost/x", "not a valid URL"),
        ("postgresql://me:se@secret@localhost/x", "%40"),
        ("dbname=x password=secret", "not a valid URL"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_name_is_refused_without_its_password(tmp_path, name, message):
    with pytest.raises(UnusableDatabaseError, match=message) as caught:
        open_database(name, create=True)
    assert "secret" not in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["é #1?%20.db", "a:b.db"])
def test_any_file_name_will_do(tmp_path, name):
    with open_database(name, create=True) as db, run_lock(db):
        assert is_running(db)
    assert {file.name for file in tmp_path.iterdir()} == {name, name + "-lock"}


def test_an_sqlite_url_names_the_same_file():
    with open_database("sqlite:///crawl.db", create=True) as db:
        set_fact(db, "a", 1)
    with open_database("crawl.db", create=False) as db:
        assert get_fact(db, "a") == 1


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setattr(targets, "find_spec", lambda name: None)
    with pytest.raises(UnusableDatabaseError, match=r"recrawl\[postgres\]"):
        parse_target("postgresql://localhost/x")


def test_a_server_is_named_without_its_password(postgres_url):
    secret = postgres_url.replace("@", ":secret@").replace("postgresql:", "postgres:")
    with open_database(secret + "?password=secret", create=True) as db:
        assert db.name == postgres_url
    with pytest.raises(UnusableDatabaseError, match="does not exist") as caught:
        open_database(secret + "_missing", create=True)
    assert "secret" not in str(caught.value)
    with pytest.raises(UnusableDatabaseError, match="colour"):
        open_database(postgres_url + "?colour=red", create=True)


def test_a_server_that_is_down_gets_one_line(postgres_url, tmp_path):
    with pytest.raises(TransientStoreError, match="check that the server is up") as caught:
        open_database(f"postgresql:///crawl?host={tmp_path}", create=True)
    assert "\n" not in str(caught.value)


def test_a_read_sees_one_moment_and_holds_up_no_write(db):
    count = select(func.count()).select_from(facts)
    with db.read() as connection:
        assert connection.scalar(count) == 0
        set_fact(db, "a", 1)
        assert connection.scalar(count) == 0


def test_a_write_rolls_back_if_its_block_raises(db):
    with db.autocommit():
        pass  # the next user of this connection must get a transaction again
    with pytest.raises(KeyError), db.write() as connection:
        connection.execute(facts.insert().values(name="a", value=1))
        raise KeyError
    assert get_fact(db, "a") is None


def test_a_log_that_a_reader_kept_from_starting_over_is_trimmed(monkeypatch):
    monkeypatch.setattr("store.database._LONG_LOG", 100_000)
    with open_database("crawl.db", create=True) as db:
        with closing(sqlite3.connect("crawl.db")) as reader:
            reader.executescript("BEGIN; SELECT * FROM facts")
            set_fact(db, "a", "x" * 200_000)
        db.trim_log()
        assert Path("crawl.db-wal").stat().st_size == 0


def test_a_second_run_is_refused_until_the_first_is_killed():
    code = (
        "import sys; from store.database import open_database; from store.running import run_lock\n"
        "with run_lock(open_database('link.db', create=False)): print(flush=True); sys.stdin.read()"
    )
    with open_database("crawl.db", create=True) as db:
        Path("link.db").symlink_to("crawl.db")
        assert not is_running(db)
        with python(code, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
            assert first.stdout.readline()
            assert is_running(db)
            with pytest.raises(UnusableDatabaseError, match="already running"), run_lock(db):
                pass
            first.kill()
        assert not is_running(db)
        with run_lock(db):
            assert is_running(db)


def test_a_half_read_result_does_not_hide_later_commits(tmp_path):
    name, total = str(tmp_path / "crawl.db"), text("SELECT sum(value) FROM counters")
    with open_database(name, create=True) as db, open_database(name, create=False) as other:
        with db.read() as connection:
            half_read = connection.execute(text("SELECT * FROM counters, counters AS again"))
            half_read.fetchone()
        with other.write() as connection:
            connection.execute(text("UPDATE counters SET value = 1"))
            expected = connection.scalar(total)
        with db.read() as connection:
            assert connection.scalar(total) == expected > 0
