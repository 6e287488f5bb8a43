import json
from random import Random

import pytest

from scheduler.fetch.robots import MAX_SIZE, Rules
from scheduler.urls import try_normalise

# Where RFC 9309 and a public suite disagree. docs/sources.md gives the reasons.
DEPARTURES = {
    ("non-ascii-paths-2.txt", "FooBot", "http://foo.bar/foo/bar/ツ"),
    ("non-ascii-paths-3.txt", "FooBot", "http://foo.bar/foo/bar/ツ"),
    ("non-ascii-paths-4.txt", "FooBot", "http://foo.bar/foo/bar/baz"),
    ("327748-1.txt", "asdfbot", "http://m.example.com/robots.txt"),
    ("369883-1.txt", "BarBot", "http://example.com/robots.txt"),
    ("369883-1.txt", "AB", "http://example.com/robots.txt"),
    ("860237-1.txt", "XYZ", "http://example.com/robots.txt"),
    ("369883-1.txt", "AB42bot", "http://example.com/"),
    ("369883-1.txt", "AB42bot", "http://example.com/foo/bar"),
}


def test_the_public_suites(shared):
    differing, cases = set(), 0
    for suite in json.loads((shared / "formats/index.json").read_text())["robots"]:
        path = shared / "formats" / suite["file"]
        body = path.read_bytes()
        for agent, url, allowed in suite.get("cases", ()):
            cases += 1
            if Rules(body, agent).allows(try_normalise(url) or url) != allowed:
                differing.add((path.name, agent, url))
        for agent, delay in suite.get("crawl_delay_s", {}).items():
            assert Rules(body, agent).crawl_delay == delay
        if "sitemap_count" in suite:
            assert len(Rules(body, "recrawl").sitemaps) == suite["sitemap_count"]
    assert differing == DEPARTURES
    assert cases > 400


@pytest.mark.parametrize(
    ("body", "path", "allowed"),
    [
        (b"\xef\xbb\xbfUser-agent: *\nDisallow: /a", "/a", False),
        ("User-agent: *\r\nDisallow: /a".encode("utf-16"), "/a", False),
        (b"User-agent: *\nAllow: /\nDisallow: /a", "/a", False),
        (b"User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        (b"User-agent: *\nDisallow: /*.pdf$", "/a/b.pdf", False),
        (b"User-agent: *\nDisallow: /*.pdf$", "/a/b.pdf?x", True),
        (b"User-agent: *\nDisallow: /caf\xc3\xa9", "/caf%c3%a9", False),
        (b"User-agent: *\nDisallow: /caf\xe9", "/caf%E9", False),
        (b"User-agent: re\nDisallow: /", "/a", True),
        (b"User-agent: ReCrawl/2\nDisallow: /", "/a", False),
        (b"User-agent: *\nDisallow: /\n\nUser-agent: recrawl\nDisallow:", "/a", True),
        (b"User-agent: recrawl\nNoindex: /x\nUser-agent: b\nDisallow: /", "/a", False),
        (b"<html><body>Not found</body></html>", "/a", True),
    ],
)
def test_rules(body, path, allowed):
    assert Rules(body, "recrawl/0.1").allows(f"https://example.com{path}") is allowed


def test_the_name_in_a_browser_style_user_agent():
    body = b"User-agent: newsbot\nCrawl-delay: 2.5\nDisallow: /a\nUser-agent: *\nCrawl-delay: 9"
    assert Rules(body, "Mozilla/5.0 (compatible; NewsBot/1.0)").crawl_delay == 2.5


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "soon", ""])
def test_a_junk_crawl_delay_is_none(value):
    assert Rules(f"User-agent: *\nCrawl-delay: {value}".encode(), "recrawl").crawl_delay is None


def test_a_rule_that_the_size_limit_cuts_is_left_out():
    start = b"User-agent: *\nDisallow: /\n".ljust(MAX_SIZE - len("\nAllow: /a"), b"#")
    assert not Rules(start + b"\nAllow: /a-long-path\n", "recrawl").allows("http://a/admin")


def test_a_short_file_answers_as_when_all_its_rules_are_parsed():
    random = Random(0)
    parts = [
        "/",
        "/",
        "a",
        "b",
        "%61",
        "%2F",
        "%2f",
        "?",
        "=",
        "%3D",
        "ツ",
        "%E3%83%84",
        "index.html",
    ]
    padding = "".join(f"Disallow: /unused-{n}\n" for n in range(201))
    verdicts = []
    for _ in range(300):
        body = "User-agent: *\n" + "".join(
            f"{random.choice(['Allow', 'Disallow', 'Disallow'])}: {random.choice('/*')}"
            f"{''.join(random.choices([*parts, '*', '*', '$', '%2A'], k=random.randrange(4)))}\n"
            for _ in range(4)
        )
        short, whole = (Rules(text.encode(), "recrawl") for text in (body, body + padding))
        for _ in range(40):
            path = "".join(random.choices([*parts, "*", "$"], k=random.randrange(5)))
            url = try_normalise(f"http://a.example/{path}")
            verdicts.append(short.allows(url))
            assert verdicts[-1] == whole.allows(url), (body, url)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
