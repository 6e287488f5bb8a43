from store.pages import ensure_host, remove_pages
from store.reads import census
from store.reads.totals import count_states, host_notes
from tests.store.builders import stored_pages


def counted(db):
    return count_states(db).total(), sorted(host_notes(db))


def test_a_census_stands_in_for_counting_until_the_pages_are_edited(db, monkeypatch):
    stored_pages(db, 6, hosts=3)
    census.take_census(db)
    assert counted(db) == (6, ["h0.test", "h1.test", "h2.test"])
    remove_pages(db, ["http://h1.test/1", "http://h1.test/4", "http://h2.test/2"])
    assert counted(db) == (3, ["h0.test", "h2.test"])

    census.take_census(db)
    ensure_host(db, "redirected.test")
    for query in ("_ALL_TRACKED", "_FIRST_PAGE"):
        monkeypatch.delattr(census, query)
    assert counted(db) == (3, ["h0.test", "h2.test"])
