"""Pages whose bytes change when their content does not."""

import itertools
import json
import random
import time

import pytest
from aiohttp import web

from scheduler.content import compare_rules, reading
from tests.live.crawling import crawling, events, pages
from tests.live.watching import explained, until_events, until_visits
from tests.site import Site

FAST = {"budget": "200/s"}
CLAUSE = "Goods may be returned within thirty days, in their box and with the receipt. " * 3


def shop(inside="", outside="", price="19.99", clause=CLAUSE):
    return (
        f"<!doctype html><title>Kettle</title><body>{outside}"
        f"<main><h1>Kettle</h1><p>Price: ${price}</p>{inside}<p>{clause}</p></main>"
    )


def typed(body, content_type):
    return lambda _: web.Response(body=body(), headers={"Content-Type": content_type})


def token():
    return f"{random.getrandbits(64):016x}"


def obfuscated(address):
    return "".join(random.choice([char, f"&#{ord(char)};"]) for char in address)


COUNT = itertools.count(1000)
NOISE = {
    "/markup": lambda: (
        f'<script nonce="{token()}">build="{token()}"</script><!-- {token()} -->'
        f'<link href="/app.{token()}.css"><input type="hidden" name="csrf" value="{token()}">'
        f'<a id="i{token()}" class="c{token()}" href="/?utm_id={token()}">Write to</a>'
        f' <span data-cfemail="{token()}">{obfuscated("shop@a.example")}</span>'
    ),
    "/clock": lambda: f"<p>Server time: {time.strftime('%H:%M')}:{next(COUNT) % 60:02}</p>",
    "/ago": lambda: f"<p>Aktualisiert vor {next(COUNT) % 50 + 2} Minuten</p>",
    "/views": lambda: f"<p>{next(COUNT):,} views</p>",
    "/trace": lambda: f"<p>Trace ID: {token()}</p>",
    "/weather": lambda: f'<div class="weather">{random.choice(["Rain", "Sun"])} {token()}°</div>',
    "/unknown-counter": lambda: f"<p>Kävijöitä: {next(COUNT)}</p>",
    "/unknown-token": lambda: f"<p>{token()}</p>",
}


async def test_noise_is_no_change_and_one_digit_or_word_beside_it_is():
    content = {}
    site = Site({path: lambda _, f=f: shop(f(), **content) for path, f in NOISE.items()})
    async with site, crawling(urls := site.urls(), **FAST) as crawler:
        await until_visits(urls, 6)
        assert {page["changes"] for page in pages().values()} == {0}
        for edit in ({"price": "19.98"}, {"clause": CLAUSE.replace("thirty", "twenty", 1)}):
            content |= edit
            await until_visits(urls, 4)
        for url in urls:
            await until_events(crawler, url, "added", "changed", "changed")
    for path, shown in (("/views", "counter: "), ("/unknown-counter", "Kävijöitä: ‹number›")):
        assert any(shown in line for line in explained(site.url(path))["ignored"])


async def test_noise_draws_no_budget():
    site = Site({f"/clean/{n}": shop() for n in range(4)})
    site.pages |= {f"/noisy/{n}": lambda _: shop(NOISE["/unknown-counter"]()) for n in range(4)}
    async with site, crawling(site.urls(), policy="proportional", **FAST):
        await until_visits(site.urls(), 15)
        learning = len(site.log)
        await until_visits(site.urls(), 15)
    later = site.log[learning:]
    clean, noisy = (sum(kind in hit.path for hit in later) for kind in ("clean", "noisy"))
    assert noisy <= 1.5 * clean + 15
    # Learning the noise takes a few further fetches of each page, once.
    assert len(site.log) - sum(page["visits"] for page in pages().values()) <= 50


async def test_content_that_changes_at_every_visit_is_reported_every_time():
    site = Site(
        {
            "/price": lambda _: shop(price=next(COUNT)),
            "/story": lambda _: shop(clause=" ".join(random.sample(CLAUSE.split(), 30)) + token()),
        }
    )
    async with site, crawling(site.urls(), **FAST):
        await until_visits(site.urls(), 12)
    assert all(page["changes"] == page["visits"] - 1 for page in pages().values())


@pytest.mark.parametrize(("compare", "changes"), [("main", 0), ("text", 1), ("bytes", 1)])
async def test_menus_footers_banners_and_promos_count_only_on_request(compare, changes):
    parts = {
        "/menu": '<nav><a href="/">{}</a></nav>',
        "/footer": "<footer>{}</footer>",
        "/cookies": '<div class="cookie-banner">{}</div>',
        "/promo": "<div>{} offers</div>",
    }
    site = Site({path: shop(outside=part.format("Winter")) for path, part in parts.items()})
    async with site, crawling(site.urls(), compare=compare, **FAST):
        await until_visits(site.urls(), 1)
        site.pages = {path: shop(outside=part.format("Spring")) for path, part in parts.items()}
        await until_visits(site.urls(), 4)
    assert {page["changes"] for page in pages().values()} == {changes}


