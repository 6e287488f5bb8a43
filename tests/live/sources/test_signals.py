"""Sitemaps as signals, over real HTTP. A cycle is half a second."""

import asyncio
import time
from pathlib import Path

import pytest
from sqlalchemy import select

from scheduler import Crawler
from scheduler.live.sources import planned
from scheduler.results.status import read_status
from scheduler.units import format_time
from store.database import open_database
from store.run.evidence import load_evidence
from store.schema import arms, source_records
from tests.command import COMMAND
from tests.live.crawling import DB, articles, crawling, pages, until_more, until_states
from tests.live.watching import explained
from tests.site import Site, html, until

PAGES = 30
OPTIMAL = {"policy": "optimal", "probe_share": 0, "max_interval": "1h"}


class Publisher(Site):
    """A site whose sitemap dates its pages, and lists one more that nobody asked for."""

    def __init__(self, sitemap="/sitemap.xml"):
        super().__init__(articles(PAGES) | {"/extra": html("Extra"), sitemap: self._sitemap})
        self.dates = dict.fromkeys([*articles(PAGES), "/extra"], time.time() - 1000)
        self.edits = 0

    def _sitemap(self, _):
        rows = (
            f"<url><loc>{self.url(path)}</loc><lastmod>{format_time(date)}</lastmod></url>"
            for path, date in self.dates.items()
        )
        return f"<urlset>{''.join(rows)}</urlset>".encode()

    def listed(self):
        return [self.url(path) for path in articles(PAGES)]

    def edit(self, numbers, *, announced=True):
        self.edits += 1
        for number in numbers:
            self.pages[f"/{number}"] = html(f"Article {number}. " + "It has grown. " * self.edits)
            if announced:
                self.dates[f"/{number}"] = time.time()


def source():
    with open_database(DB, create=False) as db:
        return next(iter(read_status(db)["sources"]), {"recall": None})


def read_totals():
    with open_database(DB, create=False) as db:
        return read_status(db)["requests"]


async def earn_trust(site):
    await until_states(dict.fromkeys(site.listed(), "ok"))
    await until(lambda: source()["recall"] is not None)
    site.edit(range(20))
    # The log is cheap to watch, and no signal of these edits is left waiting for a later step.
    edited, since = {f"/{number}" for number in range(20)}, len(site.log)
    await until(lambda: edited <= {hit.path for hit in site.log[since:]})
    await until(lambda: source()["recall"] > 0.8)


async def test_a_plain_lists_sitemap_is_found_trusted_and_remembered_and_adds_no_page():
    async with Publisher("/map.xml") as site:
        site.pages["/robots.txt"] = b"Sitemap: /map.xml"
        async with crawling(*site.listed(), **OPTIMAL):
            await earn_trust(site)
        learnt = source()
        assert (learnt["url"], learnt["kind"]) == (site.url("/map.xml"), "found")
        assert learnt["precision"] > 0.8
        assert learnt["interval_s"] > 0

        site.edit([25])
        site.log.clear()
        async with crawling(**OPTIMAL | {"budget": "20/s"}):
            await until(lambda: pages()[site.url("/25")]["changes"])
        paths = [hit.path for hit in site.log]
    assert paths.index("/25") - paths.index("/map.xml") < PAGES / 2
    assert source()["recall"] >= learnt["recall"] - 0.02
    assert set(pages()) == set(site.listed())
    with open_database(DB, create=False) as db:
        evidence = load_evidence(db, 0)
    prompted = evidence.quiet >= 0
    assert (evidence.quiet[prompted] <= evidence.gap[prompted]).all()


@pytest.mark.parametrize(
    ("count", "options"),
    [(PAGES, {"find_sitemaps": "off"}), (PAGES, {"policy": "uniform"}), (5, {})],
)
async def test_no_sitemap_is_looked_for_where_it_is_not_wanted_or_would_not_repay(count, options):
    async with Publisher() as site, crawling(*site.listed()[:count], **OPTIMAL | options):
        await until(lambda: len(site.log) > 120)
    assert not site.hits("/sitemap.xml")


