"""The seam between the crawl and whatever fetches for it: a request in, a reply out."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from scheduler.fetch.reply import Reply, Validators


class Submission(NamedTuple):
    """What a page's script puts into a request of its own."""

    method: str
    headers: Mapping[str, str]
    body: bytes | None


class Request(NamedTuple):
    """What to fetch, and within which limits."""

    url: str  # normalised
    validators: Validators | None = None  # these make the request conditional
    private_ok: bool = False  # it may go to a private, loopback or link-local address
    max_size: int | None = None  # of the body; None for the crawl's own limit
    truncate: bool = False  # a body over the limit is cut there, not refused
    credentials: bool = True  # send the headers and password configured for the host
    cookies: str = ""  # what earlier hops of this visit set, as a Cookie header
    submission: Submission | None = None
    render: bool = False  # the reply is the page as a browser has it, once its scripts have run
    allows: Callable[[str], bool] | None = None  # which URLs those scripts may ask for
    # Told the body's size so far, and the most that it can come to. It may raise, to break off.
    on_size: Callable[[int, int], None] | None = None
    more_follow: bool = False  # other requests will soon want the same connection
    optional: bool = False  # a site need not have it, so its absence is no error


class Transport(Protocol):
    """Turns one request into one reply."""

    async def send(self, request: Request) -> Reply:
        """Ask once, without retrying or following a redirect: the caller paces every request.

        Whatever the network or the server does wrong is a reply with a `fault`, never an exception.
        """

    async def addresses_of(self, url: str) -> list[str]:
        """Those that a request for the URL would go to, or none if that cannot be told."""
