"""What `--db` may name: an SQLite file, or the URL of an SQLite or PostgreSQL database."""

import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from store.errors import UnusableDatabaseError

_SCHEME = re.compile(r"[A-Za-z][\w+]+://")
_HOST_LIST = re.compile(r"(?i)(postgres[\w+]*://(?:[^/]*@)?)([^/?@]*[,%][^/?@]*)((?:[/?].*)?)")
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::(\d*))?")
_FORMS = "give a file, or a URL like postgresql://user@host/name"


def parse_target(target: str) -> URL:
    """A URL with its driver spelt out. An SQLite file's path is absolute, with links resolved."""
    if not _SCHEME.match(target):
        if re.search(r"\b(password|dbname)=|^postgres(ql)?(\+\w+)?:", target):
            raise UnusableDatabaseError(f"the database's name is not a valid URL; {_FORMS}")
        return _file_url(target)
    try:
        url = _with_hosts_in_query(target) or make_url(target)
    except (ArgumentError, ValueError):
        # Not quoted, since it may hold a password.
        raise UnusableDatabaseError(f"the database's name is not a valid URL; {_FORMS}") from None
    backend = url.drivername.lower().partition("+")[0]
    if backend == "sqlite":
        return _file_url(url.database or "")
    if backend not in ("postgresql", "postgres"):
        raise UnusableDatabaseError(f"{backend} databases are not supported; {_FORMS}")
    if "@" in (url.host or ""):
        raise UnusableDatabaseError("the database's URL has an @ in its password; write it as %40")
    if find_spec("psycopg") is None:
        raise UnusableDatabaseError(
            "PostgreSQL needs the psycopg driver; install recrawl with its extra, recrawl[postgres]"
        )
    return url.set(drivername="postgresql+psycopg")


def display_name(target: str, url: URL) -> str:
    """The target as the user would recognise it, without a password."""
    if url.get_backend_name() == "sqlite":
        return target
    bare = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    listed = _HOST_LIST.fullmatch(target)
    return f"postgresql://{listed[2]}/{url.database or ''}" if listed else bare.render_as_string()


def _with_hosts_in_query(target: str) -> URL | None:
    """libpq takes a list of hosts, or a socket's escaped folder, where SQLAlchemy takes a name."""
    if (listed := _HOST_LIST.fullmatch(target)) is None:
        return None
    hosts, ports = [], []
    for text in listed[2].split(","):
        if (host := _HOST.fullmatch(text)) is None:
            raise ValueError("not a host")
        hosts.append(unquote(host[1] or host[2] or ""))
        ports.append(host[3] or "")
    url = make_url(listed[1] + listed[3])
    given = {"host": ",".join(hosts)} | ({"port": ",".join(ports)} if any(ports) else {})
    return url.set(query={**given, **url.query})


def _file_url(name: str) -> URL:
    if name.strip() in ("", ":memory:") or "\0" in name:
        raise UnusableDatabaseError(f"a crawl needs a database that lasts; {_FORMS}")
    try:
        path = Path(name).expanduser().resolve()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # raises for a name that is too long, or a folder that may not be entered
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise UnusableDatabaseError(f"{name} cannot be reached ({cause}); {_FORMS}") from None
    return URL.create("sqlite", database=str(path))
