"""Rules in a running crawl: sure intervals, their cost, and edits of recrawl.toml."""

import asyncio
import json
from pathlib import Path

from scheduler import Crawler
from tests.live.crawling import DB, answer, articles, crawling, events, gaps, until_more
from tests.site import Site, html, until


def write_rules(text):
    Path("recrawl.toml").write_text(text)


async def warnings(crawler):
    return {warning["code"]: warning["message"] for warning in (await crawler.status())["warnings"]}


async def until_warned(crawler, code):
    async def message():
        return (await warnings(crawler)).get(code)

    return await until(message)


async def test_a_sure_page_keeps_its_interval_while_others_compete():
    write_rules('[[rules]]\nmatch = "*/7"\nevery = "2s"')
    async with Site(articles(200)) as site:
        options = {"budget": "5/s", "policy": "optimal", "host_delay": "50ms"}
        async with crawling(site.urls()[::-1], **options) as crawler:
            await until_more(site, "/7", 5)
            page = await crawler.explain(site.url("/7"))
    assert max(gaps(site.hits("/7"))) <= 3
    assert len({hit.path for hit in site.log}) > 20
    assert "sure interval of 2 s" in page["why"] and page["every_s"] == 2
    assert page["rules"] == [{"name": "rule 1", "match": "*/7", "sets": {"every": "2 s"}}]


async def test_a_lone_price_needs_no_budget_and_its_change_is_not_held_up():
    def shop(price, advert):
        return html(f'<span class="price">{price}</span> {advert}')

    async with Site({"/": shop(30, "Buy mugs")}) as site:
        add = {"every": "1s", "select": ".price"}
        async with crawling(site.url(), add=add, budget=None) as crawler:
            await until_more(site, "/")
            site.pages["/"] = shop(30, "Buy teapots")
            await until_more(site, "/", 2)
            site.pages["/"] = shop(25, "Buy teapots")
            await until_more(site, "/", 2)
            assert not await warnings(crawler)
        assert await events(crawler, site.url()) == ["added", "changed"]
        assert (await crawler.diff(site.url()))["lines"][1:] == ["-30", "+25"]
    assert max(gaps(site.hits("/"))) < 3


async def test_a_moved_page_hands_its_own_rules_on():
    async def tagged():
        return [page async for page in crawler.pages(tag="x", match="*/new")]

    async with (
        Site({"/old": answer(301, Location="/new"), "/new": html("Here")}) as site,
        crawling(site.url("/old"), add={"every": "300ms", "tags": "x"}) as crawler,
    ):
        (page,) = await until(tagged)
    assert page["every_s"] == 0.3


async def test_intervals_that_cost_too_much_are_stretched_and_named(caplog):
    async with Site(articles(20)) as site:
        rules = [{"match": "*", "every": "1s"}]
        async with crawling(site.urls(), budget="10/s", rules=rules) as crawler:
            message = await until_warned(crawler, "budget-too-small")
            await until_more(site, "/0", 3)
    assert "cost 20/s" in message and "A budget of 22.3/s would do" in message
    assert message in caplog.messages
    assert len(site.log) - 21 <= 10 * (site.log[-1].time - site.log[0].time) + 1


async def test_a_longest_interval_that_the_budget_or_a_host_cannot_keep_is_named():
    async with Site(articles(20)) as site:
        options = {"budget": "1/s", "max_interval": "10s", "host_delay": "1s", "probe_share": 0}
        async with crawling(site.urls(), **options) as crawler:
            slow = await until_warned(crawler, "host-too-slow")
        small = (await warnings(crawler))["budget-too-small"]
    assert "a round takes 20 s. A budget of 2/s would do" in small
    assert f"{site.host} allows 1/s" in slow and "need 2/s" in slow


async def test_an_edited_file_is_taken_up_and_a_broken_one_leaves_the_old_rules(caplog):
    async with Site({"/": html("<b>Kettle</b> in stock")} | articles(3)) as site:
        async with crawling(site.urls(), budget=None) as crawler:
            await until(lambda: len(site.log) >= 5)
            rule = f'[[rules]]\nmatch = "{site.url()}"\nevery = "200ms"\nselect = "b"\n'
            write_rules(rule)
            await until_more(site, "/", 3)

            write_rules(rule + 'exclude = "a["\n')
            assert "rule 1: exclude" in await until_warned(crawler, "settings-broken")
            site.pages["/"] = html("<b>Kettle</b> sold out")
            await until_more(site, "/", 3)

            write_rules('timeout = "9s"\n' + rule.replace("200ms", "1h"))
            await until(lambda: "restart the run to take up the edited timeout" in caplog.messages)
            await asyncio.sleep(1.5)
            count = len(site.hits("/"))
            await asyncio.sleep(1)
            assert len(site.hits("/")) == count
            assert not await warnings(crawler)
        assert await events(crawler, site.url()) == ["added"]


async def test_a_plan_goes_by_the_weights_of_the_rules(recrawl):
    write_rules('[[rules]]\nmatch = "*/1"\nweight = 9')
    async with Site(articles(2)) as site, Crawler(DB, budget="100/s", host_delay=0) as crawler:
        await crawler.run(site.urls(), once=True)
        await crawler.run(once=True)
    plan = json.loads(recrawl("plan", "--json").stdout)
    rates = {page["page"]: page["fetch_rate_per_day"] for page in plan["pages"]}
    assert rates[site.url("/1")] > 2 * rates[site.url("/0")]


async def test_a_run_from_cron_visits_a_sure_page_when_it_is_due_and_no_sooner():
    async with Site(articles(2)) as site, Crawler(DB, host_delay=0) as crawler:
        await crawler.add(site.url("/0"), every="4s")
        await crawler.add(site.url("/1"), every="1h")
        await crawler.run(once=True)
        await asyncio.sleep(4)
        await crawler.run(once=True)
        assert (len(site.hits("/0")), len(site.hits("/1"))) == (2, 1)
