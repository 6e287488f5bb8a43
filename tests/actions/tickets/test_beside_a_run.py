"""Tickets and runs on one crawl."""

import time

from scheduler import Crawler
from tests.live.crawling import DB, QUICK, articles, until_more
from tests.site import Site, running, until


def answers(site, tickets):
    return [
        one | {"status": 200, "body": site.pages[path(site, one)], "headers": {}} for one in tickets
    ]


def path(site, ticket):
    return ticket["url"].removeprefix(site.url(""))


async def test_a_run_leaves_a_page_alone_until_its_ticket_ends(target):
    async with Site(articles(3)) as site, Crawler(target, **QUICK) as client:
        await client.add(site.urls())
        (kept,), (lost,) = await client.next(1), await client.next(1, expires="1.5s")
        expires = time.monotonic() + 1.4
        async with Crawler(target, **QUICK) as crawler, running(crawler):
            await until_more(site, path(site, lost), 3)
            assert site.hits(path(site, lost))[0].time > expires - 0.3
            assert not site.hits(path(site, kept))
            recorded = await client.record(answers(site, [kept, lost]))
            assert [one["verdict"] for one in recorded] == ["first", "late"]
            await until_more(site, path(site, kept))


async def test_a_run_shares_its_budget_with_a_client(target):
    began, tickets = time.monotonic(), []
    async with Site(articles(10)) as site, Crawler(target, **QUICK) as crawler:
        await crawler.add(site.urls())
        async with running(crawler), Crawler(target) as client:
            await until(lambda: len(site.log) > 20)
            before = len(site.log)
            while len(tickets) < 30:
                tickets += (new := await client.next(5))
                out = len(site.log)
                recorded = await client.record(answers(site, new))
                assert {one["verdict"] for one in recorded} <= {"unchanged"}
        assert out > before
    assert len(site.log) - 11 + len(tickets) <= 60 * (time.monotonic() - began)


async def test_a_check_does_not_wait_for_a_ticket():
    async with Site(articles(1)) as site, Crawler(DB, **QUICK) as crawler:
        await crawler.add(site.urls())
        tickets = await crawler.next()
        assert [page["verdict"] for page in await crawler.check(all=True)] == ["ok"]
        assert [one["verdict"] for one in await crawler.record(answers(site, tickets))] == ["late"]


async def test_a_short_run_and_tickets_spend_one_account(later):
    async with Site(articles(30)) as site, Crawler(DB, **QUICK | {"budget": "240/day"}) as crawler:
        await crawler.add(site.urls())
        await crawler.run(once=True)
        later(2 * 3600 + 60)
        tickets = await crawler.next(8)
        site.log.clear()
        done = await crawler.run(once=True)
        assert (len(tickets), done["paid"] + done["unspent"]) == (8, 12)
        assert not {hit.path for hit in site.log} & {path(site, one) for one in tickets}
