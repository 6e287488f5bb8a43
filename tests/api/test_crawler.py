import asyncio
import time
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web

import scheduler
from scheduler import Crawler, InputError
from scheduler.results.pages import list_pages
from store.database import open_database
from tests.site import Site, html, running, until
from tests.unserved import NOWHERE

QUICK = {"budget": "100/s", "host_delay": 0, "seed": 1}


def pages(count):
    return {f"/{n}": html(f"This is page number {n} of the site.") for n in range(count)}


async def feed(crawler):
    return [(change.kind, change.url) async for change in crawler.changes()]


async def test_an_edit_reaches_the_feed_the_body_and_the_text():
    async with Site(pages(3)) as site, Crawler(**QUICK) as crawler:
        added = await crawler.add(site.urls(), "not a url://")
        assert (added.added, added.known, added.rejected, site.log) == (3, 0, 1, [])
        async with running(crawler), asyncio.timeout(30):
            async for change in crawler.changes(follow=True):
                if change.id == 3:
                    site.pages["/1"] = html("Its words are new.")
                if change.kind == "changed":
                    break
        assert (change.id, change.url, change.version) == (4, site.url("/1"), 2)
        assert await crawler.body(change.url) == site.pages["/1"].encode()
        assert (await crawler.text(change.url)).strip() == "Its words are new."
        assert b"number 1" in await crawler.body(change.url, version=1)
        assert len(await feed(crawler)) == 4


async def test_status_counts_every_request_that_the_server_saw():
    async with Site(pages(10)) as site, Crawler(**QUICK) as crawler:
        await crawler.add(site.urls())
        async with running(crawler):
            await until(lambda: len(site.log) > 150)
        status = await crawler.status()
    assert status["requests"]["total"] == len(site.log)
    assert status["requests"]["paid"] == len(site.log) - 11  # robots.txt and first copies are free
    assert status["requests"]["errors"] == 0
    assert status["freshness"]["probes"] > 0
    assert status["freshness"]["measured"] == 1
    assert site.log[0].path == "/robots.txt"
    assert site.log[0].headers["User-Agent"].startswith("recrawl/")


async def test_the_budget_pays_for_redirect_hops():
    def redirect(request):
        return web.Response(status=302, headers={"Location": request.path.removeprefix("/go")})

    hops = {f"/go/{n}": redirect for n in range(5)}
    async with Site(pages(5) | hops) as site, Crawler(budget="40/s", host_delay=0) as crawler:
        await crawler.add([site.url(path) for path in hops])
        started = time.monotonic()
        async with running(crawler):
            await until(lambda: len(site.log) > 50)
    paid = np.array([hit.time for hit in site.log[11:]]) - started
    assert (np.arange(1, len(paid) + 1) <= 40 * paid + 1).all()


async def test_the_ceiling_holds_first_copies_too():
    async with Site(pages(24)) as site, Crawler(host_delay=0, max_rate="20/s") as crawler:
        await crawler.add(site.urls())
        started = time.monotonic()
        async with running(crawler):
            await until(lambda: len(site.log) == 25)
    times = np.array([hit.time for hit in site.log]) - started
    assert (np.arange(1, 26) <= 20 * times + 2).all()


async def test_the_host_delay_holds_across_a_restart():
    async with Site(pages(4)) as site:
        for requests in (3, 5):
            async with Crawler(budget="50/s", host_delay="400ms") as crawler:
                await crawler.add(site.urls())
                async with running(crawler):
                    await until(lambda requests=requests: len(site.log) >= requests)
    assert np.diff([hit.time for hit in site.log]).min() >= 0.4
    assert len(site.hits("/robots.txt")) == 1


async def test_a_restart_resumes_with_its_settings_copies_and_rates():
    async with Site(pages(6)) as site:
        site.pages["/0"] = lambda _: html(f"The price is ${len(site.log)}.")
        async with Crawler(**QUICK, policy="uniform") as crawler:
            await crawler.add(site.urls())
            async with running(crawler):
                await until(lambda: len(site.hits("/5")) > 15)
        async with Crawler(max_rate="1/day") as crawler:
            await crawler.run(duration="500ms")
            status, events = await crawler.status(), await feed(crawler)
    assert (status["policy"], status["budget_per_day"]) == ("uniform", 8_640_000)
    assert [kind for kind, _ in events].count("added") == 6
    with open_database("recrawl.db", create=False) as db:
        rates = [page["change_rate_per_day"] for page in list_pages(db)]
    assert rates[0] > 5 * max(rates[1:])


