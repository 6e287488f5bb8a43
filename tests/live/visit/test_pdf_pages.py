import itertools

from scheduler import Crawler
from scheduler.results.pages import list_pages
from store.database import open_database
from tests.pdfs import pdf
from tests.site import Site, html, running, until


async def test_a_remade_pdf_is_one_change_and_a_broken_one_fails_alone():
    month, seconds = "July", itertools.count()
    site = Site(
        {
            "/notice": lambda _: pdf(f"Leave by {month}.", made=f"D:2024{next(seconds):010}Z"),
            "/broken": b"%PDF-1.4 cut short",
            "/page": html("Text"),
        }
    )

    async def events():
        feed = crawler.changes()
        return sorted([(change.url.rpartition("/")[2], change.kind) async for change in feed])

    async with (
        site,
        Crawler(budget="30/s", max_rate="50/s", host_delay=0, max_interval="1s") as crawler,
    ):
        await crawler.add(site.urls())
        async with running(crawler):
            await until(lambda: len(site.hits("/notice")) >= 4)
            month, seen = "June", len(site.hits("/notice"))
            await until(lambda: len(site.hits("/notice")) >= seen + 6)
        assert await events() == [("notice", "added"), ("notice", "changed"), ("page", "added")]
        assert await crawler.text(site.url("/notice")) == "Leave by June."
    with open_database("recrawl.db", create=False) as db:
        assert [page["url"] for page in list_pages(db, states=["failing"])] == [site.url("/broken")]
