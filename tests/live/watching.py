"""What a user learns of one page from `explain` and `changes`."""

from scheduler.results.explain import explain
from scheduler.settings import Settings
from store.database import open_database
from tests.live.crawling import DB, events, pages
from tests.site import until


def explained(url):
    with open_database(DB, create=False) as db:
        return explain(db, url, Settings())


async def until_events(crawler, url, *kinds):
    async def published():
        return await events(crawler, url) == list(kinds)

    await until(published)


async def until_visits(urls, count):
    """Wait until so many more visits to each page have been judged and stored."""
    before = pages()
    targets = {url: before[url]["visits"] + count for url in urls}
    await until(lambda: all(p["visits"] >= targets.get(url, 0) for url, p in pages().items()))
