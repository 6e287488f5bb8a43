import random
import re
import unicodedata

import pytest

from scheduler.actions.sync.paths import page_path
from scheduler.urls import try_normalise

HOSTS = [
    "a.test",
    "a.test:80",
    "a.test:8080",
    "a.test_8080",
    "a.test.",
    "[::1]",
    "con.test",
    "a.md",
]
PIECES = [
    *["/"] * 8,
    *["a", "A", "%61", "index", ".md", ".html", ".MD", "_", "~", "+", "?", "=", ".", "..", " "],
    *["%2e%2e", "%2f", "%5c", "%00", "%ff", "é", "e\u0301", "É", "ß", "ss", "K", "k", "／", "。"],
    *[".git", ".recrawl", "nul", "COM1", ":", "*", "x" * 300, "界" * 90, "d/" * 200],
]


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://example.com/", "example.com/index.md"),
        ("https://example.com/docs/", "example.com/docs/index.md"),
        ("https://example.com/docs", "example.com/docs.md"),
        ("https://example.com/3.11/os.html", "example.com/3.11/os.html.md"),
        ("http://localhost:8080/__init__", "localhost+8080+http/__init__.md"),
        ("https://example.com/FAQ?page=2", "example.com/faq_page_2~6a4f82489bdc5722.md"),
        ("https://example.com/caf%C3%A9/index", "example.com/café/index~6ba65a91454c82ce.md"),
    ],
)
def test_paths_are_readable_and_never_change(url, path):
    assert page_path(url, ".md") == path


@pytest.mark.parametrize(("suffixes", "raw"), [([".md"], False), ([".html", ".md"], True)])
def test_no_path_escapes_or_collides(suffixes, raw):
    chance, urls = random.Random(0), set()
    for _ in range(8000):
        rest = "".join(chance.choices(PIECES, k=chance.randrange(5)))
        host = chance.choice(HOSTS) if chance.random() < 0.2 else HOSTS[0]
        urls.add(try_normalise(f"{chance.choice(['http', 'https'])}://{host}/{rest}"))
    files, folders = {}, set()
    for url in sorted(urls - {None}):
        for suffix in suffixes:
            path = page_path(url, suffix, raw=raw)
            names = path.split("/")
            assert len(names) > 1 and len(path.encode()) < 450
            for name in names:
                assert 0 < len(name.encode()) < 140
                assert not re.search(r'^\.|[. ]$|[\x00-\x1f\\:*?"<>|]|^(nul|con|com1)(\.|$)', name)
            folded = unicodedata.normalize("NFKD", path).casefold()
            assert files.setdefault(folded, url) == url
            folders.update(folded[: slash.start()] for slash in re.finditer("/", folded))
    assert len(files) > 3000
    assert not folders & files.keys()
