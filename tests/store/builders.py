"""Small crawls for the store's tests."""

import json

import xxhash
from sqlalchemy import select

from store.pages import add_pages
from store.rows import Copy, NewPage, Page, Version, VisitRecord
from store.run import loading

NOW = 1_800_000_000.123456


def new_pages(count, hosts=1):
    return [NewPage(f"http://h{n % hosts}.test/{n}", f"h{n % hosts}.test") for n in range(count)]


def stored_pages(db, count, hosts=1, arms=(0,)):
    add_pages(db, new_pages(count, hosts), NOW, arms)
    return [Page(*row[loading.PAGE]) for row in copy_rows(db, arms[0])]


def copy_rows(db, arm=0, **filters):
    return [row for chunk in loading.copy_rows(db, arm, **filters) for row in chunk]


def version_of(body):
    return Version(xxhash.xxh3_128_digest(body), body, "text/html", json.dumps([["a", "b"]]))


def visit(page, number, body=None, *, version=None, arm=0, **overrides):
    """A page's `number`th visit, ten seconds after the last. With a body, it found a change."""
    new = None if body is None else version_of(body)
    time = NOW + 10 * number
    copy = Copy(
        state="ok",
        etag=b'"\xff"',
        seen_hash=new and new.body_hash,
        rules=-(2**63),
        version=version or (number if new else 1),
        visits=number,
        checked_at=time,
    )
    first = number == 1
    return VisitRecord(
        arm=arm,
        page_id=page.id,
        host_id=page.host_id,
        copy=copy,
        next_visit=time + 10,
        time=time,
        verdict="first" if first else "changed" if new else "unchanged",
        gap=None if first else 10.0,
        change_age=None,
        status=200 if new else 304,
        probe=False,
        version=new,
        event=new and ("added" if first else "changed"),
    )._replace(**overrides)


def rows(db, *columns):
    """The values of some columns, in their order; of one column, as a flat list."""
    with db.read() as connection:
        found = connection.execute(select(*columns).order_by(*columns)).all()
    return [row[0] if len(columns) == 1 else tuple(row) for row in found]
