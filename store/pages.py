"""Adding and removing pages.

Each edit stamps the page with a new revision, which is how a running crawl notices it. The
revision counter's lock also makes edits take turns, so a look-up here stays true until commit.
"""

import time
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, select

from store import counters, departures
from store.bulk import Bulk, bulk_insert, bulk_update, columns_of
from store.database import Database
from store.rows import CRAWL_ARM, NewPage, State
from store.schema import copies, hosts, pages

T = TypeVar("T")

_PAGES_IN_A_TRANSACTION = 4096
_PAUSE = 0.005  # between transactions, so that a running crawl gets SQLite's write lock

_FIND_HOSTS = Bulk(
    [hosts.c.name],
    lambda batch, _: select(hosts.c.name, hosts.c.id).where(hosts.c.name.in_(select(batch))),
)
_VALUES = NewPage._fields[2:]  # all but the URL and its host
_FIND_PAGES = Bulk(
    [pages.c.url],
    lambda batch, _: select(*columns_of(pages, "url", "id", *_VALUES)).where(
        pages.c.url.in_(select(batch))
    ),
)
_FIND_COPIES = Bulk(
    [copies.c.arm, copies.c.page_id],
    lambda batch, _: select(copies.c.arm, copies.c.page_id, copies.c.tracked).join_from(
        batch, copies, (copies.c.arm == batch.c.arm) & (copies.c.page_id == batch.c.page_id)
    ),
)
_INSERT_HOSTS = bulk_insert(hosts, "name", on_conflict="skip")
_INSERT_PAGES = bulk_insert(pages, "url", "host_id", *_VALUES, "added_at", "revision")
_UPDATE_PAGES = bulk_update(pages, *_VALUES, "revision")
_STAMP_PAGES = bulk_update(pages, "revision")
_INSERT_COPIES = bulk_insert(copies, "arm", "page_id", "tracked", "state")
_SET_TRACKED = bulk_update(copies, "tracked", "paused")


class PagesAdded(NamedTuple):
    """How many of the pages to add were new, and how many were tracked already."""

    added: int  # not tracked before, and tracked now
    known: int


def add_pages(
    db: Database,
    new: Iterable[NewPage],
    now: float,
    arms: Sequence[int] = (CRAWL_ARM,),
    *,
    retrack: bool = True,
) -> PagesAdded:
    """Track pages in the given arms. With `retrack=False`, what the user removed stays so.

    A known page takes the values that are given, and `private_ok` if that is true.
    A long list is committed in parts, so check it first. Grouped by host, it is stored faster.
    """
    added = total = 0
    for part in _parts(new):
        added += db.write_retrying(
            partial(add_within, new=part, now=now, arms=arms, retrack=retrack)
        )
        total += len(part)
    return PagesAdded(added, total - added)


def add_within(
    connection: Connection,
    new: Sequence[NewPage],
    now: float,
    arms: Sequence[int] = (CRAWL_ARM,),
    *,
    retrack: bool = True,
    reweigh: bool = True,
) -> int:
    """`add_pages` inside the caller's write transaction. Returns how many were added."""
    revision = counters.current(connection, "revision", lock=True) + 1
    wanted = _without_repeats(new)
    known = _FIND_PAGES.fetch(connection, [(url,) for url in wanted])
    keys = [(arm, row[1]) for row in known for arm in arms]
    tracked = {(arm, page_id): on for arm, page_id, on in _FIND_COPIES.fetch(connection, keys)}
    missing = [key for key in keys if key not in tracked]
    removed = [key for key, on in tracked.items() if not on]
    left = departures.departed(connection, [page for arm, page in removed if arm == CRAWL_ARM])
    revived = [key for key in removed if retrack or left.get(key[1]) == departures.UNLISTED]
    added = {page_id for _, page_id in missing + revived}

    edits = []
    for url, page_id, *values in known:
        page = wanted.pop(url)
        if not reweigh:
            page = NewPage(url, page.host, None, page.private_ok, page.lastmod, found=page.found)
        stored = NewPage(url, page.host, *values)
        page = _added_again(stored, page)
        if page_id in added or page != stored:
            edits.append((page_id, *page[2:], revision))
    if not edits and not wanted:
        return 0

    counters.advance(connection, "revision")
    fresh = _insert_pages(connection, list(wanted.values()), now, revision)
    missing += [(arm, page_id) for arm in arms for page_id in fresh]
    _UPDATE_PAGES.run(connection, edits)
    _INSERT_COPIES.run(connection, [(*key, True, State.NEW.value) for key in missing])
    _SET_TRACKED.run(connection, [(*key, True, False) for key in revived])
    departures.welcome_back(connection, added.intersection(left), now)
    return len(added) + len(fresh)


