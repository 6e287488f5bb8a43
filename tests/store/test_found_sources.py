from store import sources
from store.pages import remove_pages
from store.sources import find_sources, load_sources
from tests.store.builders import stored_pages


def test_each_hosts_source_follows_from_its_first_tracked_page(db, monkeypatch):
    monkeypatch.setattr(sources, "_HOSTS_AT_ONCE", 2)
    pages = stored_pages(db, 10, hosts=5)
    remove_pages(db, ["http://h1.test/1", "http://h2.test/2", "http://h2.test/7"])
    hosts = sorted({page.host_id for page in pages})
    found = find_sources(db, 0, hosts, lambda url: f"{url}.txt")
    loaded = [stored.source for stored in load_sources(db, [*found.values(), 99], [0])]
    assert {source.host_id: source.id for source in loaded} == found
    assert sorted(source.url for source in loaded) == [
        f"http://h{n % 5}.test/{n}.txt" for n in (0, 6, 3, 4)
    ]


def test_sources_that_are_known_need_no_write_lock(db, monkeypatch):
    hosts = [page.host_id for page in stored_pages(db, 3, hosts=3)]
    found = find_sources(db, 0, hosts, str)
    monkeypatch.setattr(db, "write", None)
    assert find_sources(db, 0, hosts, str) == found
    assert len(found) == 3
