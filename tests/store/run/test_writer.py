import math
import os
import threading
from dataclasses import asdict
from itertools import pairwise

import pytest
from sqlalchemy import event, func, select, text

from store import schema
from store.bodies import read_version
from store.database import open_database
from store.errors import StoreError
from store.pages import add_pages, remove_pages
from store.rows import Copy, Estimate, HostUpdate, Move, NewPage, Period, Probe, RobotsFile
from store.run import loading
from store.run.retention import Retention
from store.run.writer import Writer
from store.schema import bodies, copies, events, pages, periods, probes, versions, visits
from tests.store.builders import NOW, copy_rows, rows, stored_pages, visit


def write(db, *items, keep=None):
    with Writer(db, keep) as writer:
        writer.submit_all(items)


def test_a_visit_is_stored_whole(db):
    [page] = stored_pages(db, 1)
    record = visit(page, 1, b"\x00hello\xff")
    write(db, record)

    [row] = copy_rows(db)
    assert Copy(*row[loading.COPY]) == record.copy
    assert row[loading.NEXT_VISIT] == record.next_visit
    assert read_version(db, 0, page.id, 1) == record.version
    seen = record.copy.seen_hash[:8]
    assert rows(db, *visits.c) == [
        (0, page.id, 1, record.time, "first", None, None, 200, False, seen, None)
    ]
    assert rows(db, *events.c) == [(1, record.time, page.id, "added", 1, None, None)]


@pytest.mark.parametrize("count", [3, 341, 4500])
def test_events_are_numbered_in_order_of_submission(db, count):
    ordered = stored_pages(db, count, hosts=3)[::-1]
    write(db, *(visit(page, 1, b"%d" % page.id) for page in ordered))
    assert rows(db, events.c.id, events.c.page_id) == list(enumerate((p.id for p in ordered), 1))
    assert rows(db, copies.c.state) == ["ok"] * count


def test_only_the_crawl_arm_has_a_feed_and_arms_share_bodies(db):
    with db.write() as connection:
        connection.execute(schema.arms.insert().values(id=1, policy="uniform"))
    [page] = stored_pages(db, 1, arms=(0, 1))
    write(db, visit(page, 1, b"same"), visit(page, 1, b"same", arm=1))
    assert rows(db, events.c.id) == [1]
    assert rows(db, versions.c.arm) == [0, 1]
    assert rows(db, bodies.c.size) == [4]


def test_the_last_word_on_a_copy_wins_within_a_batch(db):
    one, two, three = stored_pages(db, 3)
    write(
        db,
        *(visit(one, 1, b"a"), visit(one, 2), Estimate(0, one.id, 0.5, 2.0, 7.0)),
        *(Estimate(0, two.id, 0.25, 4.0, 7.0), visit(two, 1, b"b", next_visit=8.0)),
        Estimate(0, three.id, math.nan, math.inf, math.inf),
    )
    assert rows(
        db, copies.c.page_id, copies.c.visits, *copies.c["rate", "interval", "next_visit"]
    ) == [
        (one.id, 2, 0.5, 2.0, 7.0),
        (two.id, 1, 0.25, 4.0, 8.0),
        (three.id, 0, None, math.inf, None),
    ]


def test_a_visit_in_flight_does_not_bring_a_removed_page_back(db):
    [page] = stored_pages(db, 1)
    remove_pages(db, [page.url])
    write(db, visit(page, 1, b"a"))
    assert rows(db, copies.c.tracked) == [False]


def test_text_from_the_web_may_hold_anything(db):
    [page] = stored_pages(db, 1)
    record = visit(page, 1, b"a")
    detail = '100% {NULL} \\ "é" \'\0'
    write(db, record._replace(copy=record.copy._replace(detail=detail)))
    assert rows(db, copies.c.detail)[0][:-1] == detail[:-1]


def test_host_updates_add_counts_and_keep_what_they_leave_out(db):
    host_id = stored_pages(db, 1)[0].host_id
    write(db, HostUpdate(host_id, 2, 1, delay=3.0), HostUpdate(host_id, 5, paused_until=NOW))
    write(db, HostUpdate(host_id, 1, notes="{}"))
    assert loading.load_hosts(db) == [(host_id, "h0.test", 8, 1, 3.0, NOW, "{}", None, None)]
    write(db, HostUpdate(host_id, delay=0.0, paused_until=0))
    (host,) = loading.load_hosts(db, [host_id])
    assert host == (host_id, "h0.test", 8, 1, 0.0, None, "{}", None, None)
    write(db, HostUpdate(host_id, failing_since=NOW, failure="refused"), HostUpdate(host_id, 1))
    assert loading.load_hosts(db)[0].failing_since == NOW
    write(db, HostUpdate(host_id, failing_since=0))
    assert loading.load_hosts(db)[0].failing_since is None


