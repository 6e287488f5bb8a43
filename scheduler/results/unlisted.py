"""Why pages that have left a source with --drop-unlisted are kept all the same."""

from scheduler.results.values import counted
from store.database import Database
from store.unlisted import UnlistedCount, count_unlisted

_SOURCES_NAMED = 3


def why_kept(count: UnlistedCount) -> str | None:
    """None where they only wait for the source's other sitemaps to be read."""
    if count.lost_most:
        return (
            f"{count.url} has lost {count.unlisted:,} of its "
            f"{counted(count.unlisted + count.listed, 'page')}, which looks like a fault, so none "
            "is dropped. If they are really gone, run `recrawl remove --unlisted --announce`."
        )
    if count.error:
        return (
            f"{count.url} no longer lists {counted(count.unlisted, 'page')}, "
            "but none is dropped while it fails."
        )
    return None


def unlisted_warning(db: Database) -> str | None:
    return " ".join([*filter(None, map(why_kept, count_unlisted(db)))][:_SOURCES_NAMED]) or None
