"""What is new in the dates that a document gives its pages. No I/O."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduler.units import DAY, MINUTE
from store.listings import KnownPage, PageListing


class DateNews(NamedTuple):
    """The difference between one document and what its source said before. Pages are by id."""

    changed: list[PageListing]  # rows to store
    dated: list[int]  # all that it gives a date, since another worker may have stored some
    moves: list[tuple[int, float]]  # each with the latest time that its new date can stand for


def compare_dates(
    document: int, listed: Iterable[tuple[KnownPage, float | None]], now: float
) -> DateNews:
    """A date moves only forward. A page's first date is a signal if it is later than the copy."""
    news = DateNews([], [], [])
    for page, given in listed:
        date, signalled = page.date, page.signalled
        if given is not None and (date is None or given > date):
            if page.checked_at is not None and (date is not None or given > page.checked_at):
                signalled = min(given + _grain(given), now)
                news.moves.append((page.id, signalled))
            date = given
        if date is not None:
            news.dated.append(page.id)
        if date != page.date or page.document != document:
            news.changed.append(PageListing(page.id, document, date, signalled))
    return news


def _grain(date: float) -> float:
    """A date that falls on the day, minute or second was most likely cut short to it."""
    return next((unit for unit in (DAY, MINUTE, 1.0) if date % unit == 0), 0.0)
