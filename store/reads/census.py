"""Which pages and hosts are tracked. A large crawl's run stores this, and it holds until an edit.

Counting ten million pages reads 350 MB of indexes, which takes seconds unless they are cached.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, ScalarSelect, func, select

from store import counters
from store.bulk import among
from store.database import Database
from store.facts import set_fact
from store.rows import CRAWL_ARM
from store.schema import copies, facts, hosts, pages

_FACT = "census"


class _Census(NamedTuple):
    """What was tracked at one revision of the pages."""

    revision: int
    pages: int
    last_host: int  # a later one was met in a redirect, and has no pages
    empty_hosts: list[int]


def count_copies(*conditions: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(func.count()).select_from(copies).where(*conditions).scalar_subquery()


# SQLite counts a whole table far sooner than most of one.
_ALL_TRACKED = select(
    count_copies()
    - count_copies(copies.c.arm > CRAWL_ARM)
    - count_copies(copies.c.arm == CRAWL_ARM, ~copies.c.tracked)
)
# As a join, SQLite would walk all tracked copies for each host.
_IS_TRACKED = (
    select(copies.c.tracked)
    .where(copies.c.arm == CRAWL_ARM, copies.c.page_id == pages.c.id)
    .scalar_subquery()
)
_FIRST_PAGE = (
    select(pages.c.id).where(pages.c.host_id == hosts.c.id, _IS_TRACKED).limit(1).scalar_subquery()
)


def take_census(db: Database) -> None:
    with db.read() as connection:
        census = _Census(
            revision=counters.current(connection, "revision"),
            pages=connection.execute(_ALL_TRACKED).scalar_one(),
            last_host=connection.scalar(select(func.max(hosts.c.id))) or 0,
            empty_hosts=list(connection.scalars(select(hosts.c.id).where(_FIRST_PAGE.is_(None)))),
        )
    set_fact(db, _FACT, census._asdict())


def _current(connection: Connection) -> _Census | None:
    stored = connection.scalar(select(facts.c.value).where(facts.c.name == _FACT))
    holds = stored and stored["revision"] == counters.current(connection, "revision")
    return _Census(**stored) if stored and holds else None


def tracked_pages(connection: Connection) -> int:
    census = _current(connection)
    return census.pages if census else connection.execute(_ALL_TRACKED).scalar_one()


def has_tracked_page(connection: Connection) -> ColumnElement[bool]:
    """A condition on hosts."""
    if census := _current(connection):
        return (hosts.c.id <= census.last_host) & ~among(hosts.c.id, census.empty_hosts)
    return _FIRST_PAGE.is_not(None)
