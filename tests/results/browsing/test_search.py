import pytest

from scheduler.errors import InputError
from scheduler.results.browsing.search import loosened
from scheduler.results.hosts import count_hosts, list_hosts
from scheduler.results.pages import count_pages, list_pages
from scheduler.urls import normalise, readable

TYPED = {
    "query": "https://a.test/find?name=O'Brien",
    "path": "https://a.test/people/O’Brien_(writer)",
    "city": "https://a.test/wiki/Москва_река",
    "small hex": "https://a.test/%d0%bc%d0%be%d1%81%d0%ba%d0%b2%d0%b0",
    "host": "https://москва.рф/метро",
    "accent": "https://a.test/cafe\u0301",
    "sharp": "https://a.test/learn/C%23",
    "plain": "https://a.test/docs/intro",
}
URLS = {name: normalise(text) for name, text in TYPED.items()}
FOUND = {
    "O'Brien": ["query", "path"],
    "o%27brien": ["query", "path"],
    "москва": ["city", "small hex", "host"],
    "МОСКВА РЕКА": ["city"],
    "%D0%BC%D0%B5%D1%82": ["host"],
    "москва.рф/мет": ["host"],
    "Café": ["accent"],
    "c#": ["sharp"],
    "(writer)": ["path"],
    " HTTPS://A.test:443/docs/intro#install ": ["plain"],
    "https://a.te": [name for name in URLS if name != "host"],
    "a.test/.*": [],
    "\\": [],
}


def test_a_page_is_found_however_its_url_is_spelt(story, cli):
    story.add(*URLS.values())
    for typed, names in FOUND.items():
        found = [page["url"] for page in list_pages(story.db, search=typed)]
        assert found == [URLS[name] for name in names], typed
    for name, url in URLS.items():
        for text in (url, TYPED[name], readable(url)):
            assert [page["url"] for page in list_pages(story.db, search=text)] == [url], text
    assert len(cli("pages", "--search", "москва", "--json").rows) == 3
    assert [host.pages for host in list_hosts(story.db, search="Моск", limit=5)] == [1]
    assert count_hosts(story.db, "Моск") == 1
    with pytest.raises(InputError, match="longer than any URL"):
        count_pages(story.db, search="я" * 5000)


def test_a_pasted_url_is_loosened_to_its_host_and_path():
    for typed in ("HTTP://www.a.test/x/", " <https://a.test/x?utm_source=mail> ", "a.test/x#top"):
        assert loosened(typed) == "a.test/x", typed
    for typed in ("a.test/x", "steel kettle", "https://", "?page=2", "/", ""):
        assert loosened(typed) is None, typed


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("https://xn--80adxhks.xn--p1ai:81/%D1%8F%20%27", "https://москва.рф:81/я '"),
        ("https://a.test/a%2Fb%3F%25%23", None),  # would mean something else
        ("https://a.test/%E2%80%AEfdp.exe%C2%A0%FF%D1", None),  # unseen, or not UTF-8
        ("https://a.test/xn--80adxhks", None),
        ("https://xn--.test/", None),
    ],
)
def test_a_url_is_shown_as_people_read_it(stored, shown):
    assert readable(stored) == (shown or stored)