def test_robots_probes_and_periods(db):
    assert loading.load_robots(db, ["http://a"]) == {}
    assert (loading.last_probe_number(db, 0), loading.covered_time(db, 0)) == (None, 0)
    newer = RobotsFile("http://a", NOW + 1, b"")
    probe = Probe(0, 7, 1.5, 3, None, 0.0, 2.0)
    write(db, RobotsFile("http://a", NOW, b"old"), probe)
    write(db, newer, Period(0, NOW, NOW + 2, 2.0, planned_age_sum=math.inf))
    assert loading.load_robots(db, ["http://a", "http://b"]) == {"http://a": newer}
    assert rows(db, *probes.c) == [probe]
    assert rows(db, periods.c.planned_age_sum) == [math.inf]
    assert (loading.last_probe_number(db, 0), loading.covered_time(db, 0)) == (7, 2.0)


def moved(page, url, weight):
    copy = Copy(state="moved", detail=url, visits=1)
    record = visit(page, 1, copy=copy, event="moved", verdict="moved")
    return Move(record, NewPage(url, "new.test", weight, private_ok=False))


def test_a_move_tracks_the_new_page_and_leaves_a_known_one_alone(db):
    one, two = stored_pages(db, 2)
    add_pages(db, [NewPage("http://new.test/known", "new.test", 9.0)], NOW)
    before = loading.revision(db)
    write(db, moved(one, "http://new.test/a", 3.0), moved(two, "http://new.test/known", 3.0))
    assert rows(db, events.c.moved_to) == ["http://new.test/a", "http://new.test/known"]
    assert [row[1] for row in copy_rows(db, after_revision=before)] == ["http://new.test/a"]
    assert rows(db, pages.c.weight) == [1, 1, 3, 9]


def test_a_failed_batch_leaves_nothing_and_names_its_cause(db):
    one, two = stored_pages(db, 2)
    write(db, visit(one, 1, b"a"))
    writer = Writer(db)
    no_such_page = one._replace(id=999)
    writer.submit_all([moved(two, "http://new.test/", 1.0), visit(no_such_page, 1, b"b")])
    with pytest.raises(StoreError, match=r"(?i)foreign key") as caught:
        writer.flush()
    assert writer.failure is caught.value
    assert "\n" not in str(caught.value)
    assert rows(db, copies.c.state) == ["new", "ok"]
    assert len(rows(db, bodies.c.id)) == 1

    write(db, visit(two, 1, b"c"))
    assert rows(db, events.c.id) == [1, 2]


def test_a_full_disk_stops_the_writer_with_that_cause():
    with open_database("crawl.db", create=True) as db:
        [page] = stored_pages(db, 1)
        event.listen(db.engine, "checkout", lambda c, *_: c.execute("PRAGMA max_page_count = 100"))
        with pytest.raises(StoreError, match=r"disk that holds crawl\.db is full"):
            write(db, visit(page, 1, os.urandom(1_000_000)))
        assert rows(db, copies.c.visits) == [0]


def test_a_held_up_writer_fills_by_bytes_and_still_serves_versions(db):
    [page] = stored_pages(db, 1)
    body = bytes(10_000_000)
    with Writer(db) as writer:
        with db.write() as connection:
            connection.execute(copies.update().values(failures=0))
            for number in range(1, 8):
                assert not writer.full
                writer.submit(visit(page, number, body))
            assert writer.full
            assert not writer.flush(timeout=0.05)
            assert writer.read_version(0, page.id, 7).body == body
            assert read_version(db, 0, page.id, 7) is None
        assert writer.flush()
        assert not writer.full
        assert writer.read_version(0, page.id, 7).body == body


def test_close_gives_up_on_a_database_that_does_not_answer(db):
    [page] = stored_pages(db, 1)
    writer = Writer(db)
    with db.write() as connection:
        connection.execute(copies.update().values(failures=0))
        writer.submit(visit(page, 1, b"a"))
        with pytest.raises(StoreError, match="does not answer"):
            writer.close(patience=0.1)


