import pytest
from sqlalchemy import func, select

from store import counters
from store.cluster import leases, loans
from store.cluster.fence import Fence
from store.database import open_database
from store.errors import TransientStoreError, UnusableDatabaseError
from store.pages import ensure_host, remove_pages
from store.rows import Estimate, HostUpdate
from store.run import loading
from store.run.writer import Writer
from store.running import is_running
from store.schema import copies, events, workers
from tests.store.builders import rows, stored_pages, visit

NOTHING = (0.0, 0.0)


class Member:
    def __init__(self, db, name):
        self.db = db
        self.id = leases.enrol(db, name, [0], None, 600)

    def claim(self):
        return {lease.host_id: lease.epoch for lease in leases.claim(self.db, self.id)}

    def renew(self, using=NOTHING):
        return leases.renew(self.db, self.id, 600, using, None)

    def expire(self):
        leases.renew(self.db, self.id, -1, NOTHING, None)


@pytest.fixture
def pair(postgres_url):
    with (
        open_database(postgres_url, create=True) as one,
        open_database(postgres_url, create=True) as two,
    ):
        yield Member(one, "one"), Member(two, "two")


@pytest.fixture
def page(pair):
    """On a host that the first worker holds."""
    one, _ = pair
    [page] = stored_pages(one.db, 1)
    leases.count_pages(one.db, 0, -1)
    leases.deal(one.db, {page.host_id: one.id})
    one.claim()
    return page


def test_a_host_moves_only_once_its_holder_has_released_it(pair, page):
    one, two = pair
    epoch = one.claim()[page.host_id]
    assert (one.renew().to_do, two.renew().to_do) == (False, False)
    leases.deal(one.db, {page.host_id: two.id})
    assert (one.renew().to_do, two.renew().to_do) == (True, False)
    assert two.claim() == {}
    leases.release(one.db, one.id, [page.host_id])
    assert two.renew().to_do
    assert two.claim()[page.host_id] > epoch
    assert one.claim() == {}


def test_pages_are_counted_again_after_edits(pair, page):
    db = pair[0].db
    revision, _ = leases.extent(db)
    assert [peer.pages for peer in leases.peers(db)] == [1, 0]
    remove_pages(db, [page.url])
    bare = ensure_host(db, "sources.test")
    leases.count_pages(db, 0, revision)
    assert {one.host_id: one.pages for one in leases.all_leases(db)} == {page.host_id: 0, bare: 0}


def test_an_overdue_leader_is_expelled_and_can_do_nothing_more(pair, page):
    one, two = pair
    assert (one.renew().leader, two.renew().leader) == (True, False)
    assert leases.expel_overdue(two.db) == []
    one.expire()
    assert two.renew().overdue
    assert leases.expel_overdue(two.db) == ["one"]

    assert one.renew() is None
    assert one.claim() == {}
    leases.publish(one.db, one.id, 1.0, {two.id: (1.0, 1.0)})
    assert loans.exchange(one.db, one.id, {0: page.host_id}, ()) == []
    assert two.renew()[:2] == (NOTHING, True)


def test_a_worker_that_froze_in_a_transaction_does_not_stop_the_feed(pair, page):
    one, two = pair
    one.expire()
    with pytest.raises(TransientStoreError), one.db.write() as frozen:
        counters.advance(frozen, "event")
        leases.expel_overdue(two.db)
        with Writer(two.db) as writer:
            writer.submit(visit(page, 1, b"a"))
    assert rows(two.db, events.c.id) == [1]


def test_late_writes_are_refused_even_if_the_host_has_come_back(pair, page):
    one, two = pair
    refusals = []
    fence = Fence(refusals.append)
    old = fence.epochs = one.claim()
    with Writer(one.db, fence=fence, gather=600) as writer:
        writer.submit(visit(page, 1, b"in time"))
        writer.flush()
        writer.submit(visit(page, 2, b"late"))
        writer.submit(Estimate(0, page.id, 1.0, 1.0, 1.0))
        writer.submit(HostUpdate(page.host_id, requests=1, notes="late"))

        one.expire()
        leases.expel_overdue(two.db)
        again = Member(one.db, "one")
        leases.deal(two.db, {page.host_id: again.id})
        fence.epochs = again.claim()
        writer.flush()
        assert refusals == [old]
        assert rows(two.db, copies.c.visits, copies.c.rate) == [(1, None)]
        [host] = loading.load_hosts(two.db)
        assert (host.requests, host.notes) == (1, None)

        writer.submit_all([visit(page, 2, b"new"), Estimate(0, page.id, 2.0, 1.0, 1.0)])
    assert rows(two.db, events.c.id, events.c.version) == [(1, 1), (2, 2)]
    assert rows(two.db, copies.c.rate) == [2.0]


def test_a_borrower_stores_a_hosts_delay_and_may_lengthen_its_pause(pair, page):
    one, _ = pair
    with Writer(one.db, fence=Fence(print), gather=600) as writer:
        writer.submit(HostUpdate(page.host_id, delay=5.0, notes="not its own"))
        writer.submit_all([HostUpdate(page.host_id, paused_until=t) for t in (900.0, 100.0)])
        writer.flush()
        writer.submit(HostUpdate(page.host_id, paused_until=200.0))
    [host] = loading.load_hosts(one.db)
    assert (host.delay, host.paused_until, host.notes) == (5.0, 900.0, None)


def test_a_share_counts_as_used_until_its_worker_says_otherwise(pair):
    one, two = pair
    leases.publish(one.db, one.id, 2.5, {one.id: (1.0, 1.0)})
    assert one.renew().granted == (1.0, 1.0)
    leases.publish(one.db, one.id, 2.5, {one.id: (0.4, 0.5), two.id: NOTHING})
    assert one.renew(using=(1.0, 1.0)).granted == (0.4, 0.5)
    assert leases.peers(one.db)[0].most == (1.0, 1.0)
    one.renew(using=(0.4, 0.5))
    assert leases.peers(one.db)[0].most == (0.4, 0.5)
    assert rows(one.db, workers.c.threshold) == [2.5, 2.5]


def test_a_host_on_loan_is_not_claimed(pair, page):
    one, two = pair
    wanted, key = {7: page.host_id}, (two.id, 7)
    loans.exchange(two.db, two.id, wanted, [key])  # only the holder can grant
    assert loans.exchange(one.db, one.id, {}, ()) == [(key, page.host_id, False)]
    loans.exchange(one.db, one.id, {}, [key])
    assert loans.exchange(two.db, two.id, wanted, ()) == [(key, page.host_id, True)]

    leases.release(one.db, one.id, [page.host_id])
    assert one.claim() == {}
    loans.exchange(two.db, two.id, {}, ())
    assert page.host_id in one.claim()


def test_an_ab_test_runs_alone(pair):
    one, two = pair
    with pytest.raises(UnusableDatabaseError, match="must run alone"):
        leases.enrol(two.db, "test", [1, 2], None, 600)
    leases.resign(one.db)
    leases.enrol(two.db, "test", [1, 2], None, 600)
    with pytest.raises(UnusableDatabaseError, match="test is running"):
        Member(one.db, "one")


def test_a_crawl_runs_while_some_lease_does(pair):
    one, two = pair
    leases.resign(one.db)
    assert is_running(one.db)
    two.expire()
    assert not is_running(one.db)
    with one.db.read() as connection:
        assert connection.scalar(select(func.count()).select_from(workers)) == 1