async def test_dates_that_another_worker_stored_after_this_one_loaded_the_source_count(monkeypatch):
    async with Publisher() as site:
        async with crawling(*site.listed(), **OPTIMAL):
            await until(lambda: source()["recall"] is not None)
        monkeypatch.setattr(planned, "dated_pages", lambda *_: {})
        site.edit([29])
        async with crawling(**OPTIMAL | {"budget": "150/s"}):
            await until_more(site, "/sitemap.xml", 2)
            await earn_trust(site)
    assert source()["precision"] > 0.8


async def test_a_sitemap_that_stops_telling_loses_its_say_and_hides_no_change():
    async with Publisher() as site, crawling(*site.listed(), **OPTIMAL):
        await earn_trust(site)
        site.edit(range(20, PAGES), announced=False)
        await until(lambda: source()["recall"] < 0.1)
        await until(lambda: all(page["changes"] == 1 for page in pages().values()))


async def test_a_signal_outlasts_a_restart_and_explain_tells_of_it():
    async with Publisher() as site:
        async with crawling(add={"sitemaps": [site.url("/sitemap.xml")]}, **OPTIMAL):
            await earn_trust(site)
            quiet = explained(site.url("/25"))
        site.edit(range(20, PAGES))
        site.log.clear()
        async with crawling(**OPTIMAL | {"budget": "2/s"}):  # too slow to follow them all
            await until_more(site, "/sitemap.xml")
            await until(lambda: site.log[-1].path != "/sitemap.xml")
        waiting = [url for url in site.listed()[20:] if not pages()[url]["changes"]]
        signalled = explained(waiting[0])

        site.log.clear()
        # A steady run would make some visits while it still loads its sources.
        async with Crawler(DB, budget="20/s", host_delay=0, **OPTIMAL) as crawler:
            while not all(pages()[url]["changes"] for url in waiting):
                await crawler.run(once=True)
    visits = [site.url(hit.path) for hit in site.log if hit.path[1:].isdigit()]
    assert max(map(visits.index, waiting)) < 2 * len(waiting) + 5
    assert "has given no signal since the last visit" in quiet["why"]
    assert [signal["pending"] for signal in quiet["signals"] + signalled["signals"]] == [
        False,
        True,
    ]
    assert "A signal brings its visit forward" in signalled["why"]


async def test_a_missing_sitemap_is_no_fault_and_is_asked_for_seldom(caplog):
    async with Site(articles(PAGES)) as site, crawling(*site.urls(), **OPTIMAL) as crawler:
        await until_more(site, "/sitemap.xml")
        await until_more(site, "/0", 3)
        status = await crawler.status()
    assert len(site.hits("/sitemap.xml")) <= 1 + len(site.log) / (10 * PAGES)
    assert status["sources"] == status["failing_sources"] == []
    assert "sitemap" not in caplog.text
    assert read_totals()["errors"] == 0


async def test_in_an_ab_test_only_the_optimal_arm_reads_the_sitemap_and_it_pays():
    async with Publisher() as site:
        Path("urls.txt").write_text("\n".join(site.listed()))
        flags = "--policy uniform,optimal --budget 30/s --host-delay 0 --duration 5s --warmup 1s"
        test = await asyncio.create_subprocess_exec(*COMMAND, "ab", "urls.txt", *flags.split())
        await until(lambda: site.hits("/sitemap.xml"), 60)
        site.edit(range(20))
        assert await test.wait() == 0
    with open_database(DB, create=False) as db, db.read() as connection:
        readers = select(arms.c.policy).where(arms.c.id == source_records.c.arm)
        assert list(connection.scalars(readers)) == ["optimal"]
    assert not site.hits("/extra")
    assert len(site.log) <= PAGES + 2 + 2 * 30 * (site.log[-1].time - site.log[0].time + 1)