async def test_shuffled_and_alternating_pages_are_unstable_until_a_third_version():
    blocks = [f"<p>Offer {name}</p>" for name in "ABCDEFG"]
    turns = itertools.cycle([CLAUSE, "No returns are accepted on sale goods. " * 6])
    site = Site(
        {
            "/shuffled": lambda _: shop("".join(random.sample(blocks, len(blocks)))),
            "/alternating": lambda _: shop(clause=next(turns)),
        }
    )
    async with site, crawling(urls := site.urls(), **FAST) as crawler:
        await until_visits(urls, 10)
        assert {(page["state"], page["changes"]) for page in pages().values()} == {("unstable", 0)}
        blocks[0] = "<p>Offer H</p>"
        turns = itertools.repeat(CLAUSE + "Ask us.")
        await until_visits(urls, 4)
        for url in urls:
            await until_events(crawler, url, "added", "changed")


async def test_another_encoding_or_key_order_is_no_change_and_a_binary_goes_by_bytes():
    text = "<p>Crème brûlée coûte 5 € à Noël.</p>"
    spellings = itertools.cycle(
        [
            (text.encode("cp1252"), "text/html; charset=iso-8859-1"),
            (text.encode(), "text/html; charset=utf-8"),
            (text.encode("utf-16"), "text/html; charset=utf-8"),
            (f'<meta charset="iso-8859-15">{text}'.encode("iso-8859-15"), "text/html"),
            (text.encode(), "text/html; charset=no-such-charset"),
        ]
    )

    def encoded(_):
        body, content_type = next(spellings)
        return web.Response(body=body, headers={"Content-Type": content_type})

    members, image = {"price": 5, "name": "crème", "tags": [1, 2]}, b"GIF89a\n\xff 1"
    site = Site(
        {
            "/text": encoded,
            "/json": typed(
                lambda: json.dumps(dict(random.sample([*members.items()], 3))), "application/json"
            ),
            "/gif": typed(lambda: image, "image/gif"),
        }
    )
    async with site, crawling(site.urls(), **FAST) as crawler:
        await until_visits(site.urls(), 7)
        assert {(page["state"], page["changes"]) for page in pages().values()} == {("ok", 0)}
        assert await crawler.body(site.url("/text")) == text.encode("cp1252")
        members["price"], image = 6, image + b" "
        for path in ("/json", "/gif"):
            await until_events(crawler, site.url(path), "added", "changed")


async def test_new_rules_and_a_new_fingerprint_are_no_change(monkeypatch):
    price = "19.99"
    site = Site(
        {
            "/still": lambda _: shop("<p>Lot 7</p>", price=price),
            "/restless": lambda _: shop(f"<p>Lot 7</p><!-- {token()} -->", price=price),
        }
    )
    async with site:
        for table in ({}, {"select": "main p"}, {"ignore": r"Lot \d"}, {"compare": "text"}, None):
            if table is None:
                monkeypatch.setattr(compare_rules, "FINGERPRINT_VERSION", 1000)
                monkeypatch.setattr(reading, "mask_known_noise", lambda text, _: text.upper())
            async with crawling(site.urls(), hosts={site.host: table or {}}, **FAST):
                await until_visits(site.urls(), 2)
        assert {page["changes"] for page in pages().values()} == {0}

        price = "19.98"  # an edit made while the rules change is still found
        async with crawling(site.urls(), hosts={site.host: {"exclude": "h1"}}, **FAST) as crawler:
            await until_visits(site.urls(), 2)
            for url in site.urls():
                assert await events(crawler, url) == ["added", "changed"]


async def test_a_new_banner_on_every_page_is_no_change_and_a_broken_selector_is_told():
    def pages_with(banner, price_id):
        own = {name: f"<h1>{name}</h1><p>{f'All about the {name}. ' * 6}</p>" for name in names}
        return {f"/{n}": f"<div>{banner}</div>{own[n]}<b id={price_id}>7</b>" for n in names}

    names = ("kettle", "lamp", "stool", "vase", "rug")
    site = Site(pages_with("Winter sale", "price"))
    rules = [{"match": "*/rug", "select": "#price"}]
    async with site, crawling(urls := site.urls(), rules=rules, **FAST) as crawler:
        await until_visits(urls, 2)
        site.pages = pages_with("Meet our new team", "cost")
        await until_visits(urls, 4)
        assert [url for url, page in pages().items() if page["changes"]] == [site.url("/rug")]
        told = {each["code"]: each["message"] for each in (await crawler.status())["warnings"]}
    assert f'select = "#price" matches nothing on {site.url("/rug")}.' in told["select-unmatched"]
