import time

from tests.live.crawling import (
    answer,
    crawling,
    events,
    gaps,
    in_turn,
    pages,
    until_more,
    until_states,
)
from tests.site import Site, html, until

PAGE = html("The page")


def to(location, status=302):
    return answer(status, Location=location)


async def test_what_each_kind_of_redirect_means():
    site = Site(
        {
            "/robots.txt": b"User-agent: *\nDisallow: /private",
            "/302-once": in_turn(PAGE, to("/target"), PAGE),
            "/302-always": to("/target", 307),
            "/301-once": in_turn(PAGE, to("/target", 301), PAGE),
            "/301-always": in_turn(PAGE, to("/new", 301)),
            "/loop": to("/loop-back"),
            "/to-private": to("/private"),
            "/to-file": to("file:///nothing"),
            "/a&b": to("/a%26b"),
        }
    )
    async with site:
        given = site.urls()
        site.pages |= {"/target": PAGE, "/new": PAGE, "/a%26b": PAGE, "/loop-back": to("/loop")}
        states = dict.fromkeys(given, "ok") | {
            site.url("/301-always"): "moved",
            site.url("/new"): "ok",
            site.url("/loop"): "failing",
            site.url("/to-private"): "disallowed",
            site.url("/to-file"): "failing",
        }
        async with crawling(given) as crawler:
            await until(lambda: min(len(site.hits(p)) for p in ("/302-once", "/301-once")) > 4)
            await until_states(states)
            assert await events(crawler, site.url("/301-always")) == ["added", "moved"]
            for path in ("/302-once", "/302-always", "/301-once", "/a&b"):
                assert await events(crawler, site.url(path)) == ["added"]
                assert await crawler.body(site.url(path)) == PAGE.encode()
    assert pages().keys() == states.keys()
    assert not site.hits("/private")


async def test_an_endless_chain_is_given_up():
    site = Site({f"/{n}": to(f"/{n + 1}") for n in range(50)})
    async with site, crawling(site.url("/0")):
        await until_states({site.url("/0"): "failing"})
    assert site.hits("/10")
    assert not site.hits("/11")


async def test_each_hop_obeys_the_robots_txt_and_the_delay_of_its_own_host():
    rules = b"User-agent: *\nDisallow: /private\nCrawl-delay: 0.2"
    async with Site({"/robots.txt": rules, "/a": to("/b"), "/b": PAGE}) as far, Site() as near:
        near.pages = {
            "/1": to(far.url("/a")),
            "/2": to(far.url("/b")),
            "/3": to(far.url("/private")),
        }
        async with crawling(near.urls()):
            await until_states(dict(zip(near.urls(), ["ok", "ok", "disallowed"], strict=True)))
            await until_more(far, "/b", 2)
    assert min(gaps(far.log)) >= 0.19
    assert not far.hits("/private")


async def test_hops_are_paid_from_the_budget():
    async with Site({"/": to("/a"), "/a": to("/b"), "/b": PAGE}) as site:
        started = time.monotonic()
        async with crawling(site.url(), budget="20/s"):
            await until(lambda: len(site.log) >= 34)
    free = 4  # robots.txt, and the first copy with its two hops
    assert len(site.log) - free <= 20 * (site.log[-1].time - started) + 1
