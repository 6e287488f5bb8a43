"""Tells the planner when a page, by its own word or its source's, last changed."""

from scheduler.core.planner import Planner
from scheduler.fetch.reply import http_date
from store.rows import Copy
from store.run.sound_copies import PageClues

_BEFORE_THE_WEB = 662_688_000.0  # 1991
_MOST_VISITS = 30  # after which a date adds too little to be worth parsing at each start


def note_first_date(
    planner: Planner, page: int, lastmod: float | None, copy: Copy | PageClues
) -> None:
    """Of two dates the older counts, since a deployment moves Last-Modified without a change."""
    if not copy.changes and copy.visits <= _MOST_VISITS:
        dates = (lastmod, http_date(copy.last_modified))
        if real := [date for date in dates if date is not None and date > _BEFORE_THE_WEB]:
            planner.note_date(page, min(real))
