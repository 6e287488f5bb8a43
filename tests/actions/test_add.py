import gzip
from pathlib import Path

import pytest

from scheduler.actions import add as adding
from scheduler.actions.add import store_named
from scheduler.actions.remove import remove
from scheduler.errors import InputError
from scheduler.inputs import named_pages
from scheduler.inputs.named_pages import read_sources
from scheduler.results.stored import StoredCrawl
from store.pages import untracked
from store.rows import CRAWL_ARM, NewPage
from store.schema import pages
from store.sources import (
    add_found,
    load_source,
    save_readings,
    source_errors,
    source_kinds,
    source_states,
)

A, B, C = (f"https://example.com/{name}" for name in "abc")


@pytest.fixture
def crawl(db, target):
    with StoredCrawl(target) as opened:
        yield opened


def read(text, **options):
    Path("input").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_sources(["input"], **options)


def add(db, *given, **options):
    return store_named(db, read_sources(given, **options), 1.0)


def only_source(db):
    (state,) = source_states(db, CRAWL_ARM)
    return load_source(db, state.id)


def stored(db, column):
    with db.read() as connection:
        return {row.url: getattr(row, column) for row in connection.execute(pages.select())}


def test_commas_and_semicolons_belong_to_the_url_in_a_list():
    urls = [f"{A},1", f"{B};v=2", f"{C}?ids=1,x"]
    assert list(read("\n".join(urls)).pages) == urls
    assert list(read(f"url\n{A},1\n{B},2").pages) == [f"{A},1", f"{B},2"]


@pytest.mark.parametrize(
    "text", [f"{A},1\n{B},2", f"Target\tRank\n{A}\t1\n{B}\t2", f"1,{A}\n2,{B}"]
)
def test_columns_without_a_header_are_refused(text):
    with pytest.raises(InputError, match="none is named url"):
        read(text)


def test_a_header_in_the_middle_of_a_list_loses_nothing():
    assert list(read(f"{A}\nurl\n{B}").pages) == [A, B]


def test_a_stray_quote_costs_one_row():
    batch = read(f'url,weight\n"{A},1\n{B},2\n"{C}",3')
    assert (list(batch.pages), batch.rejected) == ([B, C], 1)


def test_a_cell_outranks_the_weight_flag():
    batch = read(f"url,weight\n{A},2\n{B},", weight=5)
    assert [page.weight for page in batch.pages.values()] == [2, 5]


def test_an_index_in_a_file_names_sources():
    batch = read(f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>")
    assert ([(s.url, s.kind) for s in batch.sources], batch.pages) == ([(A, "sitemap")], {})


@pytest.mark.parametrize(
    "name", ["urls.txt", "PAGES.CSV", "urls", "a.md", "lists/a.org", "a.xml.gz"]
)
def test_a_missing_file_is_not_taken_for_a_site(name):
    with pytest.raises(InputError, match="no such file"):
        read_sources([name])


def test_a_site_is_not_taken_for_a_missing_file():
    assert list(read_sources(["example.com/a.txt"]).pages) == ["https://example.com/a.txt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": float("nan")}, "--weight"),
        ({"weight": -1}, "--weight"),
        ({"depth": 1, "feeds": [A]}, "--depth applies"),
        ({"max_pages": 1}, "--max-pages applies"),
        ({"sites": [A], "depth": -1}, "--depth is"),
        ({"sites": [A], "max_pages": 10**20}, "--max-pages is"),
        ({"sitemaps": ["sitemap.xml"]}, "without the flag"),
        ({"feeds": ["ftp://a:secret@example.com/"]}, r"--feed 'ftp://\*\*\*@"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        read_sources([A], **options)


def test_input_past_a_limit(monkeypatch):
    with pytest.raises(InputError, match=r"line 1: .*over 10,000 lines are bad"):
        read(gzip.compress(b"junk\n" * 10**6) * 100)
    monkeypatch.setattr(named_pages, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="in parts"):
        read_sources([A, B, C])


def test_a_source_keeps_its_options_and_progress_until_it_is_given_others(db):
    assert add(db, sites=[A], depth=1, weight=2).sources == 1
    source = only_source(db)._replace(read_at=5.0, error="down", notes={"added": 3, "more": 1})
    assert save_readings(db, [(source, None)]) == set()
    assert add(db, sites=[A]).sources == 0
    assert (only_source(db), source_errors(db)) == (source, ["down"])

    add(db, sites=[A], depth=2)
    assert only_source(db) == source._replace(depth=2, read_at=None, error=None, notes={"added": 3})
    assert save_readings(db, [(source, None)]) == {source.id}  # refused, as it was edited


def test_what_a_source_may_do_to_pages(db, crawl):
    add(db, A, B, weight=3)
    add(db, feeds=["https://example.com/feed"])
    remove(crawl, read_sources([B]))

    def found(lastmod):
        return [NewPage(url, "example.com", 7, False, lastmod) for url in (A, B, C, C + "2")]

    assert add_found(db, only_source(db), found(20.0), 2.0, room=1) == (1, 1)
    revisions = stored(db, "revision")
    assert add_found(db, only_source(db), found(10.0), 3.0, room=0) == (0, 1)
    assert untracked(db, [A, B, C]) == [B]
    assert stored(db, "weight") == {A: 3, B: 3, C: 7}
    assert stored(db, "private_ok") == {A: True, B: True, C: False}
    assert stored(db, "lastmod") == {A: 20, B: 20, C: 20}
    assert stored(db, "revision") == revisions


def test_removing_a_sites_first_page_keeps_the_site(db, crawl):
    add(db, A, sites=[A], feeds=[B])
    assert remove(crawl, read_sources([A, B, C])) == (1, [B], [C], [A])
    assert source_kinds(db) == {A: "site"}
    assert remove(crawl, read_sources([], sites=[A])) == (0, [A], [], [])
    with pytest.raises(InputError, match="not tracked"):
        remove(crawl, read_sources([A]))


def test_a_long_list_is_stored_by_host_with_each_hosts_pages_in_their_order(db, monkeypatch):
    monkeypatch.setattr(adding, "_GROUPED_ABOVE", 2)
    add(db, C, "https://example.org/", A)
    ids = stored(db, "id")
    assert sorted(ids, key=ids.get) == [C, A, "https://example.org/"]
