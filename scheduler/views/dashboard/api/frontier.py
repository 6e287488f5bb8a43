"""The routes for other crawlers, and for sites that announce their changes."""

import asyncio
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from scheduler.errors import InputError
from scheduler.results.tickets import (
    DEFAULT_COUNT,
    DEFAULT_LIFE,
    MOST_TICKETS,
    Pinged,
    Recorded,
    Ticket,
)
from scheduler.units import parse_duration
from scheduler.views.dashboard.api.endpoint import Asked, Endpoint
from scheduler.views.dashboard.exchange import RefusalError
from scheduler.views.dashboard.site import Site

_MOST_PINGED = 10_000  # as in IndexNow


class NextBody(Asked):
    """How many tickets are wanted, and how long each may take."""

    count: int = Field(DEFAULT_COUNT, ge=1, le=MOST_TICKETS, description="The most tickets to give")
    expires: str | float = Field(
        DEFAULT_LIFE,
        description="How long a ticket lasts after its `not_before`: seconds, or a duration",
        examples=["10m"],
    )


class SentAnswer(Asked):
    """What a fetcher got for one ticket. With the status 200 it needs a hash or a body."""

    model_config = ConfigDict(extra="allow")  # a fetcher may just add to its ticket

    ticket: str
    status: int | None = Field(None, description="0 if there was no response", examples=[200])
    hash: str | int | None = Field(None, description="Any text that changes when the page does")
    body: str | None = Field(None, description="The body as text")
    body_base64: str | None = Field(None, description="The body as bytes, once decompressed")
    headers: dict[str, Any] | list[list[str]] | None = Field(
        None, description="Those of the response, by name or as pairs"
    )
    time: str | float | None = Field(None, description="ISO 8601, or seconds since 1970")
    url: str | None = Field(None, description="Where redirects led")
    error: str | None = Field(None, description="Why it failed; `disallowed` for robots.txt")


class RecordBody(Asked):
    """The answers. The list alone, or a single answer, will also do."""

    answers: list[SentAnswer] = Field(max_length=MOST_TICKETS)

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, given: Any) -> Any:
        if isinstance(given, dict) and "ticket" in given:
            given = [given]
        return {"answers": given} if isinstance(given, list) else given


class PingBody(Asked):
    """IndexNow's body. The token stands in for its `key`, which is not checked."""

    model_config = ConfigDict(extra="ignore")

    host: str = Field(examples=["www.example.com"])
    urls: list[str] = Field(
        alias="urlList", max_length=_MOST_PINGED, examples=[["https://www.example.com/terms"]]
    )


async def next_pages(site: Site, asked: NextBody) -> list[Ticket]:
    """Take tickets for the pages that are due and paid for.

    Fetch none before its `not_before`, and obey robots.txt. A ticket that is not answered by
    `expires` is offered again.
    """
    from scheduler.actions.tickets.exchange import next_tickets

    try:
        life = parse_duration(asked.expires) if isinstance(asked.expires, str) else asked.expires
    except InputError as error:
        raise InputError(f"`expires`: {error}") from None
    return await next_tickets(site.crawl, asked.count, life)


async def record_answers(site: Site, asked: RecordBody) -> list[Recorded]:
    """Say what was fetched for some tickets.

    An answer that is a `duplicate`, `late` or for an `unknown` ticket changes nothing.
    """
    from scheduler.actions.tickets.answers import parse_answers
    from scheduler.actions.tickets.exchange import record

    sent = (answer.model_dump() for answer in asked.answers)
    return await record(site.crawl, await asyncio.to_thread(parse_answers, sent, files=False))


def take_ping(site: Site, asked: PingBody) -> Pinged:
    """Announce that some pages of one host have changed.

    This is a signal, which brings their visits forward within the budget. It adds no page.
    """
    from scheduler.actions.tickets.ping import OtherHostError, ping

    try:
        return ping(site.crawl, asked.host, asked.urls)
    except OtherHostError as error:
        raise RefusalError(422, str(error)) from None


ENDPOINTS = (
    Endpoint("POST", "/api/next", next_pages),
    Endpoint("POST", "/api/record", record_answers),
    Endpoint("POST", "/api/ping", take_ping, refusals=((422, "A URL is not on the host"),)),
)
