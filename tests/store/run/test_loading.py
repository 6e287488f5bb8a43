import numpy as np
import pytest

from store.facts import get_fact, set_fact
from store.pages import add_pages, ensure_host, remove_pages, untracked
from store.rows import Copy, NewPage
from store.run import loading
from store.run.evidence import load_evidence
from store.run.writer import Writer
from store.schema import arms, copies, pages
from tests.store.builders import NOW, copy_rows, new_pages, rows, stored_pages, visit

A = NewPage("http://a.test/%7E'x", "a.test", private_ok=False)


def test_adding_counts_new_and_known_pages(db):
    assert add_pages(db, iter(new_pages(5000, hosts=7)), NOW) == (5000, 0)
    assert add_pages(db, [*new_pages(5002, hosts=7), A, A], NOW) == (3, 5001)
    assert loading.totals(db, 0) == loading.Totals(5003, 5003.0)
    assert len(loading.load_hosts(db)) == 8


def test_a_new_page_loads_with_an_empty_copy(db):
    add_pages(db, [A], NOW)
    [row] = copy_rows(db)
    assert row[loading.PAGE][1:6] == (A.url, ensure_host(db, "a.test"), 1.0, False, None)
    assert row[loading.TRACKED]
    assert row[loading.COPY] == Copy()
    assert (row[loading.INTERVAL], row[loading.NEXT_VISIT]) == (None, None)


def test_a_known_page_takes_only_what_is_given(db):
    add_pages(db, [A._replace(weight=2), A._replace(lastmod=5.0, private_ok=True)], NOW)
    add_pages(db, [A], NOW)
    assert rows(db, pages.c.weight, pages.c.lastmod, pages.c.private_ok) == [(2, 5, True)]
    add_pages(db, [A._replace(weight=0.0)], NOW)
    assert rows(db, pages.c.weight, pages.c.lastmod) == [(0, 5)]


def test_a_run_sees_each_edit_and_nothing_else(db):
    add_pages(db, new_pages(3), NOW)
    for edit, seen in [
        (lambda: add_pages(db, [A], NOW), [(A.url, True)]),
        (lambda: add_pages(db, [A, *new_pages(3)], NOW), []),
        (lambda: add_pages(db, [A._replace(weight=2.0)], NOW), [(A.url, True)]),
        (lambda: remove_pages(db, [A.url]), [(A.url, False)]),
        (lambda: remove_pages(db, [A.url]), []),
        (lambda: add_pages(db, [A], NOW, retrack=False), []),
        (lambda: add_pages(db, [A], NOW), [(A.url, True)]),
    ]:
        before = loading.revision(db)
        edit()
        edited = copy_rows(db, after_revision=before)
        assert [(row[1], row[loading.TRACKED]) for row in edited] == seen
        assert loading.revision(db) == before + len(seen)


def test_removing_keeps_the_history_for_a_later_add(db):
    one, two = stored_pages(db, 2)
    with Writer(db) as writer:
        writer.submit(visit(one, 1, b"a"))
    assert remove_pages(db, [one.url, one.url, "http://unknown.test/"]) == 1
    assert untracked(db, [one.url, two.url, "x"]) == [one.url, "x"]
    assert loading.totals(db, 0).pages == 1
    assert add_pages(db, new_pages(2), NOW) == (1, 1)
    assert rows(db, copies.c.visits) == [0, 1]


def test_an_arm_holds_only_its_own_pages(db):
    with db.write() as connection:
        connection.execute(arms.insert(), [{"id": 1}, {"id": 2}])
    add_pages(db, new_pages(2), NOW)
    assert add_pages(db, new_pages(3), NOW, arms=(1, 2)) == (3, 0)
    assert [loading.totals(db, arm).pages for arm in range(4)] == [2, 3, 3, 0]


def test_copies_load_in_chunks_and_by_host(db):
    some = stored_pages(db, 10, hosts=3)
    assert [len(chunk) for chunk in loading.copy_rows(db, 0, chunk=4)] == [4, 4, 2]
    many_hosts = [some[1].host_id, *range(100, 70_000)]
    assert [row[0] for row in copy_rows(db, host_ids=many_hosts)] == [p.id for p in some[1::3]]
    assert copy_rows(db, host_ids=[]) == []


def test_evidence_is_exact_and_in_order(db):
    some = stored_pages(db, 1200, hosts=2)
    with Writer(db) as writer:
        writer.submit_all(visit(page, 1, b"a") for page in some)
        writer.submit_all(visit(page, 2, b"b", change_age=0.0) for page in reversed(some))
        writer.submit_all(visit(page, 3, verdict="failed", gap=None) for page in some)
        writer.submit_all(visit(page, 4, gap=0.1) for page in some)

    found = load_evidence(db, 0)
    assert found.page_id.tolist() == [page.id for page in some for _ in range(2)]
    assert found.time.tolist() == [NOW + 20, NOW + 40] * 1200
    assert found.gap == pytest.approx([10, 0.1] * 1200, abs=1e-9)
    assert found.changed.tolist() == [True, False] * 1200
    np.testing.assert_array_equal(found.change_age, [0, np.nan] * 1200)

    part = load_evidence(db, 0, host_ids=[some[1].host_id], latest=2)
    assert part.page_id.tolist() == [page.id for page in some[1::2]]
    assert set(part.time) == {NOW + 40}
    assert load_evidence(db, 0, latest=3).time.tolist() == found.time.tolist()

    none = load_evidence(db, 1)
    assert [(len(a), a.dtype) for a in none] == [(0, a.dtype) for a in found]


@pytest.mark.parametrize("value", [0, 2.5, "7", {"budget": [1, None]}])
def test_a_fact_reads_back_as_it_was_set(db, value):
    assert get_fact(db, "name", "unset") == "unset"
    set_fact(db, "name", "earlier")
    set_fact(db, "name", value)
    assert get_fact(db, "name", "unset") == value
