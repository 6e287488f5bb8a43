"""`next` and `record`: a client leaves its business in the database, and waits to be served."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from scheduler.actions.tickets.answers import CheckedAnswer
from scheduler.actions.tickets.stand_in import StandIn
from scheduler.errors import InputError, RecrawlError
from scheduler.live.threads import in_background
from scheduler.results.stored import StoredCrawl
from scheduler.results.tickets import DEFAULT_LIFE, LONGEST_LIFE, MOST_TICKETS, Recorded, Ticket
from scheduler.units import MINUTE, format_duration, format_time
from store.rows import CRAWL_ARM
from store.sources import source_states
from store.tickets import asking
from store.tickets.rows import TicketOrder, TicketRow

log = logging.getLogger("recrawl")

T = TypeVar("T")

_AHEAD = 10 * MINUTE
_ANSWERS_AT_ONCE = 1000
_FIRST_WAIT, _LONGEST_WAIT = 0.004, 0.1
_SUMMON_EVERY = 0.1
_PATIENCE = 10 * MINUTE


async def next_tickets(
    crawl: StoredCrawl, count: int, life: float = DEFAULT_LIFE, *, ahead: float = _AHEAD
) -> list[Ticket]:
    """Up to `count` tickets, the earliest first. None waits over `ahead` seconds for its host."""
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_TICKETS:
        raise InputError(f"count: should be a whole number from 1 to {MOST_TICKETS:,}")
    if not 0 < life <= LONGEST_LIFE:
        raise InputError(f"expires: should be above 0, and at most {format_duration(LONGEST_LIFE)}")
    order = TicketOrder(secrets.token_hex(12), count, life, ahead)
    stand_in = await in_background(partial(_prepare, crawl))
    db = crawl.db
    await asyncio.to_thread(asking.place_order, db, order, time.time())
    try:
        filled, tickets = await _served(stand_in, partial(asking.collect, db, order))
    finally:
        await asyncio.to_thread(asking.withdraw_order, db, order.id)
    if filled.obstacle:
        raise InputError(f"{filled.obstacle}, and it must run alone; ask again once it has ended")
    return [_shown(url, ticket) for url, ticket in tickets]


async def record(crawl: StoredCrawl, answers: Sequence[CheckedAnswer]) -> list[Recorded]:
    """Wait until each is judged and stored. One that was handed in is judged even after a kill."""
    stand_in = await in_background(partial(StandIn.of, crawl))
    recorded: list[Recorded] = []
    for start in range(0, len(answers), _ANSWERS_AT_ONCE):
        recorded += await _record(crawl, stand_in, answers[start : start + _ANSWERS_AT_ONCE])
    return recorded


async def _record(
    crawl: StoredCrawl, stand_in: StandIn, answers: Sequence[CheckedAnswer]
) -> list[Recorded]:
    def hand_in() -> list[tuple[str | None, str | None]]:
        most = crawl.settings().max_size if any(answer.row.body for answer in answers) else 0
        return asking.hand_in(crawl.db, [answer.within(most) for answer in answers], time.time())

    outcomes = list(zip(answers, await asyncio.to_thread(hand_in), strict=True))
    taken = {answer.row.ticket_id for answer, (_, refusal) in outcomes if not refusal}

    def judged() -> dict[str, str] | None:
        results = asking.results_of(crawl.db, taken)
        return results if len(results) == len(taken) else None

    results = await _served(stand_in, judged) if taken else {}
    return [
        {"ticket": answer.ticket, "url": url, "verdict": refusal or results[answer.row.ticket_id]}
        for answer, (url, refusal) in outcomes
    ]


def _prepare(crawl: StoredCrawl) -> StandIn:
    if not crawl.kept:
        db = crawl.with_pages()
        if any(source.read_at is None for source in source_states(db, CRAWL_ARM)):
            log.warning("a sitemap, feed or site is unread, and only `recrawl run` reads those")
    stand_in = StandIn.of(crawl)
    if not stand_in.settle():
        log.warning("a run is going, so its settings hold for the tickets too")
    return stand_in


async def _served(stand_in: StandIn, look: Callable[[], T | None]) -> T:
    began = summoned_at = time.monotonic()
    await in_background(stand_in.summon)
    while True:
        waited = time.monotonic() - began
        await asyncio.sleep(min(_FIRST_WAIT + waited / 4, _LONGEST_WAIT))
        if (found := await in_background(look)) is not None:
            return found
        if waited > _PATIENCE:
            raise RecrawlError("the process that holds the crawl does not answer; restart it")
        if time.monotonic() > summoned_at + _SUMMON_EVERY:
            summoned_at = time.monotonic()
            await in_background(stand_in.summon)


def _shown(url: str, ticket: TicketRow) -> Ticket:
    validators = {"If-None-Match": ticket.etag, "If-Modified-Since": ticket.last_modified}
    return {
        "ticket": ticket.id,
        "url": url,
        "not_before": format_time(ticket.not_before),
        "headers": {name: value.decode() for name, value in validators.items() if value},
        "expires": format_time(ticket.expires),
    }
