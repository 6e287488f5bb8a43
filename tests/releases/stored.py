"""A release's recorded files, and what can be read from the crawl in them."""

import json
import lzma
import math
import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy

from tests.releases.driving import json_lines, printed
from tests.releases.web import REMOVED, TRIAL_PAGES

RECORDED = Path(__file__).with_name("recorded")
RELEASES = sorted(path.name for path in RECORDED.glob("*"))

# The command that began the unfinished test. Given again, it must go on with that test.
UNFINISHED_TEST = (
    *("ab", *TRIAL_PAGES, "--policy", "uniform,optimal", "--budget", "20/s"),
    *("--duration", "4s", "--warmup", "500ms", "--host-delay", "0", "--seed", "2"),
)


def read(release, name):
    return lzma.decompress((RECORDED / release / f"{name}.xz").read_bytes()).decode()


def restore(release, target):
    """Put the release's database, exactly as it left it, into a file or an empty PostgreSQL."""
    if "://" in target:
        import psycopg

        with psycopg.connect(target) as connection:
            connection.execute(read(release, "postgresql.sql"))
    else:
        with closing(sqlite3.connect(target)) as connection:
            connection.executescript(read(release, "sqlite.sql"))


def execute(target, statement):
    with closing(sqlite3.connect(target)) as connection, connection:
        return connection.execute(statement).fetchall()


def read_rows(target):
    """Each table's rows, as dictionaries."""
    url = target.replace("://", "+psycopg://") if "://" in target else f"sqlite:///{target}"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        metadata = sqlalchemy.MetaData()
        metadata.reflect(connection)
        return {
            name: [dict(row) for row in connection.execute(table.select()).mappings()]
            for name, table in metadata.tables.items()
            if name != "alembic_version"
        }


def lost_rows(then, now):
    """The tables that lack a row or a value that they had. More rows and columns are fine.

    A migration that moves or rewrites values must say here how to find them again.
    """

    def values(rows, columns):
        return {json.dumps([row.get(c) for c in columns], default=bytes.hex) for row in rows}

    return [
        table
        for table, rows in then.items()
        if rows and not values(rows, rows[0]) <= values(now.get(table, []), rows[0])
    ]


def questions(target):
    """Commands that between them print all that a crawl holds."""
    yield from ("status", "pages", "changes", "ab --show 1", "ab --show 2", "export --trace -")
    for url in [*(page["url"] for page in json_lines("pages", "--db", target)), REMOVED]:
        yield f"explain {url}"
        versions = json_lines("explain", url, "--db", target)[0]["versions"]
        yield from (f"show {url} --version {version['number']}" for version in versions)
        if versions and versions[-1]["content_type"] != "image/png":
            yield f"show {url} --text"
        if len(versions) > 1:
            yield f"diff {url}"


def answer(question, target):
    words = [*question.split(), "--db", target]
    if words[0] in ("show", "export"):
        return printed(*words).decode("latin-1")  # any bytes, as JSON can hold them
    return json_lines(*words)


def differences(then, now, path=""):
    """Where a JSON value no longer says what it said. It may say more, and reword its prose."""
    is_prose = path.endswith((".why", ".message")) or (
        path.startswith("ab ") and path.endswith((".verdict", ".warnings"))
    )
    if is_prose and type(then) is type(now):
        return
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(value, now[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(then, list) and isinstance(now, list):
        if path.endswith(".warnings"):
            now = [each for each in now if each["code"] in {old["code"] for old in then}]
        if len(then) != len(now):
            yield f"{path} had {len(then)} items, and has {len(now)}"
        for index, (old, new) in enumerate(zip(then, now, strict=False)):
            yield from differences(old, new, f"{path}[{index}]")
    elif isinstance(then, float) and isinstance(now, float):
        if not math.isclose(then, now, rel_tol=1e-6, abs_tol=1e-12):
            yield f"{path} was {then}, and is {now}"
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path} was {then!r}, and is {now!r}"
