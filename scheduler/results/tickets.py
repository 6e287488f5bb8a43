"""What another crawler is given. These names and fields stay compatible for good."""

from typing import TypedDict

from scheduler.units import DAY, MINUTE

DEFAULT_COUNT, MOST_TICKETS = 100, 10_000
DEFAULT_LIFE, LONGEST_LIFE = 10 * MINUTE, 7 * DAY


class Ticket(TypedDict):
    """One page to fetch, as `recrawl next` prints it."""

    ticket: str
    url: str
    not_before: str  # its turn on its host
    headers: dict[str, str]  # that make the request conditional
    expires: str


class Recorded(TypedDict):
    """What became of one answer, as `recrawl record --json` prints it."""

    ticket: str
    url: str | None  # None for an unknown ticket
    verdict: str  # the visit's; or duplicate, late, unknown or pending


class Pinged(TypedDict):
    """How many of a ping's URLs are pages of the crawl, and how many are not."""

    tracked: int
    ignored: int
