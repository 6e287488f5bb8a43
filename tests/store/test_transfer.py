import json
import math
import threading
from pathlib import Path

import pytest
from sqlalchemy import select

from store import schema
from store.bodies import read_version
from store.database import open_database
from store.errors import StoreError, UnusableDatabaseError
from store.facts import set_fact
from store.pages import add_pages, remove_pages
from store.rows import HostUpdate, NewPage, Period, Probe, RobotsFile
from store.run.learnt import SnapshotLabel, write_snapshot
from store.run.writer import Writer
from store.running import run_lock
from store.tickets.rows import AnswerRow, TicketOrder, TicketRow
from store.transfer import back_up, copy_database
from tests.store.builders import NOW, rows, stored_pages, visit

TRANSIENT = {"workers", "leases", "loans", "batches", "checks"}


def fill(db):
    write_snapshot(db, SnapshotLabel("any", NOW, 1, [1]), [b"\0learnt"])
    with db.write() as connection:
        connection.execute(schema.experiments.insert().values(created_at=NOW, design={"é": [1]}))
        connection.execute(schema.arms.insert().values(id=1, experiment_id=1, policy="uniform"))
    some = stored_pages(db, 120, hosts=3, arms=(0, 1))
    with db.write() as connection:
        source = {"url": "http://h0.test/s.xml", "host_id": some[0].host_id, "kind": "sitemap"}
        added = connection.execute(schema.sources.insert().values(source))
        page, of_source = some[1].id, {"source_id": added.inserted_primary_key[0]}
        ticket = TicketRow("t", "o", page, 1, "first", False, NOW, NOW, NOW, b"e", None)
        for table, row in {
            schema.departures: of_source | {"page_id": page, "time": NOW},
            schema.listings: of_source | {"arm": 0, "page_id": page, "document": -(2**63)},
            schema.source_records: of_source | {"arm": 0, "url": source["url"], "notes": "{}"},
            schema.logs: {"page_id": page, "revision": 1, "fetches": bytes(17)},
            schema.accounts: {"arm": 0, "time": NOW, "unspent": 1.5, "rate": 0.1, "reserve": 2.0},
            schema.sketches: {"arm": 0, "page_id": page, "body_hash": b"h", "data": b"\0"},
            schema.ticket_orders: TicketOrder("o", 1, 2.0, 3.0)._asdict() | {"asked_at": NOW},
            schema.logs: {"page_id": page, "revision": 1, "fetches": b"\0"},
            schema.tickets: ticket._asdict(),
            schema.answers: AnswerRow("t", NOW, 200, "[]", b"\0", None, None, None)._asdict(),
        }.items():
            connection.execute(table.insert().values(row))
    remove_pages(db, [some[0].url])
    set_fact(db, "cursor", 7)
    set_fact(db, "settings", {"budget": 0.1, "text": "a\tb\\n"})
    with Writer(db) as writer:
        writer.submit_all(visit(page, 1, bytes(range(page.id))) for page in some)
        writer.submit(Period(0, NOW, NOW + 1, planned_age_sum=math.inf, calibration=[[1, 0.5, 0]]))
        writer.submit(Probe(1, 0, 0.1, some[0].id, True, 0.0, 0.0))
        writer.submit(RobotsFile("http://h0.test", NOW, b"\0\\"))
        writer.submit(HostUpdate(some[0].host_id, 3, notes='{"a": "\\u0000"}\n'))
    return some


def dump(db):
    with db.read() as connection:
        return {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in schema.metadata.tables.items()
            if name not in TRANSIENT
        }


@pytest.fixture
def source():
    with open_database("source.db", create=True) as db:
        yield db


def test_a_copy_is_whole_and_can_be_crawled_on(source, target):
    some = fill(source)
    original = dump(source)
    assert all(original.values())
    assert copy_database(source, target) == {name: len(found) for name, found in original.items()}

    with open_database(target, create=False) as copy:
        assert dump(copy) == original
        assert add_pages(copy, [NewPage("http://new.test/", "new.test")], NOW) == (1, 0)
        with Writer(copy) as writer:
            writer.submit_all([visit(some[1], 2, b"new"), Period(0, NOW + 1, NOW + 2)])
        assert rows(copy, schema.events.c.id) == list(range(1, 122))
        assert read_version(copy, 0, some[1].id, 2).body == b"new"


def test_text_that_postgresql_cannot_hold_does_not_stop_a_copy(source, postgres_url):
    stored_pages(source, 1)
    with source.write() as connection:
        connection.execute(schema.copies.update().values(detail="a\0b"))
    copy_database(source, postgres_url)
    with open_database(postgres_url, create=False) as copy:
        assert rows(copy, schema.copies.c.detail) == ["a\ufffdb"]


def test_a_target_that_holds_a_crawl_is_left_alone(source, db, target):
    fill(source)
    stored_pages(db, 1)
    before = dump(db)
    with pytest.raises(UnusableDatabaseError, match="already holds a crawl"):
        copy_database(source, target)
    assert dump(db) == before


def test_a_copy_that_fails_can_be_made_again(source, target):
    def fail(table, count):
        if table == "events":
            raise StoreError("interrupted")

    fill(source)
    with pytest.raises(StoreError, match="interrupted"):
        copy_database(source, target, fail)
    assert copy_database(source, target)["events"] == 120


def test_a_running_crawl_is_not_copied(source):
    with run_lock(source), pytest.raises(UnusableDatabaseError, match="stop it first"):
        copy_database(source, "copy.db")
    assert not Path("copy.db").exists()


def test_a_backup_is_whole(db):
    fill(db)
    back_up(db, Path("backup.db"))
    assert [file.name for file in Path().glob("*backup*")] == ["backup.db"]
    with open_database("backup.db", create=False) as backup:
        assert dump(backup) == dump(db)
        with backup.read() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_backup_during_writes_shows_one_moment(db):
    some = stored_pages(db, 20)
    done = threading.Event()
    with Writer(db) as writer:

        def crawl():
            number = 1
            while not done.is_set():
                number += 1
                writer.submit_all(visit(page, number, b"%d" % number) for page in some)
                writer.flush()

        writer.submit_all(visit(page, 1, b"1") for page in some)
        writer.flush()
        thread = threading.Thread(target=crawl)
        thread.start()
        try:
            back_up(db, Path("backup.db"))
        finally:
            done.set()
            thread.join()
    with open_database("backup.db", create=False) as backup:
        visits = rows(backup, schema.copies.c.visits)
        assert len(rows(backup, schema.events.c.id)) == sum(visits) > 0
        assert read_version(backup, 0, some[0].id, visits[0]).body == b"%d" % visits[0]


def test_the_commands(source, postgres_url, recrawl):
    fill(source)
    copied = recrawl("db", "copy", "source.db", postgres_url, "--json")
    assert json.loads(copied.stdout)["rows"]["pages"] == 120
    assert "Wrote backup.db" in recrawl("db", "backup", "backup.db", "--db", postgres_url).stdout

    before = Path("backup.db").read_bytes()
    again = recrawl("db", "backup", "backup.db", "--db", "source.db", status=2)
    assert (
        again.stderr == "recrawl: backup.db exists, and is never overwritten; choose another name\n"
    )
    assert Path("backup.db").read_bytes() == before
    with open_database("backup.db", create=False) as backup:
        assert dump(backup) == dump(source)
