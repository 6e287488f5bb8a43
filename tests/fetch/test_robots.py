import json
import re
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


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("Disallow: /private/\nAllow: /*?page=", "/private/a?page=2", False),
        ("Disallow: /priv/\nAllow: /*?page=", "/priv/a?page=2", True),
        ("Allow: /private/\nDisallow: /*?a=1&b", "/private/?a=1&b", True),
        ("Disallow: /*?", "/what%3F", True),
        ("Disallow: /*?", "/what?", False),
        ("Disallow: /*%3F", "/what?", True),
        ("Disallow: /*%3f", "/what%3F", False),
        ("Disallow: /*&sort=", "/a?q=x%26sort%3D", True),
        ("Disallow: /a/b", "/a%2Fb", True),
        ("Disallow: /a?to=https://b", "/a?to=https%3A%2F%2Fb", False),
        ("Disallow: /a?to=https%3A%2F%2Fb", "/a?to=https://b", False),
        ("Disallow: /a-%2A.html", "/a-*.html", False),
        ("Disallow: /a-%2A.html", "/a-b.html", True),
        ("Disallow: /a-%24", "/a-$", False),
        ("Disallow: /a$", "/a$", True),
        ("Disallow: /a$b", "/a$b", False),
        ("Disallow: /~ann", "/%7eann", False),
        ("Disallow: /" + "*a" * 200 + "b$", "/" + "a" * 2000, True),
    ],
)
def test_the_longest_rule_as_it_is_written_wins(rules, path, allowed):
    assert Rules(f"User-agent: *\n{rules}".encode(), "recrawl").allows(f"http://a{path}") is allowed


def test_random_rules_match_as_regular_expressions_would():
    random, parts, verdicts = Random(0), ["/", "/", "a", "b", "ab", "?", "=", "&", "%3F"], []
    for _ in range(300):
        rules = [
            (
                random.choice("/*")
                + "".join(random.choices([*parts, "*", "*"], k=random.randrange(4)))
                + random.choice(["", "", "$"]),
                random.random() < 0.3,
            )
            for _ in range(4)
        ]
        lines = "".join(f"{'Allow' if allows else 'Disallow'}: {text}\n" for text, allows in rules)
        parsed = Rules(f"User-agent: *\n{lines}".encode(), "recrawl")
        for _ in range(40):
            path = "/" + "".join(random.choices(parts, k=random.randrange(6)))
            matching = [
                (len(text), allows)
                for text, allows in rules
                if re.match(text.replace("?", "[?]").replace("*", ".*"), path)
            ]
            verdicts.append(parsed.allows(f"http://a.example{path}"))
            assert verdicts[-1] == max(matching, default=(0, True))[1], (lines, path)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