def test_retention_keeps_the_latest_of_each_copy(db):
    busy, slow = stored_pages(db, 2)
    keep = Retention(keep_visits=3, keep_versions=2, keep_events=4)
    write(db, visit(slow, 1, b"v1"), *(visit(busy, n, b"v%d" % n) for n in range(1, 7)))
    write(db, visit(busy, 7, b"v7"), keep=keep)

    assert rows(db, visits.c.page_id, visits.c.number) == [
        *((busy.id, number) for number in (5, 6, 7)),
        (slow.id, 1),
    ]
    assert rows(db, versions.c.number) == [1, 6, 7]
    assert len(rows(db, bodies.c.id)) == 3
    assert read_version(db, 0, slow.id, 1).body == b"v1"  # the busy page has dropped that body
    assert rows(db, events.c.id) == [5, 6, 7, 8]


def test_a_body_that_comes_back_as_its_old_version_goes_is_kept(db):
    [page] = stored_pages(db, 1)
    for number, body in enumerate([b"a", b"b", b"a"], 1):
        write(db, visit(page, number, body), keep=Retention(keep_versions=2))
    assert read_version(db, 0, page.id, 3).body == b"a"


def test_old_periods_merge_and_keep_their_sums(db):
    calibration = [[1, 0.5, n] for n in range(10)]
    # Ever shorter steps stand for a year of running.
    ages = [1.005**n for n in range(3450, -1, -1)]
    new = [
        Period(0, NOW - a, NOW - b, a - b, probes_fresh=1, calibration=calibration * (n % 2))
        for n, (a, b) in enumerate(pairwise(ages))
    ]
    with Writer(db) as writer:
        for start in range(0, len(new), 500):
            writer.submit_all(new[start : start + 500])
            writer.flush()

    with db.read() as connection:
        stored = connection.execute(select(periods).order_by(periods.c.ended_at)).all()
    assert len([row for row in stored if row.ended_at < NOW - 100]) < 1500
    assert sum(row.probes_fresh for row in stored) == len(new)
    assert sum(row.covered for row in stored) == pytest.approx(ages[0] - 1)
    assert sum(row.calibration[9][2] for row in stored if row.calibration) == 9 * len(new) // 2
    assert all(a.ended_at == b.started_at for a, b in pairwise(stored))
    assert all(row.covered <= 0.03 * (NOW - row.ended_at) for row in stored)
    assert asdict(new[-1]).items() <= stored[-1]._asdict().items()


def test_the_file_stops_growing():
    with open_database("crawl.db", create=True) as db:
        some = stored_pages(db, 100)
        sizes = []
        with Writer(db, Retention(5, 2, 300)) as writer:
            for number in range(1, 41):
                writer.submit_all(visit(page, number, os.urandom(3000)) for page in some)
                writer.flush()
                with db.read() as connection:
                    sizes.append(connection.scalar(text("PRAGMA page_count")))
    assert sizes[-1] <= 1.05 * sizes[9]


def test_a_commit_whose_answer_is_lost_is_not_repeated(postgres_url, monkeypatch):
    import psycopg

    with open_database(postgres_url, create=True) as db:
        [page] = stored_pages(db, 1)
        commit, answers = psycopg.Connection.commit, iter(["lost"])

        def commit_and_lose_the_answer(connection):
            commit(connection)
            if next(answers, None):
                connection.close()
                raise psycopg.OperationalError("server closed the connection unexpectedly")

        monkeypatch.setattr(psycopg.Connection, "commit", commit_and_lose_the_answer)
        write(db, visit(page, 1, b"a"), HostUpdate(page.host_id, requests=1))
        assert next(answers, None) is None
        assert rows(db, events.c.id) == [1]
        assert loading.load_hosts(db)[0].requests == 1


def test_a_reader_never_sees_a_gap_in_the_feed_of_several_writers(postgres_url):
    with open_database(postgres_url, create=True) as db:
        some = stored_pages(db, 3, hosts=3)

        def work(page):
            with Writer(db, Retention(keep_versions=1)) as writer:
                for number in range(1, 21):
                    writer.submit(visit(page, number, b"shared %d" % (number % 3)))
                    writer.flush()

        threads = [threading.Thread(target=work, args=[page]) for page in some]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            with db.read() as connection:
                count, last = connection.execute(select(func.count(), func.max(events.c.id))).one()
            assert count == (last or 0)
        assert rows(db, events.c.id) == list(range(1, 61))