def remove_pages(
    db: Database, urls: Iterable[str], arm: int = CRAWL_ARM, *, announce: str | None = None
) -> int:
    """Stop tracking pages, and keep what is stored of them. Returns how many were tracked.

    `announce` is the reason to give in a `gone` event for each.
    """
    remove = partial(_remove, arm=arm, announce=announce)
    return sum(db.write_retrying(partial(remove, urls=part)) for part in _parts(urls))


def untracked(db: Database, urls: Iterable[str], arm: int = CRAWL_ARM) -> list[str]:
    """Those of `urls` that the arm does not track, each once and in order."""
    wanted = list(dict.fromkeys(urls))
    with db.read() as connection:
        found = _tracked_ids(connection, wanted, arm)
    return [url for url in wanted if url not in found]


def would_be_added(db: Database, urls: Sequence[str], by_name: Container[str]) -> list[str]:
    """Those that are new to the crawl. One that was removed comes back only `by_name`."""
    wanted = untracked(db, urls)
    with db.read() as connection:
        ids = {row[1]: row[0] for row in _FIND_PAGES.fetch(connection, [(url,) for url in wanted])}
        copied = _FIND_COPIES.fetch(connection, [(CRAWL_ARM, page_id) for page_id in ids])
        left = departures.departed(connection, ids)
    removed = {ids[page] for _, page, _ in copied if left.get(page) != departures.UNLISTED}
    return [url for url in wanted if url in by_name or url not in removed]


def ensure_host(db: Database, name: str) -> int:
    """The host's id. A new host is stored first."""
    return db.write_retrying(lambda connection: host_ids(connection, [name])[name])


def host_ids(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """`ensure_host` for many, inside the caller's write transaction."""
    rows = [(name,) for name in dict.fromkeys(names)]
    ids: dict[str, int] = dict(_FIND_HOSTS.fetch(connection, rows))
    missing = [row for row in rows if row[0] not in ids]
    _INSERT_HOSTS.run(connection, missing)
    ids.update(_FIND_HOSTS.fetch(connection, missing))
    return ids


def _insert_pages(
    connection: Connection, new: Sequence[NewPage], now: float, revision: int
) -> list[int]:
    ids = host_ids(connection, (page.host for page in new))
    rows = [
        (url, ids[host], 1.0 if weight is None else weight, *rest, now, revision)
        for url, host, weight, *rest in new
    ]
    _INSERT_PAGES.run(connection, rows)
    # Nothing else bears this revision yet.
    return list(connection.scalars(select(pages.c.id).where(pages.c.revision == revision)))


def _remove(connection: Connection, urls: Sequence[str], arm: int, announce: str | None) -> int:
    revision = counters.current(connection, "revision", lock=True) + 1
    ids = _tracked_ids(connection, urls, arm).values()
    if ids:
        counters.advance(connection, "revision")
        _STAMP_PAGES.run(connection, [(page_id, revision) for page_id in ids])
        _SET_TRACKED.run(connection, [(arm, page_id, False, False) for page_id in ids])
        if announce:
            departures.announce(connection, ids, announce, time.time())
    return len(ids)


def _tracked_ids(connection: Connection, urls: Sequence[str], arm: int) -> dict[str, int]:
    url_of = {row[1]: row[0] for row in _FIND_PAGES.fetch(connection, [(url,) for url in urls])}
    found = _FIND_COPIES.fetch(connection, [(arm, page_id) for page_id in url_of])
    return {url_of[page_id]: page_id for _, page_id, tracked in found if tracked}


def _without_repeats(new: Iterable[NewPage]) -> dict[str, NewPage]:
    """A URL that is named twice ends as if it had been added twice."""
    by_url: dict[str, NewPage] = {}
    for page in new:
        if earlier := by_url.get(page.url):
            page = _added_again(earlier, page)
        by_url[page.url] = page
    return by_url


def _added_again(earlier: NewPage, later: NewPage) -> NewPage:
    values: list[Any] = [b if b is not None else a for a, b in zip(earlier, later, strict=True)]
    found = False if later.found is False else earlier.found
    return NewPage(*values)._replace(private_ok=earlier.private_ok or later.private_ok, found=found)


def _parts(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while part := list(islice(rest, _PAGES_IN_A_TRANSACTION)):
        yield part
        if len(part) == _PAGES_IN_A_TRANSACTION:
            time.sleep(_PAUSE)
