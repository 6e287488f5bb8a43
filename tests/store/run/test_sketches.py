from functools import partial

import pytest
from sqlalchemy import select

from store.rows import StoredSketch
from store.run.retention import Retention
from store.run.sketches import read_sketch
from store.run.writer import Writer
from store.schema import sketches
from tests.store.builders import stored_pages, visit


def sketched(record, data, body=None):
    body_hash = b"h" * 16 if body else record.version.body_hash
    return record._replace(sketch=StoredSketch(body_hash, data, body))


def test_a_page_has_its_latest_sketch_with_the_body_that_it_describes(db):
    one, two, three = stored_pages(db, 3)
    with Writer(db) as writer:
        writer.submit(sketched(visit(one, 1, b"first"), b"a"))
        writer.submit(sketched(visit(one, 2, b"second"), b"b"))
        writer.submit(sketched(visit(two, 1, b"the version"), b"c", b"with other noise"))
    read = partial(read_sketch, db, inline=db.is_sqlite)
    assert read(0, one.id)[1:] == (b"b", b"second")
    assert read(0, two.id)[1:] == (b"c", b"with other noise")
    assert read(0, three.id) is read(1, one.id) is None


def test_a_sketch_whose_body_was_dropped_is_as_good_as_none(db):
    [page] = stored_pages(db, 1)
    with Writer(db, Retention(keep_versions=1)) as writer:
        writer.submit_all([sketched(visit(page, 1, b"first"), b"a"), visit(page, 2, b"second")])
    assert read_sketch(db, 0, page.id) is None


@pytest.mark.parametrize("column", ["data", "body"])
def test_a_damaged_sketch_is_as_good_as_none(db, column):
    [page] = stored_pages(db, 1)
    with Writer(db) as writer:
        writer.submit(sketched(visit(page, 1, b"first"), b"costs $4", b"<p>costs $4"))
    with db.write() as connection:
        stored = connection.scalar(select(sketches.c[column]))
        connection.execute(sketches.update().values({column: stored.replace(b"$4", b"$5")}))
    assert read_sketch(db, 0, page.id) is None