async def test_a_run_notices_pages_added_removed_and_added_again():
    async with Site(pages(2)) as site, Crawler(**QUICK) as crawler, Crawler() as other:
        await crawler.add(site.url("/0"))
        async with running(crawler):
            await until(lambda: site.hits("/0"))
            await other.add(site.url("/1"))
            assert await other.remove(site.url("/0")) == 1
            await until(lambda: [hit.path for hit in site.log[-30:]] == ["/1"] * 30)
            await other.add(site.url("/0"))
            await until(lambda: site.log[-1].path == "/0")
        assert await feed(crawler) == [("added", site.url("/0")), ("added", site.url("/1"))]


async def test_a_second_run_on_sqlite_is_refused_and_adds_nothing():
    async with Site(pages(2)) as site, Crawler(**QUICK) as crawler, Crawler() as other:
        await crawler.add(site.url("/0"))
        async with running(crawler):
            await until(lambda: site.log)
            with pytest.raises(InputError, match="already running"):
                await other.run(site.url("/1"), duration="1s")
        assert (await crawler.status())["pages"] == 1


async def test_cancelling_a_run_stores_its_results_and_leaves_no_task():
    async def hang(_):
        await asyncio.sleep(60)

    async with Site(pages(2) | {"/hang": hang}) as site:
        async with Crawler(**QUICK) as crawler:
            task = asyncio.create_task(crawler.run(site.urls()))
            await until(lambda: site.hits("/hang") and len(site.hits("/1")) > 1)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert len(await feed(crawler)) == 2
            assert not (await crawler.status())["running"]
        ours = [task for task in asyncio.all_tasks() if "scheduler/" in repr(task.get_coro())]
        assert not ours


async def test_a_slow_host_holds_up_no_other():
    async def hang(_):
        await asyncio.sleep(60)

    slow, quick = Site(pages(300) | {"/robots.txt": hang}), Site(pages(3))
    async with slow, quick, Crawler(**QUICK, concurrency=4) as crawler:
        await crawler.add(slow.urls(), quick.urls())
        async with running(crawler):
            await until(lambda: len(quick.log) > 30, timeout=20)
    assert [hit.path for hit in slow.log] == ["/robots.txt"]


async def test_stored_intervals_follow_the_plan_as_first_copies_arrive():
    options = {"budget": "3/day", "probe_share": 0, "host_delay": "1.2s"}
    async with Site(pages(3)) as site, Crawler(**options) as crawler:

        def stop_when_copied(progress):
            if progress.copies == 3:
                crawler.stop()

        await crawler.run(site.urls(), duration=30, on_progress=stop_when_copied)
    with open_database("recrawl.db", create=False) as db:
        intervals = [page["interval_s"] for page in list_pages(db)]
    assert intervals == pytest.approx([86_400] * 3, rel=0.03)


async def test_bad_input_creates_no_database():
    with pytest.raises(InputError, match="budget needs a unit"):
        Crawler(budget=5000)
    with pytest.raises(InputError, match="no such setting"):
        Crawler(budgit="5/s")
    async with Crawler() as crawler:
        for call in (
            crawler.run(),
            crawler.run("missing.txt"),
            crawler.run(NOWHERE, duration="soon"),
            crawler.status(),
        ):
            with pytest.raises(InputError):
                await call
    assert not list(Path().iterdir())


async def test_a_secret_that_is_not_set_stops_only_a_run():
    Path("recrawl.toml").write_text('[hosts."a.test"]\npassword = "${NOT_SET}"')
    async with Crawler() as crawler:
        with pytest.raises(InputError, match="NOT_SET"):
            await crawler.run(NOWHERE)
        assert not Path("recrawl.db").exists()
        assert (await crawler.add(NOWHERE)).added == 1
        assert await feed(crawler) == []


@pytest.mark.parametrize("option", [{"duration": "1s"}, {"serve": "8080"}, {"log_format": "json"}])
def test_what_only_the_command_does_is_refused(option):
    with pytest.raises(InputError, match="is not an option of Crawler"):
        Crawler(**option)


async def test_a_site_is_removed_apart_from_its_first_page():
    url = f"{NOWHERE}/"
    async with Crawler() as crawler:
        added = await crawler.add(url, sites=[url])
        assert (added.added, added.sources) == (1, 1)
        assert (await crawler.add(sites=[url])).sources == 0
        assert await crawler.remove(sites=[url]) == 0
        assert (await crawler.status())["pages"] == 1
        assert (await crawler.add(sites=[url])).sources == 1


def test_every_public_name_can_be_imported():
    assert [getattr(scheduler, name).__name__ for name in scheduler.__all__] == scheduler.__all__
