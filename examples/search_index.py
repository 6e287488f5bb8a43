"""Keep an SQLite full-text index current from a crawl's change feed.

    python search_index.py update            # catch up, and end
    python search_index.py update --follow   # keep up with a run
    python search_index.py search "refund policy"

A page that is gone, has moved, has left its source (--drop-unlisted) or was removed with
--announce is deleted.

Each change is committed together with its id, so the script can be killed at any moment and goes
on where it was. Start it before retention drops the pages' `added` events (see keep_events).
"""

import argparse
import asyncio
import sqlite3
import sys
from contextlib import closing, suppress

from scheduler import Crawler, InputError, RecrawlError

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS cursor (one INTEGER PRIMARY KEY, last_id INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS pages (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text);
"""


async def update(index: sqlite3.Connection, db: str | None, follow: bool) -> None:
    (last_id,) = index.execute("SELECT max(last_id) FROM cursor").fetchone()
    async with Crawler(db) as crawler:
        async for change in crawler.changes(after=last_id, follow=follow):
            text = None
            if change.kind in ("added", "changed"):
                with suppress(InputError):  # a PDF or an image has no text
                    text = await crawler.text(change.url)
            with index:
                store(index, change.url, text)
                index.execute("REPLACE INTO cursor VALUES (1, ?)", (change.id,))


def store(index: sqlite3.Connection, url: str, text: str | None) -> None:
    """Without a text, the page is deleted: it is gone, was dropped, has moved, or has no text."""
    index.execute("INSERT OR IGNORE INTO pages (url) VALUES (?)", (url,))
    (page,) = index.execute("SELECT id FROM pages WHERE url = ?", (url,)).fetchone()
    index.execute("DELETE FROM texts WHERE rowid = ?", (page,))
    if text is None:
        index.execute("DELETE FROM pages WHERE id = ?", (page,))
    else:
        index.execute("INSERT INTO texts (rowid, text) VALUES (?, ?)", (page, text))


def search(index: sqlite3.Connection, words: str) -> None:
    query = " ".join('"' + word.replace('"', '""') + '"' for word in words.split()) or '""'
    for url, passage in index.execute(
        "SELECT url, snippet(texts, 0, '[', ']', '...', 12) FROM texts "
        "JOIN pages ON pages.id = texts.rowid WHERE texts MATCH ? ORDER BY rank LIMIT 20",
        (query,),
    ):
        # Crawled text may hold terminal escapes.
        print(url, "".join(c if c.isprintable() else " " for c in passage), sep="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description="A full-text index of a crawl.")
    parser.add_argument("--db", help="the crawl (default: recrawl.db)")
    parser.add_argument("--index", default="search.db", help="the index (default: search.db)")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("update").add_argument("--follow", action="store_true")
    commands.add_parser("search").add_argument("words")
    arguments = parser.parse_args()

    try:
        with closing(sqlite3.connect(arguments.index)) as index:
            index.executescript(SCHEMA)
            if arguments.command == "search":
                search(index, arguments.words)
            else:
                asyncio.run(update(index, arguments.db, arguments.follow))
    except (RecrawlError, sqlite3.Error) as error:
        sys.exit(f"search_index: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
