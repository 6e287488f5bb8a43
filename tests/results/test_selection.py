import pytest

from scheduler.errors import InputError
from scheduler.results.selection import Selection, select_pages, tags_of, url_test
from scheduler.results.stored import StoredCrawl
from scheduler.rules import RuleBook
from scheduler.settings import make_settings
from store.pages import add_pages, remove_pages
from store.rows import NewPage

DOCS, CASED, ODD = "https://a.org/docs/1", "https://a.org/Docs/2", "https://a.org/x?a[0]=5%25_!"
OTHER, REMOVED = "https://b.org/docs/3", "https://b.org/docs/4"
RULES = RuleBook(make_settings({"rules": [{"match": "*/docs/*", "tags": "docs"}]}))


@pytest.fixture
def crawl(db):
    new = [NewPage(url, url[8:13]) for url in (DOCS, CASED, ODD, OTHER, REMOVED)]
    new[1] = new[1]._replace(tags="docs,old")
    add_pages(db, new, 0.0)
    remove_pages(db, [REMOVED])
    return db


def test_the_parts_of_a_selection_narrow_each_other(crawl):
    for selection, urls in [
        (Selection.of(every_page=True), [DOCS, CASED, ODD, OTHER]),
        (Selection.of(["B.org/docs/3#top", DOCS]), [OTHER, DOCS]),
        (Selection.of([OTHER, DOCS], host="a.org"), [DOCS]),
        (Selection.of(match="*/docs/*"), [DOCS, OTHER]),
        (Selection.of(match=["*?a[0]=5%25_!", "*/3"]), [ODD, OTHER]),
        (Selection.of(tag="Docs"), [DOCS, CASED, OTHER]),
        (Selection.of(tag="docs", host="b.org"), [OTHER]),
        (Selection.of(tag="old"), [CASED]),
    ]:
        assert [page.url for page in select_pages(crawl, selection, RULES)] == urls
    assert tags_of(crawl, RULES, [CASED, REMOVED]) == {CASED: ("docs", "old"), REMOVED: ("docs",)}


def test_events_are_filtered_by_tag_also_for_removed_pages(crawl, target, tmp_path):
    (tmp_path / "recrawl.toml").write_text('[[rules]]\nmatch = "*/docs/*"\ntags = "docs"')
    urls = {DOCS, CASED, ODD, OTHER, REMOVED, *(f"{DOCS}/unknown/{n}" for n in range(1200))}
    with StoredCrawl(target) as stored:
        assert url_test(stored, None, "Docs")(urls) == {DOCS, CASED, OTHER, REMOVED}
        assert url_test(stored, "https://a.org/*", "docs")(urls) == {DOCS, CASED}
        assert url_test(stored, None, ["old", "doc"])(urls) == {CASED}


def test_a_selection_of_nothing_is_an_error(crawl):
    for selection, message in [
        (Selection(), "name some pages"),
        (Selection.of(REMOVED), "is not tracked"),
        (Selection.of(tag="doc"), "no tracked page"),
        (Selection.of(match=["*/d_cs/*", "*/d?cs/*", "*/d%s/*"]), "no tracked page"),
    ]:
        with pytest.raises(InputError, match=message):
            select_pages(crawl, selection, RULES)
