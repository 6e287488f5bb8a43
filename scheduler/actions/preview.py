"""What `add` would add. The sources are read as in a run, into a database that is thrown away."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from scheduler.actions.add import Added, store_named
from scheduler.actions.before_fetching import check_settings, with_logins
from scheduler.inputs.named_pages import NamedPages
from scheduler.live.sources.alone import read_sources_alone
from scheduler.results.stored import StoredCrawl
from scheduler.settings import Settings
from store.database import Database, open_database
from store.errors import NoCrawlError
from store.pages import would_be_added
from store.reads.pages import page_rows
from store.sources import source_errors, source_kinds, stored_options


async def preview(crawl: StoredCrawl, named: NamedPages) -> Added:
    """The crawl's own database is only read, and need not exist."""
    db, settings = await asyncio.to_thread(_open, crawl)
    check_settings(settings)
    settings = with_logins(settings, crawl.logins | named.credentials)
    with TemporaryDirectory(prefix="recrawl-preview-") as folder:
        target = str(Path(folder, "preview.db"))
        with await asyncio.to_thread(open_database, target, create=True) as scratch:
            counts = await asyncio.to_thread(_fill, scratch, db, named)
            if named.sources:
                await read_sources_alone(scratch, settings)
            return await asyncio.to_thread(_compare, scratch, db, named, counts)


def _open(crawl: StoredCrawl) -> tuple[Database | None, Settings]:
    try:
        return crawl.db, crawl.settings(fetching=True)
    except NoCrawlError:
        return None, crawl.settings_over({}, fetching=True)


def _fill(scratch: Database, db: Database | None, named: NamedPages) -> Added:
    """A source that is followed already keeps the options that are not given again."""
    earlier = stored_options(db, named.sources) if db else []
    return store_named(scratch, replace(named, sources=earlier + named.sources), time.time())


def _compare(scratch: Database, db: Database | None, named: NamedPages, counts: Added) -> Added:
    listed = [row.url for row in page_rows(scratch)]
    urls = would_be_added(db, listed, by_name=named.pages) if db else listed
    followed = source_kinds(db) if db else {}
    return replace(
        counts,
        added=len(urls),
        known=len(listed) - len(urls) + named.repeats,
        sources=len({source.url for source in named.sources} - followed.keys()),
        problems=(*counts.problems, *source_errors(scratch)),
        urls=tuple(urls),
    )
